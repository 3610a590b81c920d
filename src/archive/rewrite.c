/*
 * rewrite.c
 *		Taking events out of the archive, and changing one that is in it.
 *
 * Events to remove come stream by stream.  They are sorted by place, so that each segment is rewritten
 * once however many streams lose events from it.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/snapmgr.h"

#include "archive/directory.h"
#include "archive/lookups.h"
#include "archive/rewrite.h"
#include "archive/segment_table.h"

/* A place is a lane above a position. */
#define PLACE(lane, position) ((int64) (lane) * (MAX_POSITION + 1) + (position))
#define LANE_OF_PLACE(place) ((int) ((place) / (MAX_POSITION + 1)))
#define POSITION_OF_PLACE(place) ((place) & MAX_POSITION)

struct ArchiveRemoval
{
	ArchiveSummary summary;
	LookupChange *lookups;
	int64 stream_key; /* of the last archived event, whose lane is known */
	int lane;
	int64 *places;
	int64 count;
	int64 room;
};

ArchiveRemoval *
archive_removal_start(void)
{
	ArchiveRemoval *removal = palloc(sizeof(ArchiveRemoval));

	*removal = (ArchiveRemoval){summary_for_change(), lookup_change_start(REMOVE_ENTRIES),
								.room = SEGMENT_MAX_EVENTS};
	removal->places = palloc(removal->room * sizeof(int64));
	return removal;
}

void
archive_removal_add(ArchiveRemoval *removal, const Event *event, bool is_archived)
{
	/* Seals and checkpoints may stand at an event that is gone, and are checked against this. */
	removal->summary.last_position = Max(removal->summary.last_position, event->position);
	if (!is_archived)
		return;

	if (event->stream_key != removal->stream_key)
		removal->lane = lane_of_stream(event->stream, SnapshotSelf);
	removal->stream_key = event->stream_key;
	if (removal->count == removal->room)
		removal->places = repalloc_huge(removal->places, (removal->room *= 2) * sizeof(int64));
	removal->places[removal->count++] = PLACE(removal->lane, event->position);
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
remove_from_segment(SegmentReader *reader, const int64 *place, const int64 *end)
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
			place++;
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

/* It rewrites the summary even if no event was archived. */
void
archive_removal_finish(ArchiveRemoval *removal)
{
	const int64 *end = removal->places + removal->count;
	SegmentReader reader;
	Table segments;

	qsort_interruptible(removal->places, removal->count, sizeof(int64), compare_places, NULL);
	store_table_open(&segments, &archived_segments, RowExclusiveLock);
	reader_start(&reader, &segments, 0, SnapshotSelf);
	for (const int64 *place = removal->places; place < end;)
	{
		CHECK_FOR_INTERRUPTS();
		place = remove_from_segment(&reader, place, end);
	}
	store_table_close(&segments);
	lookup_change_finish(removal->lookups);
	removal->summary.event_count -= removal->count;
	summary_write(&removal->summary);
}

void
archived_event_rewrite(const Event *event)
{
	ArchiveSummary summary = summary_for_change();
	Event *events[SEGMENT_MAX_EVENTS];
	SegmentReader reader;
	Table segments;

	store_table_open(&segments, &archived_segments, RowExclusiveLock);
	reader_start(&reader, &segments, lane_of_stream(event->stream, SnapshotSelf), SnapshotSelf);
	seek_segment(&reader, event->position);
	for (int i = reader_locate(&reader, 0); i < reader.event_count; i++)
		events[i] = event_flat_copy(
			reader.segment->positions[i] == event->position ? event : reader_event(&reader, i));
	replace_segment(&reader, events, reader.event_count);
	store_table_close(&segments);
	summary_write(&summary);
	CommandCounterIncrement();
}
