/*
 * batch.c
 *		One transaction's worth of work for one partition, failures included.
 *
 * A batch first replays released keys, and then moves the checkpoint forward.  Each is normally a
 * single pass.  A pass that fails is rolled back and run again up to just before the failing event,
 * so that this event fails as the first of a new pass.  Only then does it park its key or stop the
 * projection.  Since failures come in crowds, the pass after that isolates each event.
 */
#include "postgres.h"

#include "commands/trigger.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "core/errors.h"
#include "core/lock.h"
#include "core/settings.h"
#include "core/text.h"
#include "model/watchdog.h"
#include "projection/batch.h"
#include "projection/merge.h"
#include "projection/pass.h"
#include "projection/row_order.h"

/*
 * A longer batch writes each row less often.  A handler gains nothing from that, and until the
 * commit it blocks the streams that it has appended to, and their readers.
 */
#define REDUCER_BATCH_MS 500
#define HANDLER_BATCH_MS 10

/* Beyond 64 subtransactions that have written, a transaction slows everybody's snapshots. */
#define MAX_SUBTRANSACTIONS 48

/* Keys that are streams share no events, so nothing is gained by replaying many together. */
#define MAX_REPLAYED_STREAMS 1024

/* What a batch may still spend on one of its two parts. */
typedef struct Budget
{
	TimestampTz deadline;
	int subtransactions;
} Budget;

static Budget
new_budget(const Batch *batch)
{
	int duration_ms =
		projection_has(batch->projection, FUNCTION_REDUCER) ? REDUCER_BATCH_MS : HANDLER_BATCH_MS;

	return (Budget){TimestampTzPlusMilliseconds(GetCurrentTimestamp(), duration_ms),
					MAX_SUBTRANSACTIONS};
}

static bool
is_spent(const Budget *budget)
{
	return budget->subtransactions <= 0 || GetCurrentTimestamp() >= budget->deadline;
}

static void
run_pass(void *pass)
{
	pass_run(pass);
}

/*
 * An error between two calls of the reducer is normally no event's fault.  If follows have gone
 * round in a circle until time or stack ran out, it is.  Any other timeout there is the store's own
 * slowness, so it is made an ordinary cancel, which is tried again.
 */
static void
assign_blame(Activity *activity, ErrorData *error)
{
	if (activity->step != STEP_PREPARING)
		return;
	if (activity->follow_depth > 0 &&
		(is_event_timeout(error) || error->sqlerrcode == ERRCODE_STATEMENT_TOO_COMPLEX))
		activity->step = STEP_APPLYING;
	else if (is_event_timeout(error))
		error->message_id = NULL;
}

/* Afterwards the pass's activity has a key only if an event is to blame for the error. */
static ErrorData *
attempt_pass(Pass *pass, Budget *budget)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "pass", ALLOCSET_DEFAULT_SIZES);
	Activity *activity = &pass->activity;
	ErrorData *error;

	pass->max_writers = budget->subtransactions;
	error = attempt_watched(run_pass, pass, context);
	budget->subtransactions -= 1 + pass->isolation.writer_count;
	if (error != NULL)
		assign_blame(activity, error);
	activity->key = activity->step == STEP_APPLYING || activity->step == STEP_FINDING_KEYS
						? text_copy(activity->key)
						: NULL;
	MemoryContextDelete(context);
	return error;
}

/* For an error at a pass's first event.  Returns false if the batch must end before that event. */
static bool
park_or_stop(Batch *batch, const Activity *activity, ErrorData *error)
{
	const Projection *projection = batch->projection;

	excuse_early_reference(error, projection, activity->position, batch->feed->snapshot);
	if (activity->key != NULL && fault_of(error) == FAULT_OF_EVENT && projection->parks &&
		projection->mode == MODE_ASYNC)
	{
		park_failure(projection->consumer->id, activity, error);
		batch->progressed = true;
		return true;
	}

	/* The work so far is committed first.  The next batch meets the error again, and raises it. */
	if (batch->progressed)
		return false;
	if (activity->key != NULL)
	{
		batch->failed_position = activity->applied_position;
		batch->failed_key = activity->step == STEP_APPLYING ? activity->key : NULL;
	}
	ReThrowError(error);
}

/*
 * Runs passes like the given one until its range is done, and returns true, or until the budget is
 * spent.  The start of the range moves to where they have got, and their events are counted.
 */
static bool
run_range(Batch *batch, Pass *range, Budget *budget)
{
	int64 redo_through = 0; /* set while the part before a failure is run again */
	int conflicts = 0;

	for (;;)
	{
		Pass pass = *range;
		ErrorData *error;

		/* Time that a failed pass has used up must not keep us from reaching the failure again. */
		pass.deadline = redo_through != 0 ? 0 : budget->deadline;
		pass.read_count = 0;
		if (redo_through != 0)
			pass.filter.through = redo_through;
		error = attempt_pass(&pass, budget);

		if (error == NULL)
		{
			batch->progressed |= pass.reached > range->filter.after;
			batch->applied_count += pass.applied_count;
			range->read_count += pass.read_count;
			range->filter.after = pass.reached;
			if (pass.has_calmed)
				range->isolates = false;
			else if (redo_through == 0 || !pass.exhausted)
				return pass.exhausted;
			else
				redo_through = 0;
			if (redo_through == 0 &&
				(pass.has_calmed ? is_spent(budget) : budget->subtransactions <= 0))
				return false;
		}
		else if (fault_of(error) == FAULT_PASSING)
			ReThrowError(error);
		else if (pass.activity.step == STEP_FLUSHING && !range->writes_each_event)
		{
			range->writes_each_event = true;
			redo_through = pass.activity.position;
		}
		else if (pass.activity.key != NULL && pass.read_count > 0)
			redo_through = pass.activity.position - 1;
		else if (error->sqlerrcode == ERRCODE_WRONG_EXPECTED_VERSION && ++conflicts < MAX_CONFLICTS)
			continue;
		else if (!park_or_stop(batch, &pass.activity, error) ||
				 ((range->isolates || is_event_timeout(error)) && is_spent(budget)))
			return false;
		else
			range->isolates = true;
	}
}

static Pass
new_range(const Batch *batch, int64 after, int64 through)
{
	const Projection *projection = batch->projection;
	bool is_staged =
		projection->consumer->rebuilding && projection_has(projection, FUNCTION_REDUCER);
	Pass range = {
		.projection = projection,
		.filter = consumer_filter(projection->consumer),
		.snapshot = batch->feed->snapshot,
		.checkpoint = batch->checkpoint,
		.home = is_staged ? HOME_STAGING : HOME_TABLE,
	};

	range.filter.after = after;
	range.filter.through = through;
	range.filter.scan_limit = setting_batch_size;
	return range;
}

static void
move_forward(Batch *batch)
{
	Checkpoint *checkpoint = batch->checkpoint;
	Budget budget = new_budget(batch);
	Pass range = new_range(batch, checkpoint->position, batch->feed->bound);
	bool at_end = run_range(batch, &range, &budget);

	Assert(range.filter.after <= Max(checkpoint->position, batch->feed->bound));
	checkpoint->event_count += range.read_count;
	checkpoint_advance(checkpoint, range.filter.after);

	/* A slot that is ahead may stand at a deleted event, which no pass would ever reach. */
	if (at_end && checkpoint->ahead != NULL &&
		checkpoint_furthest_slot(checkpoint) <= batch->feed->bound)
	{
		checkpoint_advance(checkpoint, checkpoint_furthest_slot(checkpoint));
		batch->progressed = true;
	}
	batch->has_more |= !at_end;
}

static int
compare_positions(const ListCell *a, const ListCell *b)
{
	int64 left = ((ParkedKey *) lfirst(a))->resume_after;
	int64 right = ((ParkedKey *) lfirst(b))->resume_after;

	return (left > right) - (left < right);
}

/* Returns the ParkedKey of each of the named keys that is catching up, furthest behind first. */
static List *
still_catching_up(int32 consumer, List *keys)
{
	List *found = NIL;
	Parking parking;
	ListCell *cell;

	parking_open(&parking, consumer);
	foreach(cell, keys)
	{
		ParkedKey *parked = parking_find(&parking, lfirst(cell));

		if (parked != NULL && key_is_catching_up(parked))
			found = lappend(found, parked);
	}
	parking_close(&parking);
	list_sort(found, compare_positions);
	return found;
}

/* Stores how far a replay has brought its keys.  Those that have caught up stop being parked. */
static void
advance_keys(Batch *batch, List *keys, int64 position)
{
	List *released = still_catching_up(batch->checkpoint->consumer, keys);
	ListCell *cell;

	if (position >= batch->checkpoint->position)
	{
		merge_caught_up_keys(batch->projection, released);
		batch->progressed = true;
		return;
	}
	foreach(cell, released)
	{
		ParkedKey *parked = lfirst(cell);

		if (parked->resume_after >= position)
			break;
		parked->resume_after = position;
		parked_key_save(parked);
	}
}

/*
 * Replays some of the released keys, the first among them, towards the partition's checkpoint.
 * Returns false if the budget was spent before they got there.
 */
static bool
replay(Batch *batch, List *released, Budget *budget)
{
	int64 target = batch->checkpoint->position;
	Pass range = new_range(batch, ((ParkedKey *) linitial(released))->resume_after, target);
	int count = key_cursor_capacity(batch->projection, released, target);
	bool at_end;

	/* A key that rejoined while its slot was ahead of the checkpoint would miss what is between. */
	Assert(batch->checkpoint->ahead == NULL);

	range.reads_by_key = count > 0;
	for (int i = 0; i < (count > 0 ? count : list_length(released)); i++)
		range.replayed_keys =
			lappend(range.replayed_keys, ((ParkedKey *) list_nth(released, i))->key);
	at_end = range.filter.after >= target || run_range(batch, &range, budget);
	advance_keys(batch, range.replayed_keys, at_end ? target : range.filter.after);
	return at_end;
}

/*
 * Until vacuum, a scan passes the index entries of all the keys that have caught up.  So it goes on
 * from the slot of a key that was just replayed, and starts over only when nothing is left there.
 */
static List *
next_released_keys(const Batch *batch, List *replayed)
{
	int max_count =
		projection_is_by_stream(batch->projection) ? MAX_REPLAYED_STREAMS : MAX_REPLAYED_KEYS;
	List *released = NIL;
	Parking parking;

	parking_open(&parking, batch->checkpoint->consumer);
	if (list_length(replayed) == max_count)
		released =
			parking_released(&parking, batch->checkpoint,
							 SLOT_OF_KEY(((ParkedKey *) linitial(replayed))->key), max_count);
	if (released == NIL)
		released = parking_released(&parking, batch->checkpoint, 0, max_count);
	parking_close(&parking);
	return released;
}

static void
replay_released_keys(Batch *batch)
{
	List *released = next_released_keys(batch, NIL);
	Budget budget = new_budget(batch);

	while (released != NIL && replay(batch, released, &budget))
		if ((released = next_released_keys(batch, released)) != NIL && is_spent(&budget))
			break;
	batch->has_more |= released != NIL;
}

/*
 * Raises the errors that may pass, and those that stop the projection.  The caller holds the
 * partition's lock, or the consumer's exclusively.
 */
void
batch_run(Batch *batch)
{
	bool had_slots_ahead = batch->checkpoint->ahead != NULL;

	Assert(store_holds_lock(STORE_LOCK_CONSUMER, batch->checkpoint->consumer, ExclusiveLock) ||
		   store_holds_lock(
			   STORE_LOCK_PARTITION,
			   PARTITION_LOCK_KEY(batch->checkpoint->consumer, batch->checkpoint->partition),
			   ExclusiveLock));
	if (!had_slots_ahead)
		replay_released_keys(batch);
	move_forward(batch);

	/* Released keys may have been waiting for the slots to draw level. */
	batch->has_more |= had_slots_ahead && batch->checkpoint->ahead == NULL;
}

/* Runs batches in this one transaction until none has more to do.  Returns their applied events. */
int64
batches_run_to_end(const Projection *projection, Checkpoint *checkpoint, const Feed *feed)
{
	int64 applied_count = 0;
	bool has_more = true;

	while (has_more)
	{
		MemoryContext context =
			AllocSetContextCreate(CurrentMemoryContext, "batch", ALLOCSET_DEFAULT_SIZES);
		MemoryContext caller = MemoryContextSwitchTo(context);
		Batch batch = {projection, checkpoint, feed};

		batch_run(&batch);
		applied_count += batch.applied_count;
		has_more = batch.has_more;
		MemoryContextSwitchTo(caller);
		MemoryContextDelete(context);
	}
	return applied_count;
}

/*
 * The same for every partition, as far as the feed can be read.  A caller that keeps appends away may
 * go to the end of the log.  It holds the consumer's exclusive lock.
 */
int64
partitions_catch_up(const Projection *projection, bool to_end_of_log)
{
	const Consumer *consumer = projection->consumer;
	Feed feed = to_end_of_log ? feed_open_through(MAX_POSITION)
							  : feed_open(consumer->categories, 0, FEED_LATEST_WITH_OWN);
	int64 applied_count = 0;
	ListCell *cell;

	/* First, or a handler that erases would scrub the rows that we are about to save. */
	checkpoints_clear_failure(consumer->id);
	foreach(cell, checkpoints_read(consumer))
	{
		Checkpoint *checkpoint = lfirst(cell);

		applied_count += batches_run_to_end(projection, checkpoint, &feed);
		checkpoint_save(checkpoint);
	}
	feed_close(&feed);
	return applied_count;
}

static void
replay_own_keys_to_end(Batch *batch, List *all_keys)
{
	List *keys = NIL;
	List *released;
	ListCell *cell;

	foreach(cell, all_keys)
		if (checkpoint_owns(batch->checkpoint, SLOT_OF_KEY(lfirst(cell))))
			keys = lappend(keys, lfirst(cell));
	while (batch->checkpoint->ahead == NULL &&
		   (released = still_catching_up(batch->checkpoint->consumer, keys)) != NIL)
	{
		Budget budget = new_budget(batch);

		/* There is no next batch to leave an error to. */
		batch->progressed = false;
		(void) replay(batch, released, &budget);
	}
}

/*
 * Replays those of the keys that are released until each has caught up or failed, and moves no
 * partition.  If it raises at an event, it sets *failed_position.  The caller holds the consumer's
 * exclusive lock, and for an inline projection the keys' streams.
 */
void
replay_keys_now(const Projection *projection, List *keys, int64 *failed_position)
{
	List *checkpoints = checkpoints_read(projection->consumer);
	Feed feed = feed_open_through(MAX_POSITION);
	Batch *batch = palloc0(sizeof(Batch));

	/* An inline projection has no checkpoint, and is always at the end of the log. */
	Checkpoint at_end = {projection->consumer->id, 0, 1, MAX_POSITION};

	Assert(store_holds_lock(STORE_LOCK_CONSUMER, projection->consumer->id, ExclusiveLock));
	PG_TRY();
	{
		for (int i = 0; i < Max(list_length(checkpoints), 1); i++)
		{
			*batch = (Batch){projection, checkpoints ? list_nth(checkpoints, i) : &at_end, &feed};
			replay_own_keys_to_end(batch, keys);
		}
	}
	PG_FINALLY();
	{
		*failed_position = batch->failed_position;
	}
	PG_END_TRY();
	feed_close(&feed);
}

/* A deferred check would run at commit, with no owner to run as and no event to blame. */
void
make_constraints_immediate(void)
{
	AfterTriggerSetState(makeNode(ConstraintsSetStmt));
}
