/*
 * lane.h
 *		Merging events into the segments of one lane.
 */
#ifndef ARCHIVE_LANE_H
#define ARCHIVE_LANE_H

#include "log/event.h"

typedef struct LaneWriter LaneWriter;

extern LaneWriter *lane_writer_start(Table *segments, int lane);

/* Takes over a copy made by event_flat_copy.  Positions must rise. */
extern void lane_writer_add(LaneWriter *writer, Event *event);
extern void lane_writer_finish(LaneWriter *writer);

extern void lane_join_small_segments(Table *segments, int lane, int64 after, int64 through);

#endif
