/*
 * retention.h
 *		Truncating streams in the background as their events expire.
 */
#ifndef LIFECYCLE_RETENTION_H
#define LIFECYCLE_RETENTION_H

#include "core/task.h"

/* For an UPDATE of a policy: forgets the pass that is under way. */
#define START_OF_PASS \
	" last_stream = DEFAULT, pass_stream_count = DEFAULT, pass_behind_count = DEFAULT," \
	" pass_due_at = DEFAULT, pass_held_by = NULL, pass_held_command = NULL"

extern List *retention_tasks(void);
extern TaskOutcome retention_step(const TaskSpec *task);

#endif
