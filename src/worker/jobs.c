/*
 * jobs.c
 *		Every kind of work that the workers do.
 *
 * Each run is one short transaction, with a snapshot set, in a store that is active.
 */
#include "postgres.h"

#include "access/xact.h"
#include "lifecycle/retention.h"

#include "append/activation.h"
#include "archive/policy.h"
#include "archive/repack.h"
#include "audit/seal.h"
#include "lifecycle/binding.h"
#include "projection/erased_rows.h"
#include "projection/restored_models.h"
#include "projection/statistics.h"
#include "projection/tasks.h"
#include "state/snapshot_task.h"
#include "subscription/tasks.h"
#include "timer/task.h"
#include "worker/indexer.h"
#include "worker/jobs.h"
#include "worker/schedule.h"
#include "projection/generation.h"

/* This bounds both the lag that standbys gain and the commits that the primary spends on them. */
#define SETTLE_REST_MS 100
#define STANDBY_DOWN_REST_MS 1000

static List *
tasks_of(const Job *job)
{
	TaskSpec *only;

	if (job->list_tasks != NULL)
		return job->list_tasks();
	only = palloc0(sizeof(TaskSpec));
	topic_set_add(&only->topics, job->topic);
	return list_make1(only);
}

static TaskOutcome
list_tasks(const TaskSpec *task)
{
	bool was_active = store_is_active();
	bool active = store_activate();
	List *by_job = list_make1(tasks_of(&jobs[JOB_LIST_TASKS]));

	if (active)
		bindings_complete();
	if (active && !was_active)
		restored_models_check();
	for (const Job *job = &jobs[JOB_LIST_TASKS + 1]; active && job->run != NULL; job++)
		by_job = lappend(by_job, tasks_of(job));
	schedule_replace_at_commit(by_job);
	return (TaskOutcome){};
}

static TaskOutcome
record_settled(const TaskSpec *task)
{
	if (!store_record_settled())
		return (TaskOutcome){.again = true, .rest_ms = STANDBY_DOWN_REST_MS};

	/* WAL is sent to standbys only once it is flushed. */
	ForceSyncCommit();
	return (TaskOutcome){.rest_ms = SETTLE_REST_MS};
}

const Job jobs[] = {
	[JOB_LIST_TASKS] = {"looking for work", list_tasks, .topic = TOPIC_DEFINITIONS},
	{"recording the settled position", record_settled, .topic = TOPIC_ANY_APPEND},
	{"indexing events", indexer_step, indexer_tasks},
	{"firing timers", timers_run_task, .topic = TOPIC_TIMERS},
	{"applying events", projection_run_partition, projection_partition_tasks},
	{"rebuilding", projection_run_rebuild, projection_rebuild_tasks},
	{"deleting what rebuilds have left", generations_run_sweep, .topic = TOPIC_DEFINITIONS},
	{"erasing", projection_run_erasures, projection_erasure_tasks},
	{"analyzing after an erasure", statistics_run_task, statistics_tasks},
	{"making snapshots", projection_run_snapshots, projection_snapshot_tasks},
	{"archiving", archive_policy_step, archive_policy_tasks},
	{"truncating", retention_step, retention_tasks},
	{"repacking the archive", repack_step, repack_tasks},
	{"moving idle partitions on", subscription_move_idle_partitions, subscription_idle_tasks},
	{"notifying", subscription_notify, subscription_notify_tasks},
	{"sealing the log", seal_run_task, .topic = TOPIC_ANY_APPEND},
	{0},
};
