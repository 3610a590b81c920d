/*
 * predicate.h
 *		Checking new events against their registered types.
 */
#ifndef TYPES_PREDICATE_H
#define TYPES_PREDICATE_H

#include "log/event.h"
#include "types/catalog.h"

/* Their data must be detoasted. */
extern void require_valid_data(const Catalog *catalog, const Event *events, int count);

#endif
