/*
 * row_order.h
 *		Constraints that make one row's write depend on another's having come first.
 */
#ifndef PROJECTION_ROW_ORDER_H
#define PROJECTION_ROW_ORDER_H

#include "model/projection.h"

extern bool unite_partitions_if_needed(int32 id);
extern Consumer *projection_awaited(const ErrorData *error, const Projection *projection,
									int64 position, Snapshot snapshot);
extern void excuse_early_reference(ErrorData *error, const Projection *projection, int64 position,
								   Snapshot snapshot);

#endif
