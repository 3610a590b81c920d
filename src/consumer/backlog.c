/*
 * backlog.c
 *		The committed events that a consumer has still to deal with.
 *
 * These include events that the feed is holding back: a consumer behind an open append does lag.
 */
#include "postgres.h"

#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "archive/directory.h"
#include "consumer/backlog.h"
#include "consumer/failure.h"
#include "core/result.h"
#include "core/subtransaction.h"

/*
 * A backlog is counted so far, and the rest estimated, so that monitoring stays cheap.  Each consumer
 * in a query may read half of what the query has left, and at the least a sample.
 */
#define QUERY_BUDGET 20000
#define SMALLEST_SAMPLE 100

/* How many probes in a row may find no jump, and what counts as one. */
#define JUMP_PROBES 2
#define SHORTEST_JUMP 65536

/* What it costs, in events, to open segments and to pass the dead rows that archiving left. */
#define ARCHIVE_COST 10000

int64
consumer_last_committed(const Consumer *consumer)
{
	return last_position(consumer->categories, MAX_POSITION, LATEST_ROWS);
}

static EventFilter
backlog_filter(const Consumer *consumer, List *checkpoints)
{
	EventFilter filter = consumer_filter(consumer);

	filter.after = checkpoints_lowest(checkpoints);
	filter.as_stored = true;
	return filter;
}

/* A projection's keys are unknown here, so an event is owed until every partition has passed it. */
static const Event *
next_owed(EventCursor *cursor, const Consumer *consumer, List *checkpoints)
{
	const Event *event;

	while ((event = cursor_next(cursor)) != NULL && consumer->is_subscription)
	{
		int slot = SLOT_OF_KEY(event->stream);

		if (checkpoint_awaits(checkpoint_of_slot(checkpoints, slot), slot, event->position))
			break;
	}
	return event;
}

bool
consumer_has_reached(const Consumer *consumer, List *checkpoints, int64 position)
{
	EventFilter filter = backlog_filter(consumer, checkpoints);
	EventCursor *cursor;
	bool reached;

	if (filter.after >= position)
		return true;
	filter.through = position;
	cursor = cursor_open(&filter, LATEST_ROWS);
	reached = next_owed(cursor, consumer, checkpoints) == NULL;
	cursor_close(cursor);
	return reached;
}

/*
 * Leaves out the jumps that the counter makes at each start of the server.  They dwarf the positions
 * that were drawn, so a probe in the middle of a range that has one is likely to land in it.
 */
static double
positions_between(int64 low, int64 high, int probes)
{
	EventFilter upper = ALL_EVENTS;
	int64 before;
	Event *after;

	if (probes == 0 || high - low < SHORTEST_JUMP)
		return (double) (high - low);
	upper.after = low + (high - low) / 2;
	upper.as_stored = true;
	before = Max(low, last_position(NULL, upper.after, GetActiveSnapshot()));
	after = first_event(upper, GetActiveSnapshot());
	if (after == NULL || after->position > high)
		return positions_between(low, before, probes);
	if (after->position - before < SHORTEST_JUMP)
		probes--;
	return positions_between(low, before, probes) + 1 +
		   positions_between(after->position, high, probes);
}

/* The events that the consumer has yet to look at, be they of its types or not. */
static TimestampTz
oldest_unexamined(EventFilter filter)
{
	Event *event;

	filter.types = NULL;
	event = first_event(filter, GetActiveSnapshot());
	return event != NULL ? event->recorded_at : DT_NOEND;
}

/* Leaves *oldest alone if there is no backlog. */
static int64
count_backlog(const Consumer *consumer, List *checkpoints, int64 after, int64 *spent,
			  TimestampTz *oldest)
{
	EventFilter filter = backlog_filter(consumer, checkpoints);
	EventCursor *cursor;
	const Event *event;
	int64 first = 0;
	int64 count = 0;

	filter.after = after;
	filter.scan_limit = Max((QUERY_BUDGET - *spent) / 2, SMALLEST_SAMPLE);
	cursor = cursor_open(&filter, GetActiveSnapshot());
	while ((event = next_owed(cursor, consumer, checkpoints)) != NULL)
		if (count++ == 0)
		{
			first = event->position;
			*oldest = event->recorded_at;
		}
	*spent += cursor_scanned_count(cursor);

	if (!cursor_is_exhausted(cursor) && count > 0)
	{
		int64 counted_to = cursor_last_scanned(cursor);
		int64 last = last_position(consumer->categories, MAX_POSITION, GetActiveSnapshot());

		count += (int64) ((double) count * positions_between(counted_to, last, JUMP_PROBES) /
						  (positions_between(first, counted_to, JUMP_PROBES) + 1));
	}
	else if (!cursor_is_exhausted(cursor))
	{
		/* A consumer of rare types must not seem to be up to date, however far behind it is. */
		filter.after = cursor_last_scanned(cursor);
		*oldest = oldest_unexamined(filter);
	}
	cursor_close(cursor);
	return count;
}

/* A query that has spent its budget leaves out archived events, where later ones show a backlog. */
static int64
measure_backlog(const Consumer *consumer, List *checkpoints, int64 *spent, TimestampTz *oldest)
{
	int64 after = checkpoints_lowest(checkpoints);
	int64 archived_through = summary_read(GetActiveSnapshot()).last_position;
	int64 count;

	if (after < archived_through && *spent >= QUERY_BUDGET)
	{
		count = count_backlog(consumer, checkpoints, archived_through, spent, oldest);
		if (*oldest != DT_NOEND)
			return count;
	}
	count = count_backlog(consumer, checkpoints, after, spent, oldest);
	if (after < archived_through && count >= SMALLEST_SAMPLE)
		*spent += ARCHIVE_COST;
	return count;
}

static int64 *
spent_by_query(FmgrInfo *function)
{
	if (function->fn_extra == NULL)
		function->fn_extra = MemoryContextAllocZero(function->fn_mcxt, sizeof(int64));
	return function->fn_extra;
}

typedef struct Backlog
{
	int32 consumer;
	int64 *spent;
	int64 count;
	TimestampTz oldest;
} Backlog;

static void
find_backlog(void *arg)
{
	Backlog *backlog = arg;
	Consumer *consumer = consumer_with_id(backlog->consumer);
	List *checkpoints = consumer ? checkpoints_read(consumer) : NIL;

	if (checkpoints != NIL)
		backlog->count = measure_backlog(consumer, checkpoints, backlog->spent, &backlog->oldest);
}

/* The monitoring views must answer most of all when the store is damaged, so that gives nulls. */
PG_FUNCTION_INFO_V1(es_backlog);
Datum
es_backlog(PG_FUNCTION_ARGS)
{
	Backlog backlog = {PG_GETARG_INT32(0), spent_by_query(fcinfo->flinfo), 0, DT_NOEND};
	ErrorData *error = attempt(find_backlog, &backlog, CurrentMemoryContext);
	Datum values[] = {Int64GetDatum(backlog.count), TimestampTzGetDatum(backlog.oldest)};
	bool nulls[] = {error != NULL, error != NULL || backlog.oldest == DT_NOEND};

	/* A cancel or a lock timeout is the caller's to see.  A missing file is damage like any other. */
	if (error != NULL && fault_of(error) == FAULT_PASSING &&
		ERRCODE_TO_CATEGORY(error->sqlerrcode) != ERRCODE_SYSTEM_ERROR)
		ReThrowError(error);
	return result_row(fcinfo, values, nulls);
}
