/*
 * present.h
 *		Turning an event as it is stored into the event that readers get.
 */
#ifndef TYPES_PRESENT_H
#define TYPES_PRESENT_H

#include "types/upcast.h"

/* A presenter needs no closing: its memory goes with the context that it was started in. */
typedef struct Presenter
{
	const RuleIndex *chains; /* NULL if nothing is to be upcast */
	Snapshot snapshot;
	Upcasters upcasters;
	MemoryContext scratch;
	Event event;
} Presenter;

extern void presenter_start(Presenter *presenter, bool upcasts, Snapshot snapshot);
extern const Event *present_changed(Presenter *presenter, const Event *stored, const List *chain);

/* The result holds until the next call, and no longer than the stored event. */
static inline const Event *
present(Presenter *presenter, const Event *stored)
{
	const List *chain = presenter->chains != NULL ? rules_of(presenter->chains, stored->type) : NIL;

	if (likely(chain == NIL && !(stored->flags & EVENT_HAS_PROTECTED)))
		return stored;
	return present_changed(presenter, stored, chain);
}

#endif
