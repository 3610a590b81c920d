/*
 * snapshot_task.h
 *		The workers' job of keeping snapshots.
 */
#ifndef STATE_SNAPSHOT_TASK_H
#define STATE_SNAPSHOT_TASK_H

#include "core/task.h"
#include "projection/definition.h"

extern List *projection_snapshot_tasks(void);
extern TaskOutcome projection_run_snapshots(const TaskSpec *task);
extern void catch_up_snapshots(const Projection *projection);

#endif
