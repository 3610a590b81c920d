/*
 * key_cursor.c
 *		Reading the events of some keys without scanning the log.
 *
 * The streams that feed the keys are merged by position.  Thousands of open index scans would pin
 * too many buffers, so each stream has a few events read ahead into memory instead.
 */
#include "postgres.h"

#include "lib/pairingheap.h"

#include "consumer/erased_keys.h"
#include "consumer/parking.h"
#include "core/text_table.h"
#include "model/watchdog.h"
#include "projection/follows.h"
#include "projection/key_cursor.h"
#include "projection/sources.h"

/* Opening a cursor looks into every one of its streams, so their number is limited. */
#define MAX_STREAMS 50000

/* Looking into a stream costs about as much as scanning this many events of the log. */
#define EVENTS_PER_STREAM 4

#define READ_AHEAD_EVENTS 64					   /* for each stream */
#define READ_AHEAD_BYTES ((Size) 16 * 1024 * 1024) /* for all streams together */

typedef struct StreamReader
{
	text *stream;
	List *read_ahead;	   /* of Event */
	int64 unread_version;  /* of the first event beyond those, or 0 if there is none */
	int64 unread_position; /* of that event */
	pairingheap_node node;
} StreamReader;

struct KeyCursor
{
	MemoryContext context;
	EventFilter filter;
	Snapshot snapshot;
	HTAB *readers;
	pairingheap *unfinished; /* the readers that have events left, earliest first */
	Size read_ahead_bytes;
	Event *current;
	int64 returned_count;
};

/*
 * Returns how many keys from the head of the list one cursor should serve.  Zero means that the
 * first of them is better served by a scan of the log.
 */
int
key_cursor_capacity(const Projection *projection, List *parked_keys, int64 through)
{
	int64 after = ((ParkedKey *) linitial(parked_keys))->resume_after;
	int room = (int) Max(Min((through - after) / EVENTS_PER_STREAM, MAX_STREAMS), 0);
	bool is_stale;
	Sources *sources;
	int count;

	if (projection_is_by_stream(projection))
		return list_length(parked_keys);

	is_stale = projection_has(projection, FUNCTION_KEY) && projection_is_stale(projection);
	sources = sources_open(projection);
	for (count = 0; count < list_length(parked_keys); count++)
	{
		ParkedKey *parked = list_nth(parked_keys, count);

		/*
		 * If the key function has been replaced, the key's events may now be in other streams than
		 * those on record.  rebuild_key is called to find them; a retry or an erasure is not.
		 */
		if (is_stale && key_is_staged(parked) &&
			erased_key_status(parked->consumer, parked->key) == ERASURE_NONE)
			break;
		room -= list_length(sources_of_key(sources, parked->key, room + 1));
		if (room < 0)
			break;
	}
	sources_close(sources);

	/* A scan serves all of the keys at once, which beats many small cursors. */
	return room < 0 && through - after <= (int64) MAX_STREAMS * EVENTS_PER_STREAM ? 0 : count;
}

static int64
next_position(const pairingheap_node *node)
{
	const StreamReader *reader = pairingheap_const_container(StreamReader, node, node);

	return reader->read_ahead != NIL ? ((Event *) linitial(reader->read_ahead))->position
									 : reader->unread_position;
}

static int
earliest_first(const pairingheap_node *a, const pairingheap_node *b, void *arg)
{
	return (next_position(a) < next_position(b)) - (next_position(a) > next_position(b));
}

/* Reads at least min_count events if the stream has them, and more while there is room. */
static void
read_ahead(KeyCursor *cursor, StreamReader *reader, int min_count)
{
	EventFilter filter = cursor->filter;
	EventCursor *events;
	const Event *event;

	Assert(reader->read_ahead == NIL);
	filter.stream = reader->stream;
	filter.from_version = reader->unread_version;
	filter.scan_limit = PG_INT64_MAX;
	events = cursor_open(&filter, cursor->snapshot);
	for (int count = 0; (event = cursor_next(events)) != NULL; count++)
	{
		Event *copy;

		if (count >= min_count &&
			(count >= READ_AHEAD_EVENTS || cursor->read_ahead_bytes >= READ_AHEAD_BYTES))
			break;
		copy = event_flat_copy(event);
		cursor->read_ahead_bytes += GetMemoryChunkSpace(copy);
		reader->read_ahead = lappend(reader->read_ahead, copy);
	}
	reader->unread_version = event != NULL ? event->version : 0;
	reader->unread_position = event != NULL ? event->position : 0;
	cursor_close(events);
	watchdog_note_progress();
}

static void
queue_if_unfinished(KeyCursor *cursor, StreamReader *reader)
{
	if (reader->read_ahead != NIL || reader->unread_version != 0)
		pairingheap_add(cursor->unfinished, &reader->node);
}

/* From now on the cursor returns that stream's events too. */
void
key_cursor_add_stream(KeyCursor *cursor, const text *stream)
{
	MemoryContext caller = MemoryContextSwitchTo(cursor->context);
	bool found;
	StreamReader *reader = hash_search(cursor->readers, &stream, HASH_ENTER, &found);

	if (!found)
	{
		*reader = (StreamReader){text_copy(stream)};
		read_ahead(cursor, reader, 0);
		queue_if_unfinished(cursor, reader);
	}
	MemoryContextSwitchTo(caller);
}

static void
add_streams(KeyCursor *cursor, List *streams)
{
	ListCell *cell;

	foreach(cell, streams)
		key_cursor_add_stream(cursor, lfirst(cell));
}

KeyCursor *
key_cursor_open(const Projection *projection, List *keys, const EventFilter *filter,
				Snapshot snapshot)
{
	KeyCursor *cursor = palloc(sizeof(KeyCursor));
	Sources *sources;
	Follows follows;
	ListCell *cell;

	*cursor = (KeyCursor){
		.context = CurrentMemoryContext,
		.filter = *filter,
		.snapshot = snapshot,
		.readers = text_table_create("stream readers", sizeof(StreamReader)),
		.unfinished = pairingheap_allocate(earliest_first, NULL),
	};
	if (projection_is_by_stream(projection))
	{
		add_streams(cursor, keys);
		return cursor;
	}

	sources = sources_open(projection);
	follows_open(&follows, projection->consumer->id);
	foreach(cell, keys)
	{
		add_streams(cursor, sources_of_key(sources, lfirst(cell), INT_MAX));
		add_streams(cursor, follows_of_key(&follows, lfirst(cell)));
	}
	follows_close(&follows);
	sources_close(sources);
	return cursor;
}

/* The event holds until the next call.  NULL at the end, or at the filter's scan limit. */
const Event *
key_cursor_next(KeyCursor *cursor)
{
	MemoryContext caller;
	StreamReader *reader;

	if (key_cursor_is_exhausted(cursor) || cursor->returned_count++ >= cursor->filter.scan_limit)
		return NULL;
	if (cursor->current != NULL)
	{
		cursor->read_ahead_bytes -= GetMemoryChunkSpace(cursor->current);
		pfree(cursor->current);
	}

	caller = MemoryContextSwitchTo(cursor->context);
	reader =
		pairingheap_container(StreamReader, node, pairingheap_remove_first(cursor->unfinished));
	if (reader->read_ahead == NIL)
		read_ahead(cursor, reader, 1);

	/* The snapshot has shown this event before, so it is still there. */
	cursor->current = linitial(reader->read_ahead);
	reader->read_ahead = list_delete_first(reader->read_ahead);
	queue_if_unfinished(cursor, reader);
	MemoryContextSwitchTo(caller);

	/* A stream that is added later must not bring events from before this one. */
	Assert(cursor->current->position > cursor->filter.after);
	cursor->filter.after = cursor->current->position;
	return cursor->current;
}

bool
key_cursor_is_exhausted(const KeyCursor *cursor)
{
	return pairingheap_is_empty(cursor->unfinished);
}
