/*
 * batch.c
 *		One transaction's worth of work for one partition, failures included.
 *
 * A batch is normally a single pass.  If that fails, it is rolled back and run again up to just
 * before the event that failed, and a new pass starts at that event.  Only an event that fails as
 * the first of its pass, alone and in order, parks its key or stops the projection.
 */
#include "postgres.h"

#include "commands/trigger.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "consumer/failure.h"
#include "consumer/parking.h"
#include "core/errors.h"
#include "core/query.h"
#include "core/settings.h"
#include "core/text.h"
#include "model/watchdog.h"
#include "projection/batch.h"
#include "projection/merge.h"
#include "projection/pass.h"
#include "projection/trail.h"

/*
 * A longer batch writes each row less often.  A handler gains nothing from that, and holds the
 * streams that it appends to, and their feed, until the commit.
 */
#define REDUCER_BATCH_MS 500
#define HANDLER_BATCH_MS 10

/* Each pass is a subtransaction, and too many of those slow down everybody's snapshots. */
#define MAX_PASSES 48

/* A handler that appends can lose a race for its stream, and win the next. */
#define MAX_CONFLICTS 5

typedef struct Run
{
	Batch *batch;
	TimestampTz deadline;
	int passes;
} Run;

static bool
is_over(const Run *run)
{
	return run->passes >= MAX_PASSES || GetCurrentTimestamp() >= run->deadline;
}

static void
run_pass(void *pass)
{
	pass_run(pass);
}

/*
 * Time can run out between two calls of the reducer too.  Follows that go round in a circle are
 * still their key's fault.  Anything else is the store's own slowness, and may pass.
 */
static void
assign_blame(Pass *pass, ErrorData *error)
{
	if (error == NULL || pass->step != STEP_PREPARING)
		return;
	if (pass->follow_depth > 0 &&
		(is_event_timeout(error) || error->sqlerrcode == ERRCODE_STATEMENT_TOO_COMPLEX))
		pass->step = STEP_APPLYING;
	else if (is_event_timeout(error))
		error->message_id = NULL;
}

static ErrorData *
attempt_pass(Run *run, Pass *pass)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "pass", ALLOCSET_DEFAULT_SIZES);
	ErrorData *error = attempt_watched(run_pass, pass, context);
	bool knows_key;

	assign_blame(pass, error);
	knows_key = pass->step == STEP_APPLYING || pass->step == STEP_FINDING_KEYS;
	pass->key = knows_key ? text_copy(pass->key) : NULL;
	run->passes++;
	MemoryContextDelete(context);
	return error;
}

static void
park(const Pass *pass, const ErrorData *error)
{
	int32 consumer = pass->projection->consumer->id;
	Failure failure = failure_from(error, pass->applied_position, NULL);
	ParkedKey *parked;

	if (pass->step == STEP_FINDING_KEYS)
	{
		park_unkeyed_event(consumer, pass->key, failure);
		return;
	}
	parked = parked_key_get(consumer, pass->key);
	parked->resume_after = pass->position - 1;
	parked_key_fail(parked, failure, 1);
}

/* For an error at the pass's first event.  Returns false if the batch should end there instead. */
static bool
park_or_stop(Batch *batch, const Pass *pass, ErrorData *error)
{
	const Projection *projection = batch->projection;

	if (pass->key != NULL && fault_of(error) == FAULT_OF_EVENT && projection->parks &&
		projection->mode == MODE_ASYNC)
	{
		park(pass, error);
		batch->progressed = true;
		return true;
	}

	/* What came before is committed first.  The next batch meets the error again, and raises it. */
	if (batch->progressed)
		return false;
	if (pass->key != NULL)
	{
		batch->failed_position = pass->applied_position;
		batch->failed_key = pass->step == STEP_APPLYING ? pass->key : NULL;
	}
	ReThrowError(error);
}

/* Moves the filter's start as it goes.  Returns whether it has got to the end. */
static bool
run_range(Run *run, Pass *range)
{
	Batch *batch = run->batch;
	int64 retry_through = 0; /* while a failed pass is run again in part */
	bool writes_each_event = false;
	int conflicts = 0;

	for (;;)
	{
		Pass pass = *range;
		ErrorData *error;

		/* A deadline that passed during the failed pass must not keep us from its cause. */
		pass.deadline = retry_through != 0 ? 0 : run->deadline;
		pass.writes_each_event = writes_each_event;
		if (retry_through != 0)
			pass.filter.through = retry_through;
		error = attempt_pass(run, &pass);

		if (error == NULL)
		{
			batch->progressed |= pass.reached > range->filter.after;
			batch->applied_count += pass.applied_count;
			range->read_count += pass.read_count;
			range->filter.after = pass.reached;
			if (retry_through == 0 || !pass.exhausted)
				return pass.exhausted;
			retry_through = 0;
			if (run->passes >= MAX_PASSES)
				return false;
		}
		else if (fault_of(error) == FAULT_PASSING)
			ReThrowError(error);
		else if (pass.step == STEP_FLUSHING && !writes_each_event)
		{
			writes_each_event = true;
			retry_through = pass.position;
		}
		else if (pass.key != NULL && pass.applied_count > 0)
			retry_through = pass.position - 1;
		else if (error->sqlerrcode == ERRCODE_WRONG_EXPECTED_VERSION && ++conflicts < MAX_CONFLICTS)
			continue;
		else if (!park_or_stop(batch, &pass, error) || is_over(run))
			return false;
	}
}

static Pass
new_range(const Batch *batch, int64 after, int64 through)
{
	const Projection *projection = batch->projection;
	Pass range = {
		.projection = projection,
		.filter = consumer_filter(projection->consumer),
		.snapshot = batch->feed->snapshot,
		.checkpoint = batch->checkpoint,
		.staged = projection->consumer->rebuilding && projection_has(projection, FUNCTION_REDUCER),
	};

	range.filter.after = after;
	range.filter.through = through;
	range.filter.scan_limit = setting_batch_size;
	return range;
}

static void
move_forward(Run *run)
{
	Batch *batch = run->batch;
	Checkpoint *checkpoint = batch->checkpoint;
	Pass range = new_range(batch, checkpoint->position, batch->feed->bound);
	bool at_end = run_range(run, &range);

	checkpoint->event_count += range.read_count;
	checkpoint_advance(checkpoint, range.filter.after);

	/* The event that a slot stands at may have been deleted, and then is never read. */
	if (at_end && checkpoint->ahead != NULL &&
		checkpoint_furthest_slot(checkpoint) <= batch->feed->bound)
	{
		checkpoint_advance(checkpoint, checkpoint_furthest_slot(checkpoint));
		batch->progressed = true;
	}
	batch->has_more |= !at_end;
}

/* Notes how far a key has got, unless it has failed again.  At the checkpoint, it is done. */
static void
advance_key(Run *run, text *key, int64 position)
{
	Batch *batch = run->batch;
	ParkedKey *parked = parked_key_get(batch->checkpoint->consumer, key);

	if (!key_is_catching_up(parked))
		return;
	if (position >= batch->checkpoint->position)
		merge_released_key(batch->projection, parked);
	else if (parked->resume_after < position)
	{
		parked->resume_after = position;
		parked_key_save(parked);
	}
}

static void
advance_all_released(const Checkpoint *checkpoint, int64 position)
{
	store_query("UPDATE event_store.parked_keys SET resume_after = $4"
				" WHERE consumer = $1 AND released AND resume_after < $4 AND unkeyed_position = 0"
				" AND slot % $2 = $3",
				ARG_INT4(checkpoint->consumer), ARG_INT4(checkpoint->partitions),
				ARG_INT4(checkpoint->partition), ARG_INT8(position));
}

/*
 * Replays for the first of the released keys, up to the partition's checkpoint.  A trail serves
 * some of the next as well, and a scan of the log serves all.
 */
static bool
replay_released(Run *run, List *released)
{
	Batch *batch = run->batch;
	ParkedKey *first = linitial(released);
	Pass range = new_range(batch, first->resume_after, batch->checkpoint->position);
	List *keys = list_make1(first->key);
	ListCell *cell;
	int64 reached;
	bool at_end;

	range.repairs = true;
	if (projection_is_by_stream(batch->projection))
		range.filter.stream = first->key;
	else
		keys = range.only_keys =
			trail_choose_keys(batch->projection, released, range.filter.through);
	at_end = run_range(run, &range);

	reached = at_end ? range.filter.through : range.filter.after;
	if (keys == NIL)
		advance_all_released(batch->checkpoint, reached);
	foreach(cell, keys)
		advance_key(run, lfirst(cell), reached);
	batch->progressed |= at_end;
	return at_end;
}

static List *
released_keys(const Checkpoint *checkpoint, int max_count)
{
	Parking parking;
	List *released;

	parking_open(&parking, checkpoint->consumer);
	released = parking_released(&parking, checkpoint, max_count);
	parking_close(&parking);
	return released;
}

static void
repair(Run *run)
{
	Batch *batch = run->batch;
	List *released;

	/* A key that rejoined a partition with slots ahead of it would miss the events in between. */
	while (batch->checkpoint->ahead == NULL &&
		   (released = released_keys(batch->checkpoint, 1)) != NIL)
	{
		ParkedKey *parked = linitial(released);

		if (is_over(run))
		{
			batch->has_more = true;
			return;
		}
		if (parked->resume_after < batch->checkpoint->position)
		{
			if (!projection_is_by_stream(batch->projection))
				released = released_keys(batch->checkpoint, MAX_TRAIL_KEYS);
			if (!replay_released(run, released))
			{
				batch->has_more = true;
				return;
			}
		}
		else
		{
			run->passes += key_is_staged(parked);
			merge_released_key(batch->projection, parked);
			batch->progressed = true;
		}
	}
}

static Run
start_run(Batch *batch)
{
	int duration_ms =
		projection_has(batch->projection, FUNCTION_REDUCER) ? REDUCER_BATCH_MS : HANDLER_BATCH_MS;

	return (Run){batch, TimestampTzPlusMilliseconds(GetCurrentTimestamp(), duration_ms)};
}

/* Raises passing faults, and whatever stops the projection.  The caller holds the partition. */
void
batch_run(Batch *batch)
{
	bool had_slots_ahead = batch->checkpoint->ahead != NULL;
	Run run = start_run(batch);

	repair(&run);
	run = start_run(batch);
	move_forward(&run);
	batch->has_more |= had_slots_ahead && batch->checkpoint->ahead == NULL;
}

/* Replays one released key to the end, unless it fails, and moves the partition no further. */
void
batch_repair_key(Batch *batch, text *key)
{
	ParkedKey *parked;

	while (batch->checkpoint->ahead == NULL &&
		   key_is_catching_up(parked = parked_key_get(batch->checkpoint->consumer, key)))
	{
		Run run = start_run(batch);

		batch->progressed = false;
		if (parked->resume_after < batch->checkpoint->position)
			(void) replay_released(&run, list_make1(parked));
		else
			merge_released_key(batch->projection, parked);
	}
}

/* All batches in this one transaction.  Returns how many events they applied. */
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

/* A deferred check would run at commit, with no owner to run as and no event to blame. */
void
make_constraints_immediate(void)
{
	AfterTriggerSetState(makeNode(ConstraintsSetStmt));
}
