/*
 * statistics.h
 *		Clearing erased values out of the planner's statistics of read models.
 */
#ifndef PROJECTION_STATISTICS_H
#define PROJECTION_STATISTICS_H

#include "core/task.h"

/* The caller holds the consumer's exclusive lock. */
extern void statistics_outdate(int32 consumer);

extern List *statistics_tasks(void);
extern TaskOutcome statistics_run_task(const TaskSpec *task);

#endif
