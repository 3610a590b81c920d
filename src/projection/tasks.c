/*
 * tasks.c
 *		The workers' jobs for projections.
 *
 * Each partition is a task.  Each projection has one more, for the steps of a rebuild that need all
 * partitions to stand still.  A task that fails records why in its checkpoint, before it lets go of
 * its locks.
 */
#include "postgres.h"

#include "utils/snapmgr.h"

#include "consumer/backlog.h"
#include "consumer/failure.h"
#include "consumer/give_way.h"
#include "core/lock.h"
#include "core/query.h"
#include "projection/batch.h"
#include "projection/rebuild.h"
#include "projection/row_order.h"
#include "projection/tasks.h"
#include "projection/turns.h"

/*
 * A busy partition rests this long between batches, so that each has more events and writers get
 * the CPU.  It is busy if a batch had several events, or none because it was woken for another's.
 * After a batch of one event it does not rest, which keeps the delay low on a quiet store.
 */
#define REST_MS 5

/* A rebuild's task gets no categories, so only a request wakes it, and no append. */
static List *
list_tasks(bool by_partition)
{
	return consumer_tasks(
		store_query(
			"SELECT c.id, k.partition, CASE WHEN $1 THEN c.categories ELSE '{}' END"
			" FROM event_store.consumers c"
			" JOIN event_store.checkpoints k ON k.consumer = c.id AND ($1 OR k.partition = 0)"
			" WHERE NOT c.is_subscription AND NOT c.paused AND NOT EXISTS"
			"  (SELECT FROM event_store.checkpoints f WHERE f.consumer = c.id AND f.failed)",
			ARG_BOOL(by_partition)),
		false);
}

List *
projection_partition_tasks(void)
{
	return list_tasks(true);
}

List *
projection_rebuild_tasks(void)
{
	return list_tasks(false);
}

/* NULL if the projection has been dropped, stopped or repartitioned since the task was listed. */
static Projection *
runnable_projection(const TaskSpec *task, Checkpoint **checkpoint)
{
	Consumer *consumer = consumer_with_id(task->consumer);
	List *checkpoints = consumer != NULL && !consumer->paused ? checkpoints_read(consumer) : NIL;

	if (task->partition >= list_length(checkpoints) || checkpoints_find_failed(checkpoints) != NULL)
		return NULL;
	*checkpoint = list_nth(checkpoints, task->partition);
	return projection_read(consumer);
}

/* The caller passes the checkpoint as it was before the work that failed. */
static TaskOutcome
record_failure(const Projection *projection, Checkpoint *checkpoint, ErrorData *error,
			   int64 position, text *key)
{
	bool is_passing = fault_of(error) == FAULT_PASSING;

	/* The error's text may quote an event, and forget cannot reach the server's log. */
	ereport(LOG, errcode(error->sqlerrcode),
			errmsg("%s %s after an error with SQLSTATE %s", consumer_label(projection->consumer),
				   is_passing ? "will be retried" : "has stopped",
				   unpack_sql_state(error->sqlerrcode)),
			errhint("View event_store.projections has the error."));
	checkpoint->failed = !is_passing;
	checkpoint->failure = failure_from(error, position, key);
	checkpoint_save(checkpoint);
	if (!is_passing)
		topic_signal_at_end(TOPIC_DEFINITIONS);
	return (TaskOutcome){.back_off = is_passing};
}

/* Neither generation of a handler runs, so that no new event goes to the old code. */
static bool
waits_for_own_rebuild(const Projection *projection)
{
	return projection_has(projection, FUNCTION_HANDLER) &&
		   consumer_newest(projection->consumer)->rebuilding;
}

static void
run_batch(void *arg)
{
	Batch *batch = arg;
	Checkpoint *checkpoint = batch->checkpoint;

	projection_resolve(unconstify(Projection *, batch->projection));
	batch_run(batch);
	if (batch->progressed || checkpoint->failure.sqlstate != NULL)
	{
		checkpoint->failure = (Failure){};
		checkpoint_save(checkpoint);
	}
}

TaskOutcome
projection_run_partition(const TaskSpec *task)
{
	Checkpoint *stored;
	Checkpoint moved;
	Projection *projection;
	ErrorData *error;
	Batch batch;
	Feed feed;
	bool is_alone;
	bool has_siblings;
	bool gave_way;

	if (unite_partitions_if_needed(task->consumer))
		return (TaskOutcome){};
	is_alone = turn_take(task->consumer);

	/* If the lock is taken, its holder wakes this task again when it commits. */
	if (!consumer_try_lock_partition(task->consumer, task->partition) ||
		(projection = runnable_projection(task, &stored)) == NULL ||
		waits_for_own_rebuild(projection))
		return (TaskOutcome){};

	make_constraints_immediate();
	feed = feed_open(projection->consumer->categories, stored->position, FEED_LATEST);
	moved = *stored;
	batch = (Batch){projection, &moved, &feed};
	has_siblings =
		!is_alone && stored->partitions > 1 && projection_has(projection, FUNCTION_HANDLER);
	error = attempt_giving_way(has_siblings ? GIVE_WAY_TO_WRITERS : GIVE_WAY_TO_CHANGES, run_batch,
							   &batch, &gave_way);
	feed_close(&feed);
	if (gave_way && has_siblings)
		turn_note_contention(task->consumer);
	if (gave_way)
		return (TaskOutcome){.again = true};
	if (error != NULL)
		return record_failure(projection, stored, error, batch.failed_position, batch.failed_key);

	if (batch.progressed && projection->consumer->rebuilding &&
		(!batch.has_more || moved.position >= projection->consumer->rebuild_through))
		topic_signal_at_end(TOPIC_REQUEST(task->consumer));
	return (TaskOutcome){.again = batch.has_more,
						 .rest_ms = !batch.has_more && batch.applied_count != 1 ? REST_MS : 0};
}

static void
run_rebuild(void *projection)
{
	projection_resolve(projection);
	(void) rebuild_do_work(projection);
}

TaskOutcome
projection_run_rebuild(const TaskSpec *task)
{
	Checkpoint *checkpoint;
	Projection *projection;
	ErrorData *error;
	bool gave_way;

	/* The work takes its own locks, and signals this task again when it lets go of them. */
	if (!store_try_lock(STORE_LOCK_CONSUMER, task->consumer, ShareLock) ||
		(projection = runnable_projection(task, &checkpoint)) == NULL ||
		!rebuild_has_work(projection))
		return (TaskOutcome){};
	store_unlock(STORE_LOCK_CONSUMER, task->consumer, ShareLock);

	make_constraints_immediate();
	error = attempt_giving_way(GIVE_WAY_TO_COMPARISONS, run_rebuild, projection, &gave_way);
	if (error == NULL || gave_way)
		return (TaskOutcome){.again = gave_way};

	/* This lock announces no change, or the task would be run again without a rest. */
	store_lock(STORE_LOCK_CONSUMER, task->consumer, ExclusiveLock);
	projection = runnable_projection(task, &checkpoint);
	return projection != NULL ? record_failure(projection, checkpoint, error, 0, NULL)
							  : (TaskOutcome){};
}
