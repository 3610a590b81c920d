/*
 * serializable.c
 *		Making reads of the feed and of tags count in a SERIALIZABLE transaction.
 *
 * PostgreSQL finds conflicts among the rows and index pages that a scan visits.  These reads stop at
 * a bound, short of just those events that concurrent transactions append.  So the rest is scanned
 * too, and the result thrown away.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/snapmgr.h"

#include "read/serializable.h"

/* A read has left out an event that the snapshot shows, as an open append comes before it. */
static bool has_read_in_part;

/*
 * That event's transaction ended before ours began, so PostgreSQL takes it for granted that we saw
 * it.  Having read a prefix of the log does no harm, unless something was written on that basis.
 */
static void
at_transaction_end(XactEvent event, void *arg)
{
	bool must_fail = has_read_in_part &&
					 (event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE) &&
					 TransactionIdIsValid(GetTopTransactionIdIfAny());

	has_read_in_part = false;
	if (must_fail)
		ereport(
			ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
			errmsg("could not serialize access due to a concurrent append"),
			errdetail("It held a read of this transaction back from events that had committed."),
			errhint("The transaction might succeed if retried."));
}

static void
note_read_in_part(void)
{
	static bool is_registered;

	if (!is_registered)
		RegisterXactCallback(at_transaction_end, NULL);
	is_registered = true;
	has_read_in_part = true;
}

/* For a read whose result would have been another without the bound. */
void
serializable_read_beyond(int64 bound, EventFilter filter, RangeSearch search, void *arg)
{
	filter.after = Max(filter.after, bound);
	filter.backward = false;
	filter.as_stored = true;
	if (!IsolationIsSerializable() || filter.after >= filter.through)
		return;

	/* The transaction's own events are no conflict, so they are hidden. */
	PushCopiedSnapshot(GetTransactionSnapshot());
	GetActiveSnapshot()->curcid = FirstCommandId;
	if (search != NULL ? search(&filter, GetActiveSnapshot(), arg)
					   : first_event(filter, GetActiveSnapshot()) != NULL)
		note_read_in_part();
	PopActiveSnapshot();
}
