/*
 * generation.h
 *		A projection's successor: adding it, giving it up, and letting it take over.
 */
#ifndef PROJECTION_GENERATION_H
#define PROJECTION_GENERATION_H

#include "projection/definition.h"

/* These need the exclusive lock of both generations. */
extern void generation_store(Projection *projection);
extern void generation_set_rebuilding(Consumer *consumer, bool rebuilding);
extern Projection *generation_add(const Consumer *serving, const Projection *definition);
extern void generation_remove_successor(const Consumer *serving);
extern void generation_take_over(Projection *projection);
extern void projection_leave_table(const Projection *projection);

extern Projection *generation_that_works(Consumer *serving);

#define ALL_RETIRED 0
extern void generations_sweep(int32 retired);
extern TaskOutcome generations_run_sweep(const TaskSpec *task);

#endif
