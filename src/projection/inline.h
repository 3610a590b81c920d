/*
 * inline.h
 *		Projections that are kept in the appending transaction.
 */
#ifndef PROJECTION_INLINE_H
#define PROJECTION_INLINE_H

#include "model/projection.h"

extern void inline_install(void);
extern void inline_announce_change(void);
extern void inline_build_ahead(const Projection *projection);
extern void inline_build(const Projection *projection);

#endif
