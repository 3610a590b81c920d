/*
 * repack.h
 *		Bringing what version 0.1.0 archived into today's smaller form.
 */
#ifndef ARCHIVE_REPACK_H
#define ARCHIVE_REPACK_H

#include "core/task.h"

extern List *repack_tasks(void);
extern TaskOutcome repack_step(const TaskSpec *task);

#endif
