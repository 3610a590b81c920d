/*
 * retention.h
 *		Truncating streams in the background as their events expire.
 */
#ifndef LIFECYCLE_RETENTION_H
#define LIFECYCLE_RETENTION_H

#include "core/task.h"

extern List *retention_tasks(void);
extern TaskOutcome retention_step(const TaskSpec *task);

#endif
