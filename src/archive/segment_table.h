/*
 * segment_table.h
 *		Finding, reading and storing the rows that hold segments.
 */
#ifndef ARCHIVE_SEGMENT_TABLE_H
#define ARCHIVE_SEGMENT_TABLE_H

#include "archive/segment.h"

extern TableSpec archived_segments;

/* Holds one segment of a lane at a time, and does no more work on it than it has to. */
typedef struct SegmentReader
{
	Table *table;
	int lane;
	Snapshot snapshot;
	MemoryContext memory;

	/* The row that was last found; the positions are 0 if none was. */
	ItemPointerData row;
	int64 first_position;
	int64 last_position;
	int event_count;
	int plain_bytes;
	struct varlena *body;

	bool is_open;
	bool is_expanded;
	Segment *segment;
	Event event;
	MemoryContext recoded; /* holds the event, if the segment is in another encoding */
} SegmentReader;

extern void reader_start(SegmentReader *reader, Table *table, int lane, Snapshot snapshot);

/* Finds the segment whose range has the position, or else the nearest in that direction. */
extern bool reader_seek(SegmentReader *reader, int64 position, ScanDirection direction);

extern void reader_take_body(SegmentReader *reader, bytea *body);
extern ErrorData *reader_problem(SegmentReader *reader);

/* The index of the first event at or beyond the position, or the count of events. */
extern int reader_locate(SegmentReader *reader, int64 position);

/* Events hold until the reader is next used. */
extern const Event *reader_event(SegmentReader *reader, int index);
extern const Event *reader_event_at(SegmentReader *reader, int64 position);

extern Size event_plain_bytes(const Event *event);

extern bytea *segment_body(Event *const *events, int count);
extern void segment_store(Table *table, int lane, Event *const *events, int count,
						  const bytea *body);

#endif
