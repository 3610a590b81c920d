/*
 * upcast.h
 *		Finding and running the functions that bring old events to their newest shape.
 */
#ifndef TYPES_UPCAST_H
#define TYPES_UPCAST_H

#include "log/event.h"
#include "types/catalog.h"

/* Takes a name or a signature.  Raises unless it is an upcaster that the current role may run. */
extern Oid upcaster_named(const text *name);

/* What one reader has looked up so far.  Start with a context and NIL. */
typedef struct Upcasters
{
	MemoryContext memory;
	List *prepared;
} Upcasters;

/* Changes the data and the schema version.  Allocates in the current context. */
extern void upcast_event(Upcasters *upcasters, Event *event, const List *chain);

extern bool chain_has_news(const List *chain);

#endif
