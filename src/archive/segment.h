/*
 * segment.h
 *		The format of a segment: some events in order of position, stored by column.
 */
#ifndef ARCHIVE_SEGMENT_H
#define ARCHIVE_SEGMENT_H

#include "core/packing.h"
#include "log/event.h"

#define SEGMENT_FORMAT 1
#define SEGMENT_MAX_EVENTS MAX_PACKED_VALUES
#define SEGMENT_CHECKSUM_BYTES 4

typedef enum NumberColumn
{
	NUMBER_STREAM_ENTRY,
	NUMBER_TYPE_ENTRY,
	NUMBER_SCHEMA_VERSION,
	NUMBER_FLAGS,
	NUMBER_ID_RANDOM,
	NUMBER_COLUMN_COUNT
} NumberColumn;

/* The first two are dictionaries.  The others have a value, or NULL, for each event. */
typedef enum BytesColumn
{
	BYTES_STREAM,
	BYTES_TYPE,
	BYTES_ID,
	BYTES_DATA,
	BYTES_METADATA,
	BYTES_TAGS,
	BYTES_COLUMN_COUNT
} BytesColumn;

/* Apart from the rest, since a look-up opens several segments for each that it expands. */
typedef struct SegmentColumns
{
	int64 times[SEGMENT_MAX_EVENTS];
	int64 versions[SEGMENT_MAX_EVENTS];
	int64 stream_keys[SEGMENT_MAX_EVENTS]; /* by dictionary entry */
	int64 numbers[NUMBER_COLUMN_COUNT][SEGMENT_MAX_EVENTS];
	int64 lengths[BYTES_COLUMN_COUNT][SEGMENT_MAX_EVENTS]; /* -1 for NULL */
	uint32 offsets[BYTES_COLUMN_COUNT][SEGMENT_MAX_EVENTS];
} SegmentColumns;

typedef struct Segment
{
	/* Known once it is open. */
	int64 format;
	int64 representation;
	int count;
	int64 positions[SEGMENT_MAX_EVENTS];
	Unpacker rest;

	/* Known once it is expanded. */
	SegmentColumns *columns;
	char *plain;
	char *scratch;
} Segment;

/* Each returns NULL, or else what is wrong.  The events' values must not be toasted. */
extern const char *segment_encode(StringInfo body, Event *const *events, int count,
								  int representation);
extern const char *segment_open(Segment *segment, const char *body, Size size);
extern const char *segment_expand(Segment *segment);

/* The event holds until the next call. */
extern void segment_event(Segment *segment, int index, Event *event);
extern void segment_set_checksum(char *body, Size size);

#endif
