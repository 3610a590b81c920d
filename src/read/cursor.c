/*
 * cursor.c
 *		The one way that events are read.
 *
 * A cursor returns what its snapshot shows.  Whoever needs a complete prefix of the log bounds it,
 * and takes the snapshot, with feed_open.
 *
 * Under one snapshot an event is either live or archived, and the cursor merges the two.  It turns
 * to the archive only when the live rows leave a gap that an archived event could fill.
 *
 * A cursor of the whole log can be narrowed to candidates, and then skips from each to the next.
 */
#include "postgres.h"

#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "archive/directory.h"
#include "archive/scan.h"
#include "index/find.h"
#include "log/scan.h"
#include "read/cursor.h"
#include "types/present.h"

/* After so many events of other types in a row, the list of types is worth a look for each. */
#define MISSES_PER_TYPE 128

/* The same for events of other tenants, of which there are usually many more. */
#define MISSES_PER_TENANT 16

/* Reading so many rows costs about as much as starting a scan anew. */
#define NEAR_POSITIONS 32

/* How far ahead the first fence stands.  Each one that is reached doubles that. */
#define FIRST_FENCE_DISTANCE 256

struct EventCursor
{
	EventFilter filter;
	MemoryContext context;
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

	Finder *finder;			/* NULL until it is needed */
	Candidates *candidates; /* NULL if every position is one */
	int64 next_rank;		/* the least that an event can have which is yet to be read */
	bool has_type_candidates;
	int64 scope_misses;
	bool follows_only_types; /* and so has to learn the last event that it has skipped */

	/*
	 * Until they are vacuumed, archived rows lie in the way of a scan for the next live one.  So among
	 * candidates that scan ends at a fence, which stands in for the next live event.
	 */
	Event fence; /* its position is 0 if there is none */
	int64 fence_distance;
	int64 archived_through;

	Presenter presenter;
	bool exhausted;
	int64 scanned_count;
	int64 last_scanned;
};

void
filter_set_scope(EventFilter *filter, const Scope *scope)
{
	filter->scope = scope;
	if (scope != NULL && filter->categories == NULL && filter->stream == NULL)
		filter->categories = set_of_list(scope_categories(scope));
}

static LogScan *
open_scan(EventCursor *cursor)
{
	const EventFilter *filter = &cursor->filter;
	Log *log = &cursor->log;

	if (filter->stream == NULL)
		return log_scan_feed(&log->events, filter->categories, filter->after, filter->through,
							 cursor->direction, cursor->snapshot);

	if (!scope_has(filter->scope, filter->stream))
		return NULL;
	cursor->stream = stream_find(log, filter->stream, cursor->snapshot);
	if (!cursor->stream.exists || !set_has_category_of(filter->categories, filter->stream))
		return NULL;
	return log_scan_stream(&log->events, cursor->stream.key, filter->from_version,
						   filter->to_version, cursor->direction, cursor->snapshot);
}

EventCursor *
cursor_open(const EventFilter *filter, Snapshot snapshot)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "event cursor", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	EventCursor *cursor = palloc0(sizeof(EventCursor));

	cursor->filter = *filter;
	cursor->context = context;
	if (snapshot == LATEST_ROWS)
		snapshot = cursor->own_snapshot = RegisterSnapshot(GetLatestSnapshot());
	cursor->snapshot = snapshot;
	cursor->direction = filter->backward ? BackwardScanDirection : ForwardScanDirection;
	cursor->last_scanned = filter->after;
	cursor->next_rank = PG_INT64_MIN;
	log_open(&cursor->log, AccessShareLock);
	presenter_start(&cursor->presenter, !filter->raw && !filter->as_stored, snapshot);
	cursor->needs_live = true;
	cursor->unread = (ArchiveRange){filter->after, Min(filter->through, MAX_POSITION),
									Max(filter->from_version, 1), filter->to_version};
	cursor->scan = open_scan(cursor);
	cursor->exhausted = cursor->scan == NULL;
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

static inline const Event *
next_live(EventCursor *cursor)
{
	const Event *event = log_scan_next(cursor->scan);

	return event == NULL && cursor->fence.position != 0 ? &cursor->fence : event;
}

static const Event *
next_merged(EventCursor *cursor)
{
	const Event *archived = NULL;

	if (cursor->needs_live)
		cursor->live = next_live(cursor);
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

/* For making candidates.  The snapshot must be an MVCC one, and the filter have no stream. */
Finder *
cursor_finder(EventCursor *cursor)
{
	MemoryContext caller = MemoryContextSwitchTo(cursor->context);

	Assert(cursor->filter.stream == NULL);
	if (cursor->finder == NULL)
		cursor->finder = finder_open(cursor->filter.after, cursor->filter.through,
									 cursor->direction, cursor->snapshot);
	MemoryContextSwitchTo(caller);
	return cursor->finder;
}

/* From now on the cursor returns only events that are among these too. */
void
cursor_narrow(EventCursor *cursor, Candidates *candidates)
{
	if (cursor->candidates != NULL)
		candidates = all_of(cursor->finder, list_make2(cursor->candidates, candidates));
	else
	{
		cursor->archived_through = summary_read(cursor->snapshot).last_position;
		cursor->fence_distance = FIRST_FENCE_DISTANCE;
	}
	cursor->candidates = candidates;
}

/* Those that it will run, or NULL. */
const RuleIndex *
cursor_upcasters(const EventCursor *cursor)
{
	return cursor->presenter.chains;
}

static void
restart_live_scan(EventCursor *cursor, int64 position)
{
	int64 after = cursor->unread.after;
	int64 through = cursor->unread.through;
	int64 fence = 0;

	if (cursor->filter.backward)
		fence = Min(position, cursor->archived_through) - cursor->fence_distance;
	else if (position <= cursor->archived_through)
		fence = position + cursor->fence_distance;

	if (fence <= Max(after, 0) || fence > through)
		fence = 0;
	else if (cursor->filter.backward)
		after = fence;
	else
		through = fence - 1;
	log_scan_restart(cursor->scan, after, through);
	cursor->fence.position = fence;
	cursor->needs_live = true;
}

static void
skip_to(EventCursor *cursor, int64 position)
{
	ArchiveRange *unread = &cursor->unread;

	if (cursor->filter.backward)
		unread->through = position;
	else
		unread->after = position - 1;
	if (cursor->archive != NULL)
		archive_scan_skip_to(cursor->archive, position);
	if (cursor->needs_live ||
		(cursor->live != NULL && (position - cursor->live->position) * cursor->direction > 0))
		restart_live_scan(cursor, position);
}

static void
pass_fence(EventCursor *cursor)
{
	cursor->next_rank = cursor->fence.position * cursor->direction;
	cursor->fence_distance *= 2;
	skip_to(cursor, cursor->fence.position);
}

/* Returns false if there is no candidate left. */
static bool
approach_candidate(EventCursor *cursor)
{
	int64 from = Max(cursor->next_rank, cursor->finder->first_rank);
	int64 rank = candidates_seek(cursor->candidates, from);
	bool has_started = cursor->next_rank != PG_INT64_MIN;

	if (rank != NO_RANK && (!has_started || rank - from >= NEAR_POSITIONS))
		skip_to(cursor, rank * cursor->direction);
	return rank != NO_RANK;
}

static inline bool
is_candidate(EventCursor *cursor, const Event *event)
{
	int64 rank = event->position * cursor->direction;

	return cursor->candidates == NULL || candidates_seek(cursor->candidates, rank) == rank;
}

static void
narrow_to_types(EventCursor *cursor)
{
	if (cursor->filter.stream == NULL && IsMVCCSnapshot(cursor->snapshot))
	{
		cursor->follows_only_types = cursor->candidates == NULL;
		cursor_narrow(cursor, find_types(cursor_finder(cursor), cursor->filter.types));
	}
	cursor->has_type_candidates = true;
}

static void
narrow_to_tenants(EventCursor *cursor)
{
	const NameSet *tenants = set_of_list(scope_tenants(cursor->filter.scope));

	if (tenants != NULL && IsMVCCSnapshot(cursor->snapshot))
		cursor_narrow(cursor, find_tenants(cursor_finder(cursor), tenants));
}

static inline bool
is_out_of_scope(EventCursor *cursor, const Event *event)
{
	const EventFilter *filter = &cursor->filter;

	if (filter->scope == NULL || filter->stream != NULL || scope_has(filter->scope, event->stream))
		return false;
	if (++cursor->scope_misses == (int64) MISSES_PER_TENANT * filter->scope->count)
		narrow_to_tenants(cursor);
	return true;
}

static void
reach_end(EventCursor *cursor)
{
	const EventFilter *filter = &cursor->filter;

	cursor->exhausted = true;
	if (cursor->follows_only_types && !filter->backward &&
		cursor->last_scanned < finder_list(cursor->finder, LIST_TYPES)->list->position)
	{
		int64 last = last_position(filter->categories, filter->through, cursor->snapshot);

		cursor->last_scanned = Max(cursor->last_scanned, last);
	}
}

static const Event *
next_match(EventCursor *cursor)
{
	const EventFilter *filter = &cursor->filter;
	int64 misses = 0;

	while (!cursor->exhausted && cursor->scanned_count < filter->scan_limit)
	{
		const Event *event = NULL;

		if (cursor->candidates == NULL || approach_candidate(cursor))
			event = cursor->is_live_only ? next_live(cursor) : next_merged(cursor);
		if (unlikely(event == &cursor->fence))
		{
			pass_fence(cursor);
			continue;
		}
		if (event == NULL || is_past_the_end(filter, event))
		{
			reach_end(cursor);
			break;
		}
		cursor->next_rank = event->position * cursor->direction + 1;
		if (is_in_range(filter, event))
		{
			/* Merging the archive with the live rows, and skipping ahead, keep the feed's order. */
			Assert(filter->stream != NULL || cursor->scanned_count == 0 ||
				   (event->position - cursor->last_scanned) * cursor->direction >= 0);
			cursor->scanned_count++;
			cursor->last_scanned = event->position;
			if (is_out_of_scope(cursor, event))
				continue;
			if (!set_has_name(filter->types, event->type))
			{
				if (!cursor->has_type_candidates &&
					++misses >= (int64) MISSES_PER_TYPE * filter->types->count)
					narrow_to_types(cursor);
			}
			else if (event->recorded_at <= filter->as_of && is_candidate(cursor, event))
				return event;
		}
	}
	return NULL;
}

/* The event holds until the next call. */
const Event *
cursor_next(EventCursor *cursor)
{
	MemoryContext caller = MemoryContextSwitchTo(cursor->context);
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
	return cursor->needs_live ? *log_scan_row(cursor->scan) : (ItemPointerData){};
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
	if (cursor->finder != NULL)
		finder_close(cursor->finder);
	if (cursor->archive != NULL)
		archive_scan_close(cursor->archive);
	if (cursor->scan != NULL)
		log_scan_close(cursor->scan);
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

static int64
last_position_of(EventFilter filter, int64 through, Snapshot snapshot)
{
	Event *last;

	filter.through = through;
	filter.backward = true;
	last = first_event(filter, snapshot);
	return last != NULL ? last->position : 0;
}

int64
last_position(const NameSet *categories, int64 through, Snapshot snapshot)
{
	EventFilter filter = ALL_EVENTS;

	filter.categories = categories;
	return last_position_of(filter, through, snapshot);
}

int64
last_position_in_scope(const Scope *scope, int64 through, Snapshot snapshot)
{
	EventFilter filter = ALL_EVENTS;

	filter_set_scope(&filter, scope);
	return last_position_of(filter, through, snapshot);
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
