/*
 * jobs.h
 *		Every kind of work that the workers do.
 */
#ifndef WORKER_JOBS_H
#define WORKER_JOBS_H

#include "core/task.h"

typedef struct Job
{
	const char *activity; /* for pg_stat_activity */
	TaskOutcome (*run)(const TaskSpec *task);

	/* Returns its tasks, as TaskSpec.  Without this, a store has one task, with the topic below. */
	List *(*list_tasks)(void);
	Topic topic;
} Job;

extern const Job jobs[];

#endif
