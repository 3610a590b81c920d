/*
 * rewrite.c
 *		Taking events out of the archive, and redacting those that are in it.
 *
 * Events come stream by stream.  They are sorted by place, so that each segment is rewritten once
 * however many of its events go or change.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/snapmgr.h"

#include "archive/directory.h"
#include "archive/lookups.h"
#include "archive/rewrite.h"
#include "archive/segment_table.h"
#include "log/redaction.h"

/* A place is a lane above a position. */
#define PLACE(lane, position) ((int64) (lane) * (MAX_POSITION + 1) + (position))
#define LANE_OF_PLACE(place) ((int) ((place) / (MAX_POSITION + 1)))
#define POSITION_OF_PLACE(place) ((place) & MAX_POSITION)

struct ArchivedPlaces
{
	int64 stream_key; /* of the last event, whose lane is known */
	int lane;
	int64 *places;
	int64 count;
	int64 room;
};

struct ArchiveRemoval
{
	ArchiveSummary summary;
	LookupChange *lookups;
	ArchivedPlaces *places;
};

/* Returns what is to stand in the event's place.  Without one, the event goes. */
typedef const Event *(*Rewriter)(const Event *event);

ArchivedPlaces *
archived_places_start(void)
{
	ArchivedPlaces *set = palloc(sizeof(ArchivedPlaces));

	*set = (ArchivedPlaces){.room = SEGMENT_MAX_EVENTS};
	set->places = palloc(set->room * sizeof(int64));
	return set;
}

void
archived_places_add(ArchivedPlaces *set, const Event *event)
{
	if (event->stream_key != set->stream_key)
		set->lane = lane_of_stream(event->stream, SnapshotSelf);
	set->stream_key = event->stream_key;
	if (set->count == set->room)
		set->places = repalloc_huge(set->places, (set->room *= 2) * sizeof(int64));
	set->places[set->count++] = PLACE(set->lane, event->position);
}

ArchiveRemoval *
archive_removal_start(void)
{
	ArchiveRemoval *removal = palloc(sizeof(ArchiveRemoval));

	*removal = (ArchiveRemoval){summary_for_change(), lookup_change_start(REMOVE_ENTRIES),
								archived_places_start()};
	return removal;
}

void
archive_removal_add(ArchiveRemoval *removal, const Event *event, bool is_archived)
{
	/* Seals and checkpoints may stand at an event that is gone, and are checked against this. */
	removal->summary.last_position = Max(removal->summary.last_position, event->position);
	if (!is_archived)
		return;
	archived_places_add(removal->places, event);
	lookup_change_add(removal->lookups, event);
}

static void
seek_segment(SegmentReader *reader, int64 position)
{
	if (!reader_seek(reader, position, ForwardScanDirection) || reader->first_position > position)
		report_damage(psprintf("archive of lane %d", reader->lane),
					  psprintf("Position %lld cannot be found.", (long long) position));
}

static void
replace_segment(SegmentReader *reader, Event **events, int count)
{
	store_table_delete(reader->table, &reader->row);
	if (count > 0)
		segment_store(reader->table, reader->lane, events, count, segment_body(events, count));
}

/* Rewrites the segment that has the first of the places.  Returns the first place beyond it. */
static const int64 *
rewrite_segment(SegmentReader *reader, const int64 *place, const int64 *end, Rewriter rewrite)
{
	Event *kept[SEGMENT_MAX_EVENTS];
	const int64 *first = place;
	MemoryContext caller;
	int kept_count = 0;

	reader->lane = LANE_OF_PLACE(*place);
	seek_segment(reader, POSITION_OF_PLACE(*place));
	caller = MemoryContextSwitchTo(reader->memory);
	for (int i = reader_locate(reader, 0); i < reader->event_count; i++)
		if (place < end && *place == PLACE(reader->lane, reader->segment->positions[i]))
		{
			place++;
			if (rewrite != NULL)
				kept[kept_count++] = event_flat_copy(rewrite(reader_event(reader, i)));
		}
		else
			kept[kept_count++] = event_flat_copy(reader_event(reader, i));
	if (place == first)
		elog(ERROR, "archive segment lacks an event that was read from it");
	replace_segment(reader, kept, kept_count);
	MemoryContextSwitchTo(caller);
	return place;
}

static int
compare_places(const void *a, const void *b, void *arg)
{
	return (*(const int64 *) a > *(const int64 *) b) - (*(const int64 *) a < *(const int64 *) b);
}

static void
rewrite_segments(ArchivedPlaces *set, Rewriter rewrite)
{
	const int64 *end = set->places + set->count;
	SegmentReader reader;
	Table segments;

	qsort_interruptible(set->places, set->count, sizeof(int64), compare_places, NULL);
	store_table_open(&segments, &archived_segments, RowExclusiveLock);
	reader_start(&reader, &segments, 0, SnapshotSelf);
	for (const int64 *place = set->places; place < end;)
	{
		CHECK_FOR_INTERRUPTS();
		place = rewrite_segment(&reader, place, end, rewrite);
	}
	store_table_close(&segments);
}

/* It rewrites the summary even if no event was archived. */
void
archive_removal_finish(ArchiveRemoval *removal)
{
	rewrite_segments(removal->places, NULL);
	lookup_change_finish(removal->lookups);
	removal->summary.event_count -= removal->places->count;
	summary_write(&removal->summary);
}

static const Event *
as_redacted(const Event *event)
{
	return event_with_nulls(event, redacted_paths(event->position, LATEST_ROWS));
}

void
archived_places_redact(ArchivedPlaces *set)
{
	ArchiveSummary summary;

	if (set->count == 0)
		return;
	summary = summary_for_change();
	rewrite_segments(set, as_redacted);
	summary_write(&summary);
}
