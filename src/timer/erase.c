/*
 * erase.c
 *		Erasing protected values from timers that have yet to fire.
 *
 * A timer holds its data whole, and the values are withheld when it is appended.  Whose they are is
 * worked out here, by the present rules, so a timer that was set before its type was protected counts.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "append/stream_lock.h"
#include "consumer/failure.h"
#include "core/text.h"
#include "timer/erase.h"
#include "timer/table.h"
#include "types/personal.h"

typedef struct Search
{
	const Catalog *catalog;
	const Subject *subject;
	MemoryContext scratch;
	List *streams;
	List *names;
} Search;

static bool
add_if_about_subject(const Timer *timer, void *arg)
{
	Search *search = arg;
	MemoryContext caller = MemoryContextSwitchTo(search->scratch);
	bool is_about = personal_without(search->catalog, &timer->event, search->subject) != NULL;

	MemoryContextSwitchTo(caller);
	MemoryContextReset(search->scratch);
	if (is_about)
	{
		search->streams = lappend(search->streams, text_copy(timer->event.stream));
		search->names = lappend(search->names, text_copy(timer->name));
	}
	return true;
}

static void
erase_from(const Search *search, text *stream, text *name)
{
	Timer *timer;
	Jsonb *data;

	/* If a worker has it, this waits, and our caller then finds the values in the event. */
	(void) lock_stream(stream);
	timer = timer_named(stream, name);
	data = timer != NULL ? personal_without(search->catalog, &timer->event, search->subject) : NULL;
	if (data == NULL)
		return;
	timer->event.data = (struct varlena *) data;
	timer->has_erased_values = true;
	if (timer->error != NULL)
		timer->error = cstring_to_text(SCRUBBED_MESSAGE);
	timer_update(timer);
}

void
timers_forget(const Subject *subject)
{
	Search search = {.subject = subject};
	ListCell *stream;
	ListCell *name;

	log_lock_for_writing();
	search.catalog = catalog_get();
	if (search.catalog->protections.types == NIL)
		return;
	search.scratch = AllocSetContextCreate(CurrentMemoryContext, "timer", ALLOCSET_DEFAULT_SIZES);
	timers_each(add_if_about_subject, &search);
	forboth(stream, search.streams, name, search.names)
	{
		MemoryContext caller = MemoryContextSwitchTo(search.scratch);

		CHECK_FOR_INTERRUPTS();
		erase_from(&search, lfirst(stream), lfirst(name));
		MemoryContextSwitchTo(caller);
		MemoryContextReset(search.scratch);
	}
	MemoryContextDelete(search.scratch);
}

/* An inline projection's error may quote the stream's state. */
void
timers_scrub_error(text *stream)
{
	Timer *timer;

	if (!stream_has_failing_timer(stream))
		return;
	(void) lock_stream(stream);
	timer = timer_first(stream);
	if (timer == NULL || timer->error == NULL)
		return;
	timer->error = cstring_to_text(SCRUBBED_MESSAGE);
	timer_update(timer);
}
