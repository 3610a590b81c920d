/*
 * commit.c
 *		Sparing a transaction that has only received events the wait for the disk.
 *
 * A crash that loses a lease loses nothing else: its receipt is void, and its events come again.
 * An ack that is durable makes its lease so too, which comes earlier in WAL.  But the transaction
 * is the caller's, so it commits as usual if it has written anything else, before or after.
 * README.md argues that this is safe.
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "utils/guc.h"

#include "subscription/commit.h"

/* The end of this transaction's WAL, when that was last known to hold only leases. */
static XLogRecPtr leases_end;

static bool
has_written_only_leases(void)
{
	return !XLogRecPtrIsInvalid(leases_end) && leases_end == XactLastRecEnd;
}

/* Deferred triggers have fired by the time of XACT_EVENT_PRE_COMMIT. */
static void
at_transaction_end(XactEvent event, void *arg)
{
	if (event == XACT_EVENT_PRE_COMMIT && has_written_only_leases())
		(void) set_config_option("synchronous_commit", "off", PGC_USERSET, PGC_S_SESSION,
								 GUC_ACTION_LOCAL, true, 0, false);
	leases_end = InvalidXLogRecPtr;
}

void
commit_install(void)
{
	RegisterXactCallback(at_transaction_end, NULL);
}

bool
commit_could_be_lazy(void)
{
	return !TransactionIdIsValid(GetTopTransactionIdIfAny()) || has_written_only_leases();
}

void
commit_lazily_unless_more_is_written(void)
{
	leases_end = XactLastRecEnd;
}
