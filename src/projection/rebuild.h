/*
 * rebuild.h
 *		Starting and finishing rebuilds.
 */
#ifndef PROJECTION_REBUILD_H
#define PROJECTION_REBUILD_H

#include "projection/definition.h"

/* These need the consumer's exclusive lock. */
extern void rebuild_require_possible(const Projection *projection);
extern void rebuild_discard(Consumer *consumer);
extern void rebuild_alone(Projection *projection);
extern Projection *rebuild_beside(const Consumer *serving, const Projection *definition,
								  int32 kept_by);
extern void rebuild_start(Projection *projection, bool is_partial);
extern void rebuild_restart_staged(int32 generation);

/* rebuild_end.c.  These need no lock, and the second a resolved projection. */
extern bool rebuild_has_work(const Projection *projection);
extern bool rebuild_do_work(Projection *projection);

#endif
