/*
 * erased_rows.h
 *		Seeing to it that the rows which held erased data go.
 */
#ifndef PROJECTION_ERASED_ROWS_H
#define PROJECTION_ERASED_ROWS_H

#include "core/task.h"
#include "projection/definition.h"

/* These need the consumer's exclusive lock. */
extern void erased_rows_clean(const Projection *projection, List *keys);
extern void erased_rows_clean_all(const Projection *projection);
extern void erasures_abandon(const Projection *projection);

extern void erasure_require_row(const Projection *projection, text *key);
extern List *projection_erasure_tasks(void);
extern TaskOutcome projection_run_erasures(const TaskSpec *task);

#endif
