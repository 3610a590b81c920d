/*
 * differences.h
 *		Finding the keys whose rebuilt rows differ from those that readers see.
 */
#ifndef PROJECTION_DIFFERENCES_H
#define PROJECTION_DIFFERENCES_H

#include "core/table.h"
#include "model/projection.h"

/* Whoever writes a key's row, in either generation, calls these. */
extern bool differences_are_sought(const Consumer *consumer);
extern void difference_note(const Consumer *consumer, const text *key);

extern void differences_find(const Projection *rebuilt);
extern void differences_visit(const Consumer *consumer, void (*visit)(text *key, void *arg),
							  void *arg);
extern void differences_forget(const Consumer *consumer);

#endif
