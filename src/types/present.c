/*
 * present.c
 *		Turning an event as it is stored into the event that readers get.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "types/personal.h"
#include "types/present.h"

void
presenter_start(Presenter *presenter, bool upcasts, Snapshot snapshot)
{
	const RuleIndex *chains = upcasts ? &catalog_get()->upcasters : NULL;

	presenter->chains = chains != NULL && chains->types != NIL ? chains : NULL;
	presenter->snapshot = snapshot;
	presenter->upcasters = (Upcasters){CurrentMemoryContext, NIL};
	presenter->scratch = NULL;
}

/*
 * Protected values are put back before upcasting, since their paths refer to the data as written.
 */
const Event *
present_changed(Presenter *presenter, const Event *stored, const List *chain)
{
	Event *event = &presenter->event;
	MemoryContext caller;

	if (presenter->scratch == NULL)
		presenter->scratch = AllocSetContextCreate(presenter->upcasters.memory, "presented event",
												   ALLOCSET_DEFAULT_SIZES);
	MemoryContextReset(presenter->scratch);
	caller = MemoryContextSwitchTo(presenter->scratch);

	*event = *stored;
	if (stored->flags & EVENT_HAS_PROTECTED)
		event->data = (struct varlena *) personal_restore(stored, presenter->snapshot);
	if (chain != NIL)
		upcast_event(&presenter->upcasters, event, chain);
	MemoryContextSwitchTo(caller);
	return event;
}
