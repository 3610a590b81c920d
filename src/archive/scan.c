/*
 * scan.c
 *		Reading archived events in order.
 *
 * A scan of the feed merges the lanes of its categories.  A scan of a stream follows that stream's
 * runs.  Neither looks for a segment before it needs an event from it.  So a look-up of one position
 * tries the lanes in turn, and stops at the one that has it.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/builtins.h"

#include "archive/directory.h"
#include "archive/runs.h"
#include "archive/scan.h"
#include "archive/segment_table.h"

typedef struct Source
{
	SegmentReader reader;
	int64 first; /* the positions that are wanted of this lane */
	int64 last;
	int64 next; /* its next position; or, if the segment is not open yet, the earliest possible */
	int index;
	bool needs_seek; /* the reader has yet to find the segment for that position */
} Source;

struct ArchiveScan
{
	Table segments;
	ArchiveRange range;
	ScanDirection direction; /* also the step from one position, version or index to the next */
	const NameSet *categories;

	/* For a stream. */
	const Stream *stream;
	Table *runs;
	Run *run;
	int64 version;

	Source *returned; /* has yet to move past the event that it gave */
	int64 last_read;  /* no other lane can have this position */
	int source_count;
	Source *sources[LANE_COUNT];
};

static ArchiveScan *
new_scan(ArchiveRange range, ScanDirection direction)
{
	ArchiveScan *scan = palloc0(sizeof(ArchiveScan));

	store_table_open(&scan->segments, &archived_segments, AccessShareLock);
	scan->range = range;
	scan->direction = direction;
	return scan;
}

static Source *
add_source(ArchiveScan *scan, int lane, Snapshot snapshot)
{
	Source *source = palloc0(sizeof(Source));

	reader_start(&source->reader, &scan->segments, lane, snapshot);
	return scan->sources[scan->source_count++] = source;
}

static inline bool
comes_before(const ArchiveScan *scan, int64 a, int64 b)
{
	return ScanDirectionIsForward(scan->direction) ? a < b : a > b;
}

/* Drops the source if that takes it out of its range. */
static inline void
move_source(ArchiveScan *scan, Source *source, int64 position)
{
	source->next = position;
	if (likely(position >= source->first && position <= source->last))
		return;
	for (int i = 0; i < scan->source_count; i++)
		if (scan->sources[i] == source)
			scan->sources[i] = scan->sources[--scan->source_count];
}

static void
seek_segment(ArchiveScan *scan, Source *source)
{
	SegmentReader *reader = &source->reader;

	source->needs_seek = false;
	if (!reader_seek(reader, source->next, scan->direction))
		move_source(scan, source, 0);
	else
		move_source(scan, source,
					Max(reader->first_position, Min(source->next, reader->last_position)));
}

static void
enter_segment(ArchiveScan *scan, Source *source)
{
	SegmentReader *reader = &source->reader;

	source->index = ScanDirectionIsForward(scan->direction)
						? reader_locate(reader, source->next)
						: reader_locate(reader, source->next + 1) - 1;
	move_source(scan, source, reader->segment->positions[source->index]);
}

static void
skip_source(ArchiveScan *scan, Source *source, int64 position)
{
	const SegmentReader *reader = &source->reader;

	source->needs_seek = position < reader->first_position || position > reader->last_position;
	if (source->needs_seek || !reader->is_open)
		move_source(scan, source, position);
	else
	{
		source->next = position;
		enter_segment(scan, source);
	}
}

static inline void
step_source(ArchiveScan *scan, Source *source)
{
	source->index += scan->direction;
	if (source->index >= 0 && source->index < source->reader.event_count)
		move_source(scan, source, source->reader.segment->positions[source->index]);
	else
		skip_source(scan, source, source->next + scan->direction);
}

/* Widens each lane's range, which starts out as 0 to 0, to hold the events of its categories. */
static void
find_lanes(const NameSet *categories, Snapshot snapshot, int64 *firsts, int64 *lasts)
{
	Table table;

	store_table_open(&table, &archived_categories, AccessShareLock);
	for (int i = 0; i < categories->count; i++)
	{
		const HashedName *name = &categories->names[i];
		ArchivedCategory found =
			category_read(&table, cstring_to_text_with_len(name->bytes, name->length), snapshot);

		if (!ItemPointerIsValid(&found.row))
			continue;
		if (lasts[found.lane] == 0 || found.first_position < firsts[found.lane])
			firsts[found.lane] = found.first_position;
		lasts[found.lane] = Max(lasts[found.lane], found.last_position);
	}
	store_table_close(&table);
}

ArchiveScan *
archive_scan_feed(const NameSet *categories, ArchiveRange range, ScanDirection direction,
				  Snapshot snapshot)
{
	ArchiveSummary summary = summary_read(snapshot);
	int64 firsts[LANE_COUNT] = {};
	int64 lasts[LANE_COUNT] = {};
	ArchiveScan *scan;

	if (summary.last_position <= range.after)
		return NULL;
	if (categories != NULL)
		find_lanes(categories, snapshot, firsts, lasts);
	else
		for (int lane = 0; lane < Min(summary.category_count, LANE_COUNT); lane++)
			lasts[lane] = summary.last_position;

	scan = new_scan(range, direction);
	scan->categories = categories;
	for (int lane = 0; lane < LANE_COUNT; lane++)
	{
		int64 first = Max(firsts[lane], Max(range.after, 0) + 1);
		int64 last = Min(lasts[lane], range.through);

		if (first <= last)
		{
			Source *source = add_source(scan, lane, snapshot);

			source->first = first;
			source->last = last;
			skip_source(scan, source, ScanDirectionIsForward(direction) ? first : last);
		}
	}
	return scan;
}

static const Event *
next_of_feed(ArchiveScan *scan, const Event *rival)
{
	for (;;)
	{
		Source *source;

		CHECK_FOR_INTERRUPTS();
		if (scan->returned != NULL)
			step_source(scan, scan->returned);
		scan->returned = NULL;
		if (scan->source_count == 0)
			return NULL;

		source = scan->sources[0];
		for (int i = 1; i < scan->source_count; i++)
			if (comes_before(scan, scan->sources[i]->next, source->next))
				source = scan->sources[i];
		if (rival != NULL && !comes_before(scan, source->next, rival->position))
			return NULL;

		if (source->reader.is_open && !source->needs_seek)
		{
			const Event *event = reader_event(&source->reader, source->index);

			scan->returned = source;
			scan->last_read = source->next;
			if (set_has_category_of(scan->categories, event->stream))
				return event;
		}
		else if (source->next == scan->last_read)
			skip_source(scan, source, source->next + scan->direction);
		else if (source->needs_seek)
			seek_segment(scan, source);
		else
			enter_segment(scan, source);
	}
}

/* Has a scan of the feed go on from this position, if it is not beyond it already. */
void
archive_scan_skip_to(ArchiveScan *scan, int64 position)
{
	/* Among equals the first is tried first, and what is looked up is often of one category. */
	for (int i = 1; i < scan->source_count; i++)
		if (scan->sources[i] == scan->returned)
		{
			scan->sources[i] = scan->sources[0];
			scan->sources[0] = scan->returned;
		}
	scan->returned = NULL;

	/* A source that is dropped gives its place to the last. */
	for (int i = scan->source_count - 1; i >= 0; i--)
		if (comes_before(scan, scan->sources[i]->next, position))
			skip_source(scan, scan->sources[i], position);
}

ArchiveScan *
archive_scan_stream(Log *log, const Stream *stream, ArchiveRange range, ScanDirection direction,
					Snapshot snapshot)
{
	Run *run = palloc(sizeof(Run));
	ArchiveScan *scan;

	if (!run_read(run, log_runs(log), stream->key, PG_INT64_MAX, snapshot))
		return NULL;
	range.to_version = Min(range.to_version, run->first_version + run->count - 1);
	if (range.from_version < run->first_version)
		range.from_version = Max(range.from_version, stream_first_version(log, stream, snapshot));
	if (range.from_version > range.to_version)
		return NULL;

	scan = new_scan(range, direction);
	scan->stream = stream;
	scan->runs = log_runs(log);
	scan->run = run;
	scan->version = ScanDirectionIsForward(direction) ? range.from_version : range.to_version;
	(void) add_source(scan, lane_of_stream(stream->name, snapshot), snapshot);
	return scan;
}

static void
report_missing(const ArchiveScan *scan, int64 version)
{
	report_damage(psprintf("archive of stream \"%s\"", text_to_cstring(scan->stream->name)),
				  psprintf("Version %lld cannot be found.", (long long) version));
}

static int64
position_of_version(ArchiveScan *scan, int64 version)
{
	Run *run = scan->run;

	if ((version < run->first_version || version >= run->first_version + run->count) &&
		(!run_read(run, scan->runs, scan->stream->key, version,
				   scan->sources[0]->reader.snapshot) ||
		 version >= run->first_version + run->count))
		report_missing(scan, version);
	return run->positions[version - run->first_version];
}

/* A stream's archived events all precede its live ones, so the caller needs no rival. */
static const Event *
next_of_stream(ArchiveScan *scan)
{
	const ArchiveRange *range = &scan->range;

	while (scan->version >= range->from_version && scan->version <= range->to_version)
	{
		int64 version = scan->version;
		int64 position = position_of_version(scan, version);
		const Event *event;

		CHECK_FOR_INTERRUPTS();
		scan->version += scan->direction;
		if (position <= range->after || position > range->through)
			continue;
		event = reader_event_at(&scan->sources[0]->reader, position);
		if (event == NULL || event->stream_key != scan->stream->key || event->version != version)
			report_missing(scan, version);
		return event;
	}
	scan->source_count = 0;
	return NULL;
}

const Event *
archive_scan_next(ArchiveScan *scan, const Event *rival)
{
	return scan->stream != NULL ? next_of_stream(scan) : next_of_feed(scan, rival);
}

bool
archive_scan_is_done(const ArchiveScan *scan)
{
	return scan->source_count == 0;
}

void
archive_scan_close(ArchiveScan *scan)
{
	store_table_close(&scan->segments);
}
