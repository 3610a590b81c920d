/*
 * cursor.c
 *		The one way that events are read.
 *
 * A cursor returns what its snapshot shows.  Whoever needs a complete prefix of the log bounds it,
 * and takes the snapshot, with feed_open.
 *
 * Under one snapshot an event is either live or archived, and the cursor merges the two.  It turns
 * to the archive only when the live rows leave a gap that an archived event could fill.
 */
#include "postgres.h"

#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "archive/scan.h"
#include "index/type_blocks.h"
#include "log/scan.h"
#include "read/cursor.h"
#include "types/present.h"

/* After so many events of other types in a row, the type index is worth a look for each type. */
#define MISSES_PER_TYPE 128

struct EventCursor
{
	EventFilter filter;
	MemoryContext context;
	MemoryContext scan_context; /* the same, until the scan is first started anew */
	Snapshot snapshot;
	Snapshot own_snapshot; /* the same, or NULL if it is the caller's */
	ScanDirection direction;
	Log log;
	Stream stream;
	LogScan *scan; /* NULL if there is nothing to find */

	bool is_live_only;	 /* from here on */
	bool needs_live;	 /* the next live event has yet to be fetched */
	const Event *live;	 /* that event, or NULL after the last */
	ArchiveRange unread; /* what the archive could still hold */
	bool archive_was_tried;
	ArchiveScan *archive; /* NULL until then, and if it has nothing */

	Presenter presenter;
	bool exhausted;
	int64 scanned_count;
	int64 last_scanned;
};

static LogScan *
open_scan(EventCursor *cursor)
{
	const EventFilter *filter = &cursor->filter;
	Log *log = &cursor->log;

	if (filter->stream == NULL)
		return log_scan_feed(&log->events, filter->categories, filter->after, filter->through,
							 cursor->direction, cursor->snapshot);

	cursor->stream = stream_find(log, filter->stream, cursor->snapshot);
	if (!cursor->stream.exists || !set_has_category_of(filter->categories, filter->stream))
		return NULL;
	return log_scan_stream(&log->events, cursor->stream.key, filter->from_version,
						   filter->to_version, cursor->direction, cursor->snapshot);
}

static void
start_scan(EventCursor *cursor)
{
	const EventFilter *filter = &cursor->filter;

	cursor->is_live_only = cursor->archive_was_tried = false;
	cursor->needs_live = true;
	cursor->unread = (ArchiveRange){filter->after, Min(filter->through, MAX_POSITION),
									Max(filter->from_version, 1), filter->to_version};
	cursor->archive = NULL;
	cursor->scan = open_scan(cursor);
	cursor->exhausted = cursor->scan == NULL;
}

static void
end_scan(EventCursor *cursor)
{
	if (cursor->archive != NULL)
		archive_scan_close(cursor->archive);
	if (cursor->scan != NULL)
		log_scan_close(cursor->scan);
}

EventCursor *
cursor_open(const EventFilter *filter, Snapshot snapshot)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "event cursor", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	EventCursor *cursor = palloc0(sizeof(EventCursor));

	cursor->filter = *filter;
	cursor->context = cursor->scan_context = context;
	if (snapshot == LATEST_ROWS)
		snapshot = cursor->own_snapshot = RegisterSnapshot(GetLatestSnapshot());
	cursor->snapshot = snapshot;
	cursor->direction = filter->backward ? BackwardScanDirection : ForwardScanDirection;
	cursor->last_scanned = filter->after;
	log_open(&cursor->log, AccessShareLock);
	presenter_start(&cursor->presenter, !filter->raw && !filter->as_stored, snapshot);
	start_scan(cursor);
	MemoryContextSwitchTo(caller);
	return cursor;
}

/* Can no archived event come before the next live one?  If so, counts that one as read. */
static bool
live_comes_next(EventCursor *cursor)
{
	ArchiveRange *unread = &cursor->unread;
	const Event *live = cursor->live;

	if (live == NULL)
		return unread->after >= unread->through || unread->from_version > unread->to_version;

	/* A stream's archived events are its first. */
	if (cursor->filter.stream != NULL)
	{
		unread->to_version = live->version - 1;
		cursor->is_live_only =
			!cursor->filter.backward && unread->from_version > unread->to_version;
		return cursor->filter.backward || cursor->is_live_only;
	}

	if (live->position != (cursor->filter.backward ? unread->through : unread->after + 1))
		return false;
	if (cursor->filter.backward)
		unread->through--;
	else
		unread->after++;
	return true;
}

static void
try_archive(EventCursor *cursor)
{
	cursor->archive_was_tried = true;
	cursor->archive = cursor->filter.stream != NULL
						  ? archive_scan_stream(&cursor->log, &cursor->stream, cursor->unread,
												cursor->direction, cursor->snapshot)
						  : archive_scan_feed(cursor->filter.categories, cursor->unread,
											  cursor->direction, cursor->snapshot);
}

static const Event *
next_merged(EventCursor *cursor)
{
	const Event *archived = NULL;

	if (cursor->needs_live)
		cursor->live = log_scan_next(cursor->scan);
	if (!cursor->archive_was_tried)
	{
		if (live_comes_next(cursor))
			return cursor->live;
		try_archive(cursor);
	}

	if (cursor->archive != NULL)
		archived = archive_scan_next(cursor->archive, cursor->live);
	cursor->needs_live = archived == NULL;
	if (archived != NULL)
		return archived;
	cursor->is_live_only = cursor->archive == NULL || archive_scan_is_done(cursor->archive);
	return cursor->live;
}

/* Positions rise with versions, so a scan of a stream can stop at a position too. */
static inline bool
is_past_the_end(const EventFilter *filter, const Event *event)
{
	return filter->backward ? event->position <= filter->after : event->position > filter->through;
}

static inline bool
is_in_range(const EventFilter *filter, const Event *event)
{
	return event->position > filter->after && event->position <= filter->through &&
		   event->version >= filter->from_version && event->version <= filter->to_version;
}

/* Passes over the events that the type index shows to be of no wanted type. */
static void
skip_other_types(EventCursor *cursor)
{
	EventFilter *filter = &cursor->filter;
	int64 next =
		type_index_next(filter->types, cursor->last_scanned, cursor->direction, cursor->snapshot);

	if ((next - cursor->last_scanned) * cursor->direction <= MISSES_PER_TYPE)
		return;
	if (filter->backward)
		filter->through = next;
	else
		filter->after = next - 1;

	end_scan(cursor);
	if (cursor->scan_context == cursor->context)
		cursor->scan_context =
			AllocSetContextCreate(cursor->context, "scan", ALLOCSET_DEFAULT_SIZES);
	MemoryContextReset(cursor->scan_context);
	MemoryContextSwitchTo(cursor->scan_context);
	start_scan(cursor);
}

static const Event *
next_match(EventCursor *cursor)
{
	const EventFilter *filter = &cursor->filter;
	int64 misses = 0;

	while (!cursor->exhausted && cursor->scanned_count < filter->scan_limit)
	{
		const Event *event =
			cursor->is_live_only ? log_scan_next(cursor->scan) : next_merged(cursor);

		if (event == NULL || is_past_the_end(filter, event))
			cursor->exhausted = true;
		else if (is_in_range(filter, event))
		{
			/* Merging the archive with the live rows, and skipping ahead, keep the feed's order. */
			Assert(filter->stream != NULL || cursor->scanned_count == 0 ||
				   (event->position - cursor->last_scanned) * cursor->direction >= 0);
			cursor->scanned_count++;
			cursor->last_scanned = event->position;
			if (event->recorded_at <= filter->as_of && set_has_name(filter->types, event->type))
				return event;
			if (filter->types != NULL && filter->stream == NULL &&
				++misses >= (int64) MISSES_PER_TYPE * filter->types->count)
			{
				skip_other_types(cursor);
				misses = 0;
			}
		}
	}
	return NULL;
}

/* The event holds until the next call. */
const Event *
cursor_next(EventCursor *cursor)
{
	MemoryContext caller = MemoryContextSwitchTo(cursor->scan_context);
	const Event *event = next_match(cursor);

	MemoryContextSwitchTo(caller);
	return event == NULL || cursor->filter.as_stored ? event : present(&cursor->presenter, event);
}

/* The last event in range that was looked at, wanted or not: where a checkpoint can move to. */
int64
cursor_last_scanned(const EventCursor *cursor)
{
	return cursor->last_scanned;
}

/* Where the event that was just returned is stored, as a hint for fetch.h.  Invalid if archived. */
ItemPointerData
cursor_row(const EventCursor *cursor)
{
	return cursor->needs_live ? *log_scan_row(cursor->scan) : (ItemPointerData){0};
}

int64
cursor_scanned_count(const EventCursor *cursor)
{
	return cursor->scanned_count;
}

/* Once cursor_next has returned NULL: was that the end, rather than the scan limit? */
bool
cursor_is_exhausted(const EventCursor *cursor)
{
	return cursor->exhausted;
}

void
cursor_close(EventCursor *cursor)
{
	end_scan(cursor);
	log_close(&cursor->log);
	UnregisterSnapshot(cursor->own_snapshot);
	MemoryContextDelete(cursor->context);
}

/* The first event that a cursor would return, without its data, metadata and tags; or NULL. */
Event *
first_event(EventFilter filter, Snapshot snapshot)
{
	EventCursor *cursor;
	const Event *event;
	Event *first = NULL;

	filter.as_stored = true;
	cursor = cursor_open(&filter, snapshot);
	if ((event = cursor_next(cursor)) != NULL)
	{
		Event heading = *event;

		heading.data = heading.metadata = heading.tags = NULL;
		first = event_flat_copy(&heading);
	}
	cursor_close(cursor);
	return first;
}

Event *
event_at(int64 position, Snapshot snapshot)
{
	EventFilter filter = ALL_EVENTS;

	filter.after = position - 1;
	filter.through = position;
	return first_event(filter, snapshot);
}

int64
last_position(const NameSet *categories, int64 through, Snapshot snapshot)
{
	EventFilter filter = ALL_EVENTS;
	Event *last;

	filter.categories = categories;
	filter.through = through;
	filter.backward = true;
	last = first_event(filter, snapshot);
	return last != NULL ? last->position : 0;
}

/* For whoever is deleting the stream: all its events as they are stored, whatever the snapshot. */
EventCursor *
cursor_open_stored_stream(text *stream)
{
	EventFilter filter = ALL_EVENTS;

	filter.stream = stream;
	filter.as_stored = true;
	return cursor_open(&filter, SnapshotSelf);
}

/* Every event in a range of positions, as it is stored. */
EventCursor *
cursor_open_stored_range(int64 after, int64 through, Snapshot snapshot)
{
	EventFilter filter = ALL_EVENTS;

	filter.after = after;
	filter.through = through;
	filter.as_stored = true;
	return cursor_open(&filter, snapshot);
}
