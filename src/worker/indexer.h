/*
 * indexer.h
 *		Adding settled events to the position lists and the time marks.
 */
#ifndef WORKER_INDEXER_H
#define WORKER_INDEXER_H

#include "core/task.h"

extern List *indexer_tasks(void);
extern TaskOutcome indexer_step(const TaskSpec *task);

#endif
