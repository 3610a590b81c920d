/*
 * indexer.c
 *		Adding settled events to the position lists and the time marks.
 *
 * Lists at the same position share one reading of the log.  Those that are behind, as a new index is,
 * read by themselves until they have caught up, and neither delay the others nor stop them by failing.
 */
#include "postgres.h"

#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "core/pause.h"
#include "core/subtransaction.h"
#include "index/listing.h"
#include "index/time_marks.h"
#include "read/cursor.h"
#include "worker/indexer.h"

/* Readers scan what no list has yet, so this bounds their cost while appends go on. */
#define REST_MS 200

/* Fewer events are read faster than they are looked up.  Only an index is always kept up to date. */
#define LEAST_EVENTS 256

/* Deleting a stream waits for a step. */
#define STEP_EVENTS (256 * 1024)
#define STEP_MS 500

/* Of all lists together, which hold them in memory. */
#define STEP_ENTRIES (1024 * 1024)

#define REST_AFTER_FAILURE_MS 10000

#define EVENTS_PER_MARK 4096

typedef struct Pass
{
	List *listings;
	int64 after;
	int64 through;
	bool is_behind; /* other lists are at "through" */
	Snapshot snapshot;
	bool was_cut_short;
} Pass;

/* Until then, this process leaves alone the lists that are behind. */
static TimestampTz behind_rest_until;

static int64
position_of(const ListCell *listing)
{
	return ((Listing *) lfirst(listing))->change->saved_position;
}

static void
run_pass(void *arg)
{
	Pass *pass = arg;
	TimestampTz deadline = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), STEP_MS);
	EventCursor *cursor = cursor_open_stored_range(pass->after, pass->through, pass->snapshot);
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "listed event", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	int most_events = Min(STEP_EVENTS, STEP_ENTRIES / Max(list_length(pass->listings), 1));
	const Event *event;
	int64 reached;
	ListCell *cell;

	for (int count = 1; !pass->was_cut_short && (event = cursor_next(cursor)) != NULL; count++)
	{
		listings_add_event(pass->listings, event);
		MemoryContextReset(scratch);
		pass->was_cut_short =
			count == most_events || (count % 256 == 0 && GetCurrentTimestamp() > deadline);
	}
	MemoryContextSwitchTo(caller);

	/* A position beyond the last event could be drawn again after a crash. */
	reached = pass->is_behind && !pass->was_cut_short ? pass->through : cursor_last_scanned(cursor);
	cursor_close(cursor);
	pause_point("indexer_events_read");
	foreach(cell, pass->listings)
		((Listing *) lfirst(cell))->change->list->position = reached;
	listings_finish(pass->listings);
	MemoryContextDelete(scratch);
}

/* The lists that have come furthest, among those that are short of the position. */
static Pass
pass_before(List *listings, int64 through, Snapshot snapshot)
{
	Pass pass = {.through = through, .snapshot = snapshot};
	ListCell *cell;

	foreach(cell, listings)
		if (position_of(cell) < through)
			pass.after = Max(pass.after, position_of(cell));
	foreach(cell, listings)
		if (position_of(cell) == pass.after && pass.after < through)
			pass.listings = lappend(pass.listings, lfirst(cell));
	return pass;
}

/* Returns whether there is more to do at once. */
static bool
catch_up(Pass *pass)
{
	ErrorData *error;

	pass->is_behind = true;
	error = attempt(run_pass, pass, CurrentMemoryContext);
	if (error == NULL)
		return pass->was_cut_short;
	if (ERRCODE_TO_CATEGORY(error->sqlerrcode) == ERRCODE_OPERATOR_INTERVENTION)
		ReThrowError(error);
	ereport(LOG, errcode(error->sqlerrcode),
			errmsg("could not build an index: %s", error->message));
	behind_rest_until = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), REST_AFTER_FAILURE_MS);
	return false;
}

static TaskOutcome
extend_lists(List *listings, const Feed *feed)
{
	Pass pass = pass_before(listings, PG_INT64_MAX, feed->snapshot);
	int least_events = ((Listing *) llast(listings))->index != NULL ? 1 : LEAST_EVENTS;
	TaskOutcome outcome = {};
	int64 reached;

	pass.through = feed->bound;
	if (pass.through - pass.after >= least_events)
		run_pass(&pass);
	outcome.again = pass.was_cut_short;
	reached = ((Listing *) linitial(pass.listings))->change->list->position;

	for (pass = pass_before(listings, pass.after, feed->snapshot); pass.listings != NIL;
		 pass = pass_before(listings, pass.after, feed->snapshot))
	{
		pass.through = reached;
		if (GetCurrentTimestamp() >= behind_rest_until)
			outcome.again |= catch_up(&pass);
		if (GetCurrentTimestamp() < behind_rest_until)
			outcome.due_at = behind_rest_until;
	}
	return outcome;
}

/* Returns whether there may be more to do. */
static bool
extend_time_marks(const Feed *feed)
{
	TimeMark mark = time_mark_until(DT_NOEND);
	EventCursor *cursor;
	const Event *event;
	int count = 0;

	if (feed->bound - mark.position < EVENTS_PER_MARK)
		return false;
	cursor = cursor_open_stored_range(mark.position, feed->bound, feed->snapshot);
	while (count < STEP_EVENTS && (event = cursor_next(cursor)) != NULL)
	{
		mark = (TimeMark){event->position, Max(mark.latest_time, event->recorded_at)};
		if (++count % EVENTS_PER_MARK == 0)
			time_mark_store(mark);
	}
	cursor_close(cursor);
	return count == STEP_EVENTS;
}

List *
indexer_tasks(void)
{
	TaskSpec *task = palloc0(sizeof(TaskSpec));

	topic_set_add(&task->topics, TOPIC_ANY_APPEND);
	topic_set_add(&task->topics, TOPIC_DEFINITIONS);
	return list_make1(task);
}

TaskOutcome
indexer_step(const TaskSpec *task)
{
	TaskOutcome outcome;
	List *listings;
	Feed feed;

	if (!lists_try_lock())
		return (TaskOutcome){.again = true, .rest_ms = REST_MS};

	/* The snapshot follows the lock, so it shows no event whose entries have been removed. */
	listings = listings_start(ADD_ENTRIES);
	feed = feed_open(NULL, 0, FEED_LATEST);
	outcome = extend_lists(listings, &feed);
	outcome.again |= extend_time_marks(&feed);
	outcome.rest_ms = outcome.again ? 0 : REST_MS;
	feed_close(&feed);
	return outcome;
}
