/*
 * segment.c
 *		The format of a segment: some events in order of position, stored by column.
 *
 * README.md describes it.  Numbers are packed and stay outside the one zstd frame, so that a
 * reader can tell whether a position is here without decompressing anything.
 *
 * Nothing here raises an error, which lets test/fuzz run it outside the server.
 */
#include "postgres.h"

#include <zstd.h>

#include "port/pg_crc32c.h"

#include "archive/segment.h"
#include "core/text.h"
#include "log/id.h"

#define COMPRESSION_LEVEL 7

/* Well above the largest event, and below what palloc allows. */
#define MAX_PLAIN_BYTES (256 * 1024 * 1024)

/* A segment in the making. */
typedef struct Draft
{
	int64 numbers[NUMBER_COLUMN_COUNT][SEGMENT_MAX_EVENTS];
	int64 positions[SEGMENT_MAX_EVENTS];
	int64 times[SEGMENT_MAX_EVENTS];
	int64 stream_keys[SEGMENT_MAX_EVENTS];
	const text *streams[SEGMENT_MAX_EVENTS];
	const text *types[SEGMENT_MAX_EVENTS];
	int64 first_versions[SEGMENT_MAX_EVENTS];
	int64 last_versions[SEGMENT_MAX_EVENTS];
	int counts[BYTES_COLUMN_COUNT];
	int64 lengths[BYTES_COLUMN_COUNT][SEGMENT_MAX_EVENTS];
	const char *values[BYTES_COLUMN_COUNT][SEGMENT_MAX_EVENTS];
} Draft;

static void
compute_checksum(const char *body, Size size, char *checksum)
{
	pg_crc32c crc;

	INIT_CRC32C(crc);
	COMP_CRC32C(crc, body + SEGMENT_CHECKSUM_BYTES, size - SEGMENT_CHECKSUM_BYTES);
	FIN_CRC32C(crc);
	for (int i = 0; i < SEGMENT_CHECKSUM_BYTES; i++)
		checksum[i] = (char) (crc >> 8 * i);
}

void
segment_set_checksum(char *body, Size size)
{
	compute_checksum(body, size, body);
}

static int
add_bytes(Draft *draft, BytesColumn column, const void *bytes, int64 length)
{
	int entry = draft->counts[column]++;

	draft->values[column][entry] = bytes;
	draft->lengths[column][entry] = bytes != NULL ? length : -1;
	return entry;
}

static int
add_value(Draft *draft, BytesColumn column, const struct varlena *value)
{
	return value != NULL ? add_bytes(draft, column, VARDATA_ANY(value), VARSIZE_ANY_EXHDR(value))
						 : add_bytes(draft, column, NULL, 0);
}

/* An entry stands for consecutive versions of a stream, so only the first has to be stored. */
static int
stream_entry(Draft *draft, const Event *event)
{
	int entry = draft->counts[BYTES_STREAM] - 1;

	while (entry >= 0 && draft->stream_keys[entry] != event->stream_key)
		entry--;
	if (entry < 0 || (uint64) draft->last_versions[entry] + 1 != (uint64) event->version ||
		!text_equal(draft->streams[entry], event->stream))
	{
		entry = add_value(draft, BYTES_STREAM, event->stream);
		draft->streams[entry] = event->stream;
		draft->stream_keys[entry] = event->stream_key;
		draft->first_versions[entry] = event->version;
	}
	draft->last_versions[entry] = event->version;
	return entry;
}

static int
type_entry(Draft *draft, const Event *event)
{
	for (int entry = 0; entry < draft->counts[BYTES_TYPE]; entry++)
		if (text_equal(draft->types[entry], event->type))
			return entry;
	draft->types[draft->counts[BYTES_TYPE]] = event->type;
	return add_value(draft, BYTES_TYPE, event->type);
}

static void
add_event(Draft *draft, int index, const Event *event)
{
	uint32 random = id_random_bits(&event->id);
	pg_uuid_t generated = id_from_parts(event->position, event->recorded_at, random);
	bool id_follows = memcmp(&generated, &event->id, UUID_LEN) == 0;

	draft->positions[index] = event->position;
	draft->times[index] = event->recorded_at;
	draft->numbers[NUMBER_STREAM_ENTRY][index] = stream_entry(draft, event);
	draft->numbers[NUMBER_TYPE_ENTRY][index] = type_entry(draft, event);
	draft->numbers[NUMBER_SCHEMA_VERSION][index] = event->schema_version;
	draft->numbers[NUMBER_FLAGS][index] = event->flags;
	draft->numbers[NUMBER_ID_RANDOM][index] = id_follows ? random : 0;
	(void) add_bytes(draft, BYTES_ID, id_follows ? NULL : &event->id, UUID_LEN);
	(void) add_value(draft, BYTES_DATA, event->data);
	(void) add_value(draft, BYTES_METADATA, event->metadata);
	(void) add_value(draft, BYTES_TAGS, event->tags);
}

static const char *
append_compressed(StringInfo body, const StringInfoData *plain)
{
	static ZSTD_CCtx *compressor;
	size_t size = ZSTD_compressBound(plain->len);

	if (plain->len > MAX_PLAIN_BYTES)
		return "The events are too large.";
	if (compressor == NULL && (compressor = ZSTD_createCCtx()) == NULL)
		return "There is no memory for compression.";
	enlargeStringInfo(body, (int) size);
	size = ZSTD_compressCCtx(compressor, body->data + body->len, size, plain->data, plain->len,
							 COMPRESSION_LEVEL);
	if (ZSTD_isError(size))
		return ZSTD_getErrorName(size);
	body->len += (int) size;
	return NULL;
}

/* Appends the segment to what the buffer holds. */
const char *
segment_encode(StringInfo body, Event *const *events, int count, int representation)
{
	Draft *draft = palloc0(sizeof(Draft));
	int start = body->len;
	StringInfoData plain;
	const char *problem;

	Assert(count >= 1 && count <= SEGMENT_MAX_EVENTS);
	for (int i = 0; i < count; i++)
		add_event(draft, i, events[i]);

	appendStringInfoSpaces(body, SEGMENT_CHECKSUM_BYTES);
	pack_number(body, SEGMENT_FORMAT);
	pack_number(body, representation);
	pack_number(body, count);
	pack_differences(body, draft->positions, count);
	pack_differences(body, draft->times, count);
	for (int column = 0; column < NUMBER_COLUMN_COUNT; column++)
		pack_column(body, draft->numbers[column], count);

	pack_number(body, draft->counts[BYTES_STREAM]);
	pack_number(body, draft->counts[BYTES_TYPE]);
	pack_column(body, draft->stream_keys, draft->counts[BYTES_STREAM]);
	pack_column(body, draft->first_versions, draft->counts[BYTES_STREAM]);

	initStringInfo(&plain);
	for (int column = 0; column < BYTES_COLUMN_COUNT; column++)
	{
		pack_column(body, draft->lengths[column], draft->counts[column]);
		for (int i = 0; i < draft->counts[column]; i++)
			if (draft->lengths[column][i] > 0)
				appendBinaryStringInfo(&plain, draft->values[column][i],
									   (int) draft->lengths[column][i]);
	}
	problem = append_compressed(body, &plain);
	segment_set_checksum(body->data + start, body->len - start);
	pfree(plain.data);
	pfree(draft);
	return problem;
}

static bool
all_within(const int64 *values, int count, int64 least, int64 most)
{
	bool outside = false;

	for (int i = 0; i < count; i++)
		outside |= (uint64) values[i] - (uint64) least > (uint64) (most - least);
	return !outside;
}

/* Reads no further than the format if that is not ours.  The body must last as the segment does. */
const char *
segment_open(Segment *segment, const char *body, Size size)
{
	char checksum[SEGMENT_CHECKSUM_BYTES];
	Unpacker *input = &segment->rest;
	int64 count;

	segment->columns = NULL;
	segment->plain = segment->scratch = NULL;
	segment->count = 0;
	if (size <= SEGMENT_CHECKSUM_BYTES)
		return "It is too short.";
	compute_checksum(body, size, checksum);
	if (memcmp(body, checksum, SEGMENT_CHECKSUM_BYTES) != 0)
		return "Its checksum does not match.";

	*input = unpacker_of(body + SEGMENT_CHECKSUM_BYTES, size - SEGMENT_CHECKSUM_BYTES);
	segment->format = unpack_number(input);
	if (segment->format != SEGMENT_FORMAT)
		return NULL;
	segment->representation = unpack_number(input);
	count = unpack_number(input);
	if (count < 1 || count > SEGMENT_MAX_EVENTS)
		return "Its count of events is out of range.";
	segment->count = (int) count;

	unpack_differences(input, segment->positions, segment->count);
	for (int i = 1; i < count; i++)
		if (segment->positions[i] <= segment->positions[i - 1])
			return "Its positions are out of order.";
	if (input->failed || segment->positions[0] < 1 || segment->positions[count - 1] > MAX_POSITION)
		return "Its positions are out of range.";
	return NULL;
}

/* Returns the size of all values together, or -1. */
static int64
unpack_lengths(Segment *segment, int stream_count, int type_count)
{
	SegmentColumns *columns = segment->columns;
	int64 total = 0;

	for (int column = 0; column < BYTES_COLUMN_COUNT; column++)
	{
		int64 *lengths = columns->lengths[column];
		bool nullable = column == BYTES_ID || column == BYTES_METADATA || column == BYTES_TAGS;
		int count = column == BYTES_STREAM ? stream_count
					: column == BYTES_TYPE ? type_count
										   : segment->count;

		unpack_column(&segment->rest, lengths, count);
		if (!all_within(lengths, count, nullable ? -1 : 0, MAX_PLAIN_BYTES))
			return -1;
		for (int i = 0; i < count; i++)
		{
			columns->offsets[column][i] = (uint32) total;
			total += Max(lengths[i], 0);
		}
	}
	for (int i = 0; i < segment->count; i++)
		if (columns->lengths[BYTES_ID][i] != -1 && columns->lengths[BYTES_ID][i] != UUID_LEN)
			return -1;
	return total <= MAX_PLAIN_BYTES ? total : -1;
}

static const char *
decompress(Segment *segment, size_t plain_bytes)
{
	static ZSTD_DCtx *decompressor;
	const uint8 *frame = segment->rest.next;
	size_t frame_size = segment->rest.end - frame;

	if (ZSTD_getFrameContentSize(frame, frame_size) != plain_bytes)
		return "Its values do not have the size that it states.";
	if (decompressor == NULL && (decompressor = ZSTD_createDCtx()) == NULL)
		return "There is no memory to decompress it.";
	segment->plain = palloc(plain_bytes);
	if (ZSTD_decompressDCtx(decompressor, segment->plain, plain_bytes, frame, frame_size) !=
		plain_bytes)
		return "Its values cannot be decompressed.";
	segment->scratch =
		palloc(plain_bytes + (Size) BYTES_COLUMN_COUNT * (VARHDRSZ + MAXIMUM_ALIGNOF));
	return NULL;
}

const char *
segment_expand(Segment *segment)
{
	SegmentColumns *columns = segment->columns = palloc(sizeof(SegmentColumns));
	Unpacker *input = &segment->rest;
	int64 next_versions[SEGMENT_MAX_EVENTS];
	int count = segment->count;
	int64 stream_count;
	int64 type_count;
	int64 plain_size;

	unpack_differences(input, columns->times, count);
	for (int column = 0; column < NUMBER_COLUMN_COUNT; column++)
		unpack_column(input, columns->numbers[column], count);

	stream_count = unpack_number(input);
	type_count = unpack_number(input);
	if (stream_count < 1 || stream_count > count || type_count < 1 || type_count > count ||
		!all_within(columns->numbers[NUMBER_STREAM_ENTRY], count, 0, stream_count - 1) ||
		!all_within(columns->numbers[NUMBER_TYPE_ENTRY], count, 0, type_count - 1))
		return "Its dictionaries do not fit its events.";
	unpack_column(input, columns->stream_keys, (int) stream_count);
	unpack_column(input, next_versions, (int) stream_count);
	if (!all_within(next_versions, (int) stream_count, 1, MAX_POSITION))
		return "Its versions are out of range.";
	for (int i = 0; i < count; i++)
		columns->versions[i] = next_versions[columns->numbers[NUMBER_STREAM_ENTRY][i]]++;

	plain_size = unpack_lengths(segment, (int) stream_count, (int) type_count);
	if (plain_size < 0 || input->failed)
		return "Its lengths are out of range.";
	return decompress(segment, plain_size);
}

/* Copies a value to the free space, behind an aligned header. */
static inline struct varlena *
take_value(const Segment *segment, BytesColumn column, int64 entry, char **free_space)
{
	const SegmentColumns *columns = segment->columns;
	int64 length = columns->lengths[column][entry];
	struct varlena *value = (struct varlena *) *free_space;

	if (length < 0)
		return NULL;
	SET_VARSIZE(value, VARHDRSZ + length);
	memcpy(VARDATA(value), segment->plain + columns->offsets[column][entry], length);
	*free_space += MAXALIGN(VARHDRSZ + length);
	return value;
}

void
segment_event(Segment *segment, int index, Event *event)
{
	const SegmentColumns *columns = segment->columns;
	int64 stream = columns->numbers[NUMBER_STREAM_ENTRY][index];
	char *free_space = segment->scratch;

	event->position = segment->positions[index];
	event->stream_key = columns->stream_keys[stream];
	event->version = columns->versions[index];
	event->recorded_at = columns->times[index];
	event->schema_version = (int32) columns->numbers[NUMBER_SCHEMA_VERSION][index];
	event->flags = (int16) columns->numbers[NUMBER_FLAGS][index];
	if (columns->lengths[BYTES_ID][index] == UUID_LEN)
		memcpy(&event->id, segment->plain + columns->offsets[BYTES_ID][index], UUID_LEN);
	else
		event->id = id_from_parts(event->position, event->recorded_at,
								  (uint64) columns->numbers[NUMBER_ID_RANDOM][index]);
	event->stream = take_value(segment, BYTES_STREAM, stream, &free_space);
	event->type =
		take_value(segment, BYTES_TYPE, columns->numbers[NUMBER_TYPE_ENTRY][index], &free_space);
	event->data = take_value(segment, BYTES_DATA, index, &free_space);
	event->metadata = take_value(segment, BYTES_METADATA, index, &free_space);
	event->tags = take_value(segment, BYTES_TAGS, index, &free_space);
}
