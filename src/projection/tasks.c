/*
 * tasks.c
 *		The workers' jobs for projections.
 *
 * Each partition is a task.  One more for each projection does the steps of a rebuild that need the
 * whole of it.  A failure is recorded in the checkpoint, under the lock that the work was done under.
 */
#include "postgres.h"

#include "utils/snapmgr.h"

#include "consumer/backlog.h"
#include "consumer/failure.h"
#include "core/lock.h"
#include "core/query.h"
#include "core/subtransaction.h"
#include "projection/batch.h"
#include "projection/rebuild.h"
#include "projection/tasks.h"

/*
 * Under load, the events of this long make one batch, which spares the writers a core.  Load shows
 * as a batch of several events, or of none: then the commits were for somebody else.
 */
#define REST_MS 5

/* No append wakes the task for a whole projection: only a request does. */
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

/* NULL if the task has been overtaken by a change.  Its definition is not resolved yet. */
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

/* The checkpoint is as it was before the work that failed. */
static TaskOutcome
record_failure(const Projection *projection, Checkpoint *checkpoint, ErrorData *error,
			   int64 position, text *key)
{
	bool is_passing = fault_of(error) == FAULT_PASSING;

	ereport(
		LOG, errcode(error->sqlerrcode),
		is_passing
			? errmsg("%s will be retried: %s", consumer_label(projection->consumer), error->message)
			: errmsg("%s has stopped: %s", consumer_label(projection->consumer), error->message));
	checkpoint->failed = !is_passing;
	checkpoint->failure = failure_from(error, position, key);
	checkpoint_save(checkpoint);
	if (!is_passing)
		topic_signal_at_end(TOPIC_DEFINITIONS);
	return (TaskOutcome){.back_off = is_passing};
}

static bool
waits_for_own_rebuild(const Projection *projection)
{
	return projection->consumer->rebuilding && projection_has(projection, FUNCTION_HANDLER);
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
		checkpoint->failure = (Failure){0};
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

	/* Whoever holds the lock sends a request when done. */
	if (!consumer_try_lock_partition(task->consumer, task->partition) ||
		(projection = runnable_projection(task, &stored)) == NULL ||
		waits_for_own_rebuild(projection))
		return (TaskOutcome){0};

	make_constraints_immediate();
	feed = feed_open(projection->consumer->categories, stored->position, FEED_LATEST);
	moved = *stored;
	batch = (Batch){projection, &moved, &feed};
	error = attempt(run_batch, &batch, CurrentMemoryContext);
	feed_close(&feed);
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
	rebuild_do_work(projection);
}

TaskOutcome
projection_run_rebuild(const TaskSpec *task)
{
	Checkpoint *checkpoint;
	Projection *projection;
	ErrorData *error;

	/* First look without holding the partitions up. */
	if (!store_try_lock(STORE_LOCK_CONSUMER, task->consumer, ShareLock) ||
		(projection = runnable_projection(task, &checkpoint)) == NULL ||
		!rebuild_has_work(projection))
		return (TaskOutcome){0};
	store_unlock(STORE_LOCK_CONSUMER, task->consumer, ShareLock);
	store_lock(STORE_LOCK_CONSUMER, task->consumer, ExclusiveLock);
	projection = runnable_projection(task, &checkpoint);
	if (projection == NULL || !rebuild_has_work(projection))
	{
		/* A change got in first.  The partitions that it woke may have given way to our lock. */
		topic_signal_at_end(TOPIC_REQUEST(task->consumer));
		return (TaskOutcome){0};
	}

	make_constraints_immediate();
	error = attempt(run_rebuild, projection, CurrentMemoryContext);
	if (error != NULL)
		return record_failure(projection, checkpoint, error, 0, NULL);
	consumer_lock(task->consumer, ExclusiveLock);
	return (TaskOutcome){0};
}
