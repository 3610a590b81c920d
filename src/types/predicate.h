/*
 * predicate.h
 *		Checking new events against their registered types.
 */
#ifndef TYPES_PREDICATE_H
#define TYPES_PREDICATE_H

#include "utils/jsonpath.h"

#include "log/event.h"
#include "types/catalog.h"

/* Raises if the path could never be true. */
extern void require_predicate(JsonPath *path);

/* The events' data must be detoasted. */
extern void require_valid_data(const Catalog *catalog, const Event *events, int count);

#endif
