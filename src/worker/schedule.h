/*
 * schedule.h
 *		Which of a database's tasks runs next.
 */
#ifndef WORKER_SCHEDULE_H
#define WORKER_SCHEDULE_H

#include "core/shared.h"
#include "core/task.h"

/* The first job finds the tasks of all the others. */
#define JOB_LIST_TASKS 0

typedef struct Turn
{
	int job;
	TaskSpec task;
	bool others_ready;
	int sqlerrcode; /* of the error that ended it, or 0 */
} Turn;

/* A task whose latest runs all ended in an error. */
typedef struct FailingTask
{
	Turn last_turn;
	int failures;
	TimestampTz since;
} FailingTask;

/* What a database's tasks are waiting for. */
typedef struct Outlook
{
	bool ready;
	bool has_store;
	TimestampTz next_time; /* DT_NOEND if only a signal can make one ready */
	TopicSet topics;
} Outlook;

extern Outlook schedule_outlook(SharedStore *store);
extern bool schedule_take(Turn *turn);
extern void schedule_finish(const Turn *turn, TaskOutcome outcome);
extern void schedule_replace_at_commit(List *tasks_by_job);
extern List *schedule_failing_tasks(void);
extern void schedule_free(SharedStore *store);

#endif
