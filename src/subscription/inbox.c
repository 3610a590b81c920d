/*
 * inbox.c
 *		The events that a partition, or one released stream, has still to deliver.
 *
 * A partition passes over the events of its parked streams, whatever their state.  A stream that is
 * released, or whose rest is over, is read by itself, from its own checkpoint up to the partition's.
 */
#include "postgres.h"

#include "core/text.h"
#include "subscription/inbox.h"

typedef struct HeldEvents
{
	ItemPointerData row; /* the hash key */
	ParkedKey *parked;
} HeldEvents;

/*
 * A stream is indexed by version, so without this each batch would read it from its start.  Its
 * checkpoint is at an event that was acknowledged, or just before the one that failed.
 */
static int64
version_to_resume_at(const ParkedKey *released, Snapshot snapshot)
{
	EventFilter around = ALL_EVENTS;
	EventCursor *cursor;
	const Event *event;
	int64 version = 0;

	around.after = Max(released->resume_after - 1, 0);
	around.through = released->resume_after + 1;
	around.as_stored = true;
	cursor = cursor_open(&around, snapshot);
	while (version == 0 && (event = cursor_next(cursor)) != NULL)
		if (text_equal(event->stream, released->key))
			version = event->version;
	cursor_close(cursor);
	return version;
}

void
inbox_open(Inbox *inbox)
{
	const Checkpoint *checkpoint = inbox->checkpoint;
	const ParkedKey *released = inbox->released;
	EventFilter *filter = &inbox->filter;

	/*
	 * A stream must be read right up to the checkpoint, which may have moved since the caller opened
	 * its feed.  That feed's snapshot could lack some of those events, so the inbox opens its own.
	 */
	if (released != NULL)
	{
		inbox->feed = NULL;
		inbox->through = checkpoint_slot_position(checkpoint, SLOT_OF_KEY(released->key));
	}
	inbox->source = inbox->feed != NULL ? *inbox->feed : feed_open_through(inbox->through);

	*filter = consumer_filter(inbox->consumer);
	filter->after = released != NULL ? released->resume_after : checkpoint->position;
	filter->through = inbox->source.bound;
	filter->as_stored = true;
	inbox->passed = inbox->current = filter->after;
	if (released != NULL)
	{
		filter->stream = released->key;
		filter->from_version = version_to_resume_at(released, inbox->source.snapshot);
	}

	/* Routes only pay where many events are of other partitions or types. */
	if (released != NULL ||
		(checkpoint->partitions == 1 && checkpoint->ahead == NULL && filter->types == NULL))
		inbox->cursor = cursor_open(filter, inbox->source.snapshot);
	else
	{
		inbox->routes = palloc(sizeof(Routes));
		inbox->routes->through = filter->after;
		inbox->routes->last_event = inbox->routes->count = 0;
	}
}

static const Event *
next_routed(Inbox *inbox)
{
	Routes *routes = inbox->routes;

	while (inbox->next_route < routes->count)
	{
		Route *route = &routes->routes[inbox->next_route++];
		const Event *event;

		if (inbox->fetcher == NULL)
			inbox->fetcher = fetcher_open(&inbox->filter, inbox->source.snapshot);
		event = fetcher_get(inbox->fetcher, route->position, &route->row);
		if (event != NULL)
			return event;
	}
	return NULL;
}

static bool
next_stretch(Inbox *inbox)
{
	inbox->passed = Max(inbox->passed, inbox->routes->last_event);
	inbox->passed_count += ROUTES_PER_STRETCH;
	inbox->next_route = inbox->routes->count = 0;
	return routes_next(inbox->routes, inbox->consumer, inbox->checkpoint, &inbox->source);
}

static void
note_held_event(Inbox *inbox, ParkedKey *parked)
{
	bool known;
	HeldEvents *held = hash_search(inbox->held, &parked->row, HASH_ENTER, &known);

	if (!known)
		held->parked = parked;
	held->parked->held_events++;
	if (known)
		parked_key_free(parked);
}

static bool
is_owed(Inbox *inbox, const Event *event)
{
	ParkedKey *parked =
		inbox->released == NULL ? parking_find(inbox->parking, event->stream) : NULL;

	if (parked == NULL)
		return !parking_is_skipped(inbox->parking, event, event->stream);
	if (inbox->held != NULL && !key_is_catching_up(parked) &&
		event->position > parked->failure.position)
		note_held_event(inbox, parked);
	else
		parked_key_free(parked);
	return false;
}

/* The event is as it is stored, and holds until the next call. */
const Event *
inbox_next(Inbox *inbox)
{
	for (;;)
	{
		const Event *event;

		inbox->passed = Max(inbox->passed, inbox->current);
		inbox->gave_up = inbox->max_passed > 0 && inbox->passed_count++ >= inbox->max_passed;
		if (inbox->gave_up)
			return NULL;

		event = inbox->cursor != NULL ? cursor_next(inbox->cursor) : next_routed(inbox);
		if (event == NULL && (inbox->cursor != NULL || !next_stretch(inbox)))
			return NULL;
		if (event == NULL)
			continue;
		inbox->current = event->position;
		if (is_owed(inbox, event))
			return event;
	}
}

void
inbox_close(Inbox *inbox)
{
	if (inbox->cursor != NULL)
		cursor_close(inbox->cursor);
	if (inbox->fetcher != NULL)
		fetcher_close(inbox->fetcher);
	if (inbox->routes != NULL)
		pfree(inbox->routes);
	if (inbox->feed == NULL)
		feed_close(&inbox->source);
}

/* Reads an inbox that is not open yet to its end, and adds to the counts of the streams it passes. */
void
inbox_count_held_events(Inbox *inbox)
{
	HASHCTL options = {.keysize = sizeof(ItemPointerData),
					   .entrysize = sizeof(HeldEvents),
					   .hcxt = CurrentMemoryContext};
	HASH_SEQ_STATUS each;
	HeldEvents *held;

	inbox->held = hash_create("held events", 16, &options, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	inbox_open(inbox);
	while (inbox_next(inbox) != NULL)
		;
	inbox_close(inbox);

	hash_seq_init(&each, inbox->held);
	while ((held = hash_seq_search(&each)) != NULL)
		parked_key_save(held->parked);
	hash_destroy(inbox->held);
}
