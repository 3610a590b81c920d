/*
 * merge.h
 *		Bringing rebuilt rows into the table that readers see.
 */
#ifndef PROJECTION_MERGE_H
#define PROJECTION_MERGE_H

#include "consumer/parking.h"
#include "projection/definition.h"

extern void merge_all(Projection *projection);
extern void merge_caught_up_keys(const Projection *projection, List *parked_keys);
extern void restart_key(const Projection *projection, ParkedKey *parked);

#endif
