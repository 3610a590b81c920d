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

static int
choose_count(const LaneWriter *writer, bool no_more_follow)
{
	int most = Min(writer->likely_count, writer->pending_count);
	Size bytes = event_plain_bytes(writer->pending[0]);
	int count = 1;

	while (count < most &&
		   (bytes += event_plain_bytes(writer->pending[count])) <= SEGMENT_TARGET_BYTES)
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
	bytea *body;
	int count;

	for (;;)
	{
		int fitting;

		count = choose_count(writer, no_more_follow);
		body = segment_body(pending, count);
		fitting = count * BODY_TARGET_BYTES / (int) VARSIZE(body);
		writer->likely_count = Max(FEW_EVENTS, Min(fitting, SEGMENT_MAX_EVENTS));
		if (VARSIZE(body) <= BODY_MAX_BYTES || count <= FEW_EVENTS)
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
		   writer->pending_bytes >= 2 * SEGMENT_TARGET_BYTES)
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
		bool is_small = old->event_count < SEGMENT_MAX_EVENTS / 2 &&
						(Size) old->plain_bytes < SEGMENT_TARGET_BYTES / 2;

		store_all(writer);

		/* A damaged neighbour must not keep new events out of the archive. */
		if (is_around || (is_small && reader_problem(old) == NULL))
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
