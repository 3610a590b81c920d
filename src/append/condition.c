/*
 * condition.c
 *		Appending on condition that no event matches a query.
 *
 * The events are written first and the condition is checked afterwards, so that of two writers the
 * one with the higher position always finds the other.  src/log/README.md has the argument.
 */
#include "postgres.h"

#include "access/xact.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "append/append.h"
#include "core/append_stats.h"
#include "core/arguments.h"
#include "core/errors.h"
#include "core/subtransaction.h"
#include "read/tagged.h"

typedef struct Attempt
{
	const TagQuery *query;
	int64 after;
	const Scope *writable;
	const Scope *readable;
	StreamAppend *appends;
	int count;

	StreamAppend **written; /* or NULL for an exact retry */
	TransactionId blocker;	/* whose outcome decides, if valid */
} Attempt;

static int64
last_written(const Attempt *attempt)
{
	return attempt->appends[attempt->count - 1].position;
}

static bool
refuse_match(const Event *event, void *arg)
{
	count_one(COUNTER_FAILED_CONDITIONS);
	if (!scope_has(((Attempt *) arg)->readable, event->stream))
		ereport(ERROR, errcode(ERRCODE_APPEND_CONDITION_FAILED),
				errmsg("append condition failed: the event at position %lld matches the query",
					   (long long) event->position),
				errdetail("It is in a category that the role cannot read."),
				errhint("Give the role every category whose events the query is meant to match."));
	ereport(ERROR, errcode(ERRCODE_APPEND_CONDITION_FAILED),
			errmsg("append condition failed: the event at position %lld matches the query",
				   (long long) event->position),
			errdetail("It is version %lld of stream \"%s\", of type \"%s\". No match was expected "
					  "after position %lld.",
					  (long long) event->version, text_to_cstring(event->stream),
					  text_to_cstring(event->type), (long long) ((Attempt *) arg)->after),
			errhint("Read the query again, decide again, and retry with the last position that "
					"you read."));
}

/* Others' events can lie between ours, so the check runs up to our last one. */
static void
write_and_check(void *arg)
{
	Attempt *attempt = arg;
	CommandId first_command = GetCurrentCommandId(false);
	EventFilter range = ALL_EVENTS;
	Horizon horizon;

	attempt->written =
		append_write(attempt->appends, attempt->count, POSITIONS_AS_GIVEN, attempt->writable);
	if (attempt->written == NULL)
		return;

	for (int i = 0; i < attempt->count; i++)
		Assert(attempt->appends[i].position <= last_written(attempt));
	range.after = attempt->after;
	range.through = last_written(attempt);
	range.as_stored = true;
	horizon = horizon_for_checking(attempt->query, range.after, range.through);

	/* This hides the events just written, and not those of the transaction's earlier calls. */
	horizon.snapshot->curcid = first_command;
	visit_matches(attempt->query, &range, horizon.snapshot, refuse_match, attempt);
	attempt->blocker = horizon.blocker;
	horizon_close(&horizon);
}

static bool
is_decided(void *attempt)
{
	return !TransactionIdIsValid(((Attempt *) attempt)->blocker);
}

/* Leaves nothing behind unless it succeeds, so that the blocker cannot be waiting for us. */
static void
try_in_subtransaction(Attempt *attempt)
{
	ErrorData *error =
		subtransaction_run(write_and_check, is_decided, attempt, CurrentMemoryContext);

	if (error != NULL)
		ReThrowError(error);
}

static void
waiting_context(void *arg)
{
	errcontext("while waiting for another transaction that has appended a match of the query");
}

static void
wait_for_blocker(TransactionId blocker)
{
	ErrorContextCallback context = {error_context_stack, waiting_context, NULL};

	Assert(!TransactionIdIsCurrentTransactionId(blocker));
	error_context_stack = &context;
	count_one(COUNTER_WAITS);
	XactLockTableWait(blocker, NULL, NULL, XLTW_None);
	error_context_stack = context.previous;
}

PG_FUNCTION_INFO_V1(es_append_if);
Datum
es_append_if(PG_FUNCTION_ARGS)
{
	Jsonb *events = DatumGetJsonbP(required_argument(fcinfo, 0, "events"));
	TagQuery query = parse_query(DatumGetJsonbP(required_argument(fcinfo, 1, "query")));
	int64 after = REQUIRED_COUNT(2, "after");
	const Scope *writable = caller_scope(LEVEL_WRITE);
	const Scope *readable = caller_scope(LEVEL_READ);
	const Scope *checked = scope_of_whole_tenants(readable);
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "append attempt", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	Attempt attempt;
	int64 position;

	/* A rule such as uniqueness must hold whichever categories its writers have. */
	query.scope = checked;
	append_require_writable();
	for (;;)
	{
		/* Writing fills the events in, so each attempt starts from the JSON. */
		attempt = (Attempt){&query, after, writable, readable};
		attempt.appends = parse_events_with_streams(events, &attempt.count);
		try_in_subtransaction(&attempt);
		if (!TransactionIdIsValid(attempt.blocker))
			break;
		wait_for_blocker(attempt.blocker);
		MemoryContextReset(scratch);
	}
	append_finish(attempt.written, attempt.count);

	position = last_written(&attempt);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	PG_RETURN_INT64(position);
}
