/*
 * rebuild_end.c
 *		Finishing a rebuild, in one transaction.
 *
 * A reducer's rebuild can end once its partitions have passed the last event that was committed at the
 * start.  Its rows are compared with the table while everything still runs.  Only then are both
 * generations stopped: the successor applies the last events, and the rows that differ are written.
 *
 * A handler's rebuild calls its reset and replays its events.
 */
#include "postgres.h"

#include "storage/lmgr.h"

#include "append/append.h"
#include "consumer/backlog.h"
#include "consumer/parking.h"
#include "core/pause.h"
#include "core/query.h"
#include "core/subtransaction.h"
#include "model/code.h"
#include "model/watchdog.h"
#include "projection/batch.h"
#include "projection/differences.h"
#include "projection/generation.h"
#include "projection/inline.h"
#include "projection/merge.h"
#include "projection/outside_writes.h"
#include "projection/rebuild.h"
#include "projection/sources.h"

typedef struct Step
{
	Projection *projection;
	bool is_done;
} Step;

/* Its keys have had later events since, so only a whole rebuild can put such an event in its place. */
static bool
has_released_unkeyed_event(const Projection *projection)
{
	return projection_has(projection, FUNCTION_KEY) &&
		   store_query("SELECT FROM event_store.parked_keys"
					   " WHERE consumer = $1 AND released AND unkeyed_position <> 0 LIMIT 1",
					   ARG_INT4(projection->consumer->id))
				   .count > 0;
}

/*
 * Readers must not see rows go back.  A successor can be kept behind by an open append to a category
 * that only it reads.
 */
static bool
can_draw_level(const Consumer *consumer)
{
	int64 served;
	Feed feed;

	if (consumer->replaces == 0)
		return true;
	served = checkpoints_furthest(checkpoints_read(&(Consumer){.id = consumer->replaces}));
	feed = feed_open(consumer->categories, 0, FEED_LATEST_WITH_OWN);
	feed_close(&feed);
	return served <= feed.bound ||
		   consumer_has_reached(consumer, checkpoints_read(consumer), served);
}

bool
rebuild_has_work(const Projection *projection)
{
	const Consumer *consumer = projection->consumer;

	if (consumer_successor(consumer) != NULL)
		return false;
	if (has_released_unkeyed_event(projection))
		return true;
	return consumer->rebuilding && (projection_has(projection, FUNCTION_HANDLER) ||
									(consumer_has_reached(consumer, checkpoints_read(consumer),
														  consumer->rebuild_through) &&
									 can_draw_level(consumer)));
}

/* Do appends have to stop, to take up another definition or to keep out of a handler's way? */
static bool
changes_appends(const Projection *projection)
{
	Consumer *serving = consumer_with_id(consumer_identity(projection->consumer));
	Projection *old = serving != NULL ? projection_read_if_any(serving) : NULL;

	if (old == NULL || (old->mode != MODE_INLINE && projection->mode != MODE_INLINE))
		return false;
	return serving->rebuilding || old->revision != projection->revision ||
		   projection_has(projection, FUNCTION_HANDLER);
}

/* Returns the projection as it is now, resolved; or NULL if it is no longer the same rebuild. */
static Projection *
stop_generations(const Projection *projection)
{
	const Consumer *before = projection->consumer;
	Projection *current;
	Consumer *consumer;

	erasure_wait_out();
	if (before->rebuilding && changes_appends(projection))
		inline_announce_change();
	consumer_lock(consumer_identity(before), ExclusiveLock);
	consumer_lock(before->id, ExclusiveLock);

	consumer = consumer_with_id(before->id);
	if (consumer == NULL || consumer->rebuild_started_at != before->rebuild_started_at ||
		consumer->paused != before->paused)
		return NULL;
	current = projection_read(consumer);
	if (current->revision != projection->revision || !rebuild_has_work(current))
		return NULL;
	projection_resolve(current);
	return current;
}

static void
call_reset(void *projection)
{
	code_call_reset(projection);
}

/*
 * Each partition is replayed only as far as it had got.  The handler has not seen the later events,
 * so it gets them afterwards, when it may append again.
 */
static void
replay_handler(Projection *projection)
{
	Consumer *consumer = projection->consumer;
	ErrorData *error = attempt_watched(call_reset, projection, CurrentMemoryContext);
	Feed feed = feed_open_through(MAX_POSITION);
	ListCell *cell;

	if (error != NULL)
		ReThrowError(error);
	parked_keys_remove_all(consumer->id);
	if (projection->mode == MODE_INLINE)
		checkpoints_reset(consumer, consumer->start_after);
	checkpoints_clear_failure(consumer->id);
	foreach(cell, checkpoints_read(consumer))
	{
		Checkpoint *checkpoint = lfirst(cell);

		if (projection->mode == MODE_ASYNC)
			feed.bound = checkpoint->position;
		checkpoint->position = consumer->start_after;
		checkpoint->ahead = NULL;
		(void) batches_run_to_end(projection, checkpoint, &feed);
		checkpoint_save(checkpoint);
	}
	feed_close(&feed);
}

static void
rebuild_handler(Projection *projection)
{
	const char *outer_reason = appends_forbidden;

	if (projection->consumer->replaces != 0)
	{
		outside_writes_forget(projection->consumer->replaces);
		generation_take_over(projection);
	}
	appends_forbidden = "while a handler is being rebuilt";
	PG_TRY();
	{
		replay_handler(projection);
	}
	PG_FINALLY();
	{
		appends_forbidden = outer_reason;
	}
	PG_END_TRY();
}

/* The keys that are still parked keep their staged rows. */
static void
remove_merged_rows(Consumer *consumer)
{
	store_query("DELETE FROM event_store.staged_rows s WHERE consumer = $1 AND NOT EXISTS"
				" (SELECT FROM event_store.parked_keys p"
				"  WHERE (p.consumer, p.key, p.unkeyed_position) = ($1, s.key, 0))",
				ARG_INT4(consumer->id));
	sources_prune_all(consumer->id);
	differences_forget(consumer);
}

/*
 * Appends have kept an inline projection's rows all along.  With the table locked, each append has
 * either committed, and is replayed here, or has yet to apply its events, and will to the new rows.
 */
static void
merge_reducer(Projection *projection)
{
	bool is_inline = projection->mode == MODE_INLINE;

	if (is_inline)
		LockRelationOid(projection->table, ExclusiveLock);
	(void) partitions_catch_up(projection, is_inline);
	merge_all(projection);
	if (projection->consumer->replaces != 0)
		generation_take_over(projection);
	else
		remove_merged_rows(projection->consumer);
}

static bool
try_step(Projection *projection)
{
	bool restarts = has_released_unkeyed_event(projection);

	if (!restarts && projection_has(projection, FUNCTION_REDUCER))
	{
		/* The merge undoes the outside writes that have committed by now. */
		if (projection->consumer->replaces != 0)
			outside_writes_forget(projection->consumer->replaces);
		differences_find(projection);
		pause_point("rebuild_compared");
	}

	projection = stop_generations(projection);
	if (projection == NULL || restarts != has_released_unkeyed_event(projection))
		return false;
	if (restarts)
	{
		rebuild_start(projection, false);
		return true;
	}

	if (projection_has(projection, FUNCTION_HANDLER))
		rebuild_handler(projection);
	else
		merge_reducer(projection);
	if (projection->mode == MODE_INLINE)
		checkpoints_remove(projection->consumer);
	consumer_set_paused(projection->consumer->id,
						projection->consumer->paused && projection->mode == MODE_ASYNC);
	generation_set_rebuilding(projection->consumer, false);
	return true;
}

static bool
was_done(void *step)
{
	return ((Step *) step)->is_done;
}

static void
run_step(void *arg)
{
	Step *step = arg;

	step->is_done = try_step(step->projection);
}

/*
 * Does the step that rebuild_has_work has found.  If that is no longer so once it has the locks, it
 * changes nothing and returns false.  Either way the caller has to read the projection again.
 */
bool
rebuild_do_work(Projection *projection)
{
	Step step = {projection};
	ErrorData *error = subtransaction_run(run_step, was_done, &step, CurrentMemoryContext);

	if (error != NULL)
		ReThrowError(error);
	return step.is_done;
}
