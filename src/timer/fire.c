/*
 * fire.c
 *		Turning a timer into its event.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/json.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "append/append.h"
#include "append/causes.h"
#include "append/stream_lock.h"
#include "core/query.h"
#include "core/text.h"
#include "read/cursor.h"
#include "timer/fire.h"

DueTimer *
due_timer(const Timer *timer)
{
	DueTimer *due = palloc(sizeof(DueTimer));

	*due = (DueTimer){text_copy(timer->event.stream), text_copy(timer->name)};
	return due;
}

Event
timer_event(const Timer *timer)
{
	const int utc = 0;
	Event event = timer->event;

	event_set_metadata(
		&event, "due_at",
		JsonEncodeDateTime(NULL, TimestampTzGetDatum(timer->due_at), TIMESTAMPTZOID, &utc));
	return event;
}

/* NULL if it has gone or been put off meanwhile, or another has been put before it. */
Timer *
timer_still_due(const DueTimer *due, TimestampTz now)
{
	Timer *timer = timer_named(due->stream, due->name);

	if (timer == NULL || timer->wake_at == 0)
		return NULL;
	return Max(timer->wake_at, timer->due_at) <= now ? timer : NULL;
}

bool
timer_is_called_off(const Timer *timer)
{
	EventFilter filter = ALL_EVENTS;

	if (timer->unless == NULL)
		return false;
	filter.stream = timer->event.stream;
	filter.from_version = Min(timer->since_version, MAX_POSITION) + 1;
	filter.types = type_set(timer->unless);
	return first_event(filter, LATEST_ROWS) != NULL;
}

/* The row goes first, so that an inline handler can set it again.  "known" is as for an append. */
Firing
timer_fire(Timer *timer, Stream *known)
{
	Event event = timer_event(timer);
	StreamAppend append = {event.stream,	 ANY_VERSION,
						   .events = &event, .count = 1,
						   .known = known,	 .has_erased_values = timer->has_erased_values};
	Timer *next = timer_remove(timer);
	StreamAppend **written;
	CommandId command;

	if (timer_is_called_off(timer))
		return (Firing){.next = next};
	written = append_write(&append, 1, POSITIONS_BY_STREAM, NULL);
	command = GetCurrentCommandId(false);
	append_finish(written, 1);
	return (Firing){true, GetCurrentCommandId(false) != command, next};
}

typedef struct Search
{
	TimestampTz as_of;
	List *found; /* of DueTimer */
} Search;

static bool
add_if_due(const Timer *timer, void *arg)
{
	Search *search = arg;

	if (timer->due_at <= search->as_of)
		search->found = lappend(search->found, due_timer(timer));
	return true;
}

/* Ends the back-off of failing timers, which would put them out of order.  Counts all that are due. */
int64
timers_prepare_to_settle(TimestampTz as_of)
{
	Search search = {as_of};
	ListCell *cell;

	timers_each_failing(add_if_due, &search);
	foreach(cell, search.found)
	{
		DueTimer *due = lfirst(cell);
		Timer *timer;

		(void) lock_stream(due->stream);
		if ((timer = timer_still_due(due, DT_NOEND)) != NULL)
			timer_wake_when_due(timer);
	}
	return DatumGetInt64(
		query_value(store_query("SELECT count(*) FROM event_store.stored_timers WHERE due_at <= $1",
								ARG_TIME(as_of)),
					0, 0));
}

static bool
add_while_due_together(const Timer *timer, void *arg)
{
	Search *search = arg;

	if (Max(timer->wake_at, timer->due_at) > search->as_of)
		return false;
	search->found = lappend(search->found, due_timer(timer));
	search->as_of = timer->due_at;
	return true;
}

/* Fires each stream's first timer at the earliest due time.  Returns false if none is due. */
bool
timers_fire_earliest(TimestampTz as_of, int64 *appended)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "timer", ALLOCSET_DEFAULT_SIZES);
	Search search = {as_of};
	ListCell *cell;

	timers_each_by_wake(add_while_due_together, &search);
	foreach(cell, search.found)
	{
		MemoryContext caller = MemoryContextSwitchTo(scratch);
		DueTimer *due = lfirst(cell);
		Timer *timer;

		CHECK_FOR_INTERRUPTS();
		(void) lock_stream(due->stream);
		if ((timer = timer_still_due(due, search.as_of)) != NULL)
			*appended += timer_fire(timer, NULL).has_appended;
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
	}
	MemoryContextDelete(scratch);
	return search.found != NIL;
}
