/*
 * lane.c
 *		Merging events into the segments of one lane.
 *
 * A lane's segments never overlap, so that one index probe finds any position.  An event that falls
 * within a segment therefore rewrites it.  As with the pages of a B-tree, one that overflows is
 * split in halves, so that archiving a few events at a time leaves no trail of tiny segments.
 */
#include "postgres.h"

#include "utils/snapmgr.h"

#include "archive/lane.h"
#include "archive/segment_table.h"

/* More would compress a little better, and make reading a single event slower in proportion. */
#define SEGMENT_TARGET_BYTES ((Size) 32 * 1024)

/*
 * The live table compresses events of this size by itself.  The archive gains on that only by what
 * they have in common, which takes many of them in one segment.
 */
#define LARGE_EVENT_BYTES 2048
#define LARGE_EVENTS_PER_SEGMENT 128
#define LARGE_SEGMENT_BYTES ((Size) 1024 * 1024)

/* Two such rows fill a page.  Others waste up to half of it, but a few events compress badly. */
#define BODY_MAX_BYTES 4000
#define BODY_TARGET_BYTES 3900
#define FEW_EVENTS 16

struct LaneWriter
{
	SegmentReader old;
	int old_next; /* the events of a removed segment that are still to be taken over */
	int old_count;
	int64 free_through; /* up to here, no other segment is in the way */

	Event *pending[2 * SEGMENT_MAX_EVENTS];
	int pending_count;
	Size pending_bytes;
	int likely_count; /* how many events will fit a body, to judge by the last one */
};

LaneWriter *
lane_writer_start(Table *segments, int lane)
{
	LaneWriter *writer = palloc0(sizeof(LaneWriter));

	reader_start(&writer->old, segments, lane, SnapshotSelf);
	writer->likely_count = SEGMENT_MAX_EVENTS;
	return writer;
}

/* For a segment of events like these. */
static Size
target_bytes(Size bytes, int count)
{
	Size average = bytes / Max(count, 1);

	return average < LARGE_EVENT_BYTES
			   ? SEGMENT_TARGET_BYTES
			   : Min(average * LARGE_EVENTS_PER_SEGMENT, LARGE_SEGMENT_BYTES);
}

static bool
has_large_events(Size bytes, int count)
{
	return target_bytes(bytes, count) > SEGMENT_TARGET_BYTES;
}

static bool
is_small(const SegmentReader *segment)
{
	return segment->event_count < SEGMENT_MAX_EVENTS / 2 &&
		   (Size) segment->plain_bytes <
			   target_bytes(segment->plain_bytes, segment->event_count) / 2;
}

static int
choose_count(const LaneWriter *writer, int most, bool no_more_follow)
{
	Size target = target_bytes(writer->pending_bytes, writer->pending_count);
	Size bytes = event_plain_bytes(writer->pending[0]);
	int count = 1;

	most = Min(most, writer->pending_count);
	while (count < most && (bytes += event_plain_bytes(writer->pending[count])) <= target)
		count++;
	if (no_more_follow && count < writer->pending_count)
		count = Min(count, (writer->pending_count + 1) / 2);
	return count;
}

/* Stores the first pending event, and as many more as fit. */
static void
store_some(LaneWriter *writer, bool no_more_follow)
{
	Event **pending = writer->pending;
	bool are_large = has_large_events(writer->pending_bytes, writer->pending_count);
	bytea *body;
	int count;

	for (;;)
	{
		int fitting;

		count = choose_count(writer, are_large ? SEGMENT_MAX_EVENTS : writer->likely_count,
							 no_more_follow);
		body = segment_body(pending, count);
		fitting = count * BODY_TARGET_BYTES / (int) VARSIZE(body);
		writer->likely_count = Max(FEW_EVENTS, Min(fitting, SEGMENT_MAX_EVENTS));
		if (are_large || VARSIZE(body) <= BODY_MAX_BYTES || count <= FEW_EVENTS)
			break;
		pfree(body);
	}
	segment_store(writer->old.table, writer->old.lane, pending, count, body);
	pfree(body);

	for (int i = 0; i < count; i++)
	{
		writer->pending_bytes -= event_plain_bytes(pending[i]);
		pfree(pending[i]);
	}
	writer->pending_count -= count;
	memmove(pending, pending + count, writer->pending_count * sizeof(Event *));
}

static void
store_all(LaneWriter *writer)
{
	while (writer->pending_count > 0)
		store_some(writer, true);
}

static void
add_pending(LaneWriter *writer, Event *event)
{
	writer->pending[writer->pending_count++] = event;
	writer->pending_bytes += event_plain_bytes(event);
	while (writer->pending_count == lengthof(writer->pending) ||
		   writer->pending_bytes >= 2 * target_bytes(writer->pending_bytes, writer->pending_count))
		store_some(writer, false);
}

static void
take_over_before(LaneWriter *writer, int64 position)
{
	while (writer->old_next < writer->old_count &&
		   writer->old.segment->positions[writer->old_next] < position)
		add_pending(writer, event_flat_copy(reader_event(&writer->old, writer->old_next++)));
}

/* Removes the segment that the reader has found, keeping its events to be taken over. */
static void
dissolve(LaneWriter *writer)
{
	writer->old_next = reader_locate(&writer->old, 0);
	writer->old_count = writer->old.event_count;
	store_table_delete(writer->old.table, &writer->old.row);
}

static void
make_room(LaneWriter *writer, int64 position)
{
	SegmentReader *old = &writer->old;
	bool found = reader_seek(old, position, BackwardScanDirection);
	bool is_around = found && old->last_position >= position;
	int64 pending_through =
		writer->pending_count > 0 ? writer->pending[writer->pending_count - 1]->position : 0;

	/* What is pending cannot share a segment with this event if another segment lies between. */
	if (found && old->last_position > pending_through)
	{
		store_all(writer);

		/* A damaged neighbour must not keep new events out of the archive. */
		if (is_around || (is_small(old) && reader_problem(old) == NULL))
			dissolve(writer);
		take_over_before(writer, position);
	}

	if (is_around)
		writer->free_through = old->last_position;
	else
		writer->free_through = reader_seek(old, position, ForwardScanDirection)
								   ? old->first_position - 1
								   : MAX_POSITION;
}

void
lane_writer_add(LaneWriter *writer, Event *event)
{
	take_over_before(writer, event->position);
	if (event->position > writer->free_through)
		make_room(writer, event->position);
	add_pending(writer, event);
}

void
lane_writer_finish(LaneWriter *writer)
{
	take_over_before(writer, PG_INT64_MAX);
	store_all(writer);
}

/* Among the segments that end in (after, through], joins neighbours that have a few large events. */
void
lane_join_small_segments(Table *segments, int lane, int64 after, int64 through)
{
	LaneWriter *writer = lane_writer_start(segments, lane);
	SegmentReader *old = &writer->old;

	while (reader_seek(old, after + 1, ForwardScanDirection) && old->last_position <= through)
	{
		after = old->last_position;
		if (has_large_events(old->plain_bytes, old->event_count) && is_small(old))
		{
			dissolve(writer);
			take_over_before(writer, PG_INT64_MAX);
		}
		else
			store_all(writer);
	}
	store_all(writer);
}
