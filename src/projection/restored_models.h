/*
 * restored_models.h
 *		Checking that a restore has brought the rows of read models along.
 */
#ifndef PROJECTION_RESTORED_MODELS_H
#define PROJECTION_RESTORED_MODELS_H

#include "model/projection.h"

/* Makes the projection stale if its table is empty although the events up to there give rows. */
extern void restored_model_check(const Projection *projection, int64 through);
extern void restored_models_check(void);

#endif
