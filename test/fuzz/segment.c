/*
 * segment.c
 *		A libFuzzer target for the archive's segment format.  Run it with "make fuzz".
 *
 * Each input is decoded as it is.  It is also read as a list of events, which must come back exactly
 * from their segment, and as damage to that segment.  The checksum must catch the damage; with the
 * checksum put right, the decoder may return anything but must stay within its memory.
 */
#include "postgres.h"

#include "archive/segment.h"
#include "log/id.h"

#define REQUIRE(condition) ((condition) ? (void) 0 : abort())
#define MAX_DAMAGED_BYTES 4

typedef struct Input
{
	const uint8 *next;
	const uint8 *end;
} Input;

int LLVMFuzzerTestOneInput(const uint8 *data, size_t size);

static uint64
take(Input *input, int bytes)
{
	uint64 value = 0;

	for (; bytes > 0 && input->next < input->end; bytes--)
		value = value << 8 | *input->next++;
	return value;
}

static struct varlena *
take_value(Input *input, int max_length)
{
	int length = (int) (take(input, 1) % (max_length + 1));
	struct varlena *value = malloc(VARHDRSZ + length);

	SET_VARSIZE(value, VARHDRSZ + length);
	for (int i = 0; i < length; i++)
		VARDATA(value)[i] = (char) take(input, 1);
	return value;
}

static Event *
take_event(Input *input, int64 previous_position)
{
	Event *event = calloc(1, sizeof(Event));
	uint64 choices = take(input, 1);

	event->position = previous_position + 1 + (int64) take(input, choices & 1 ? 4 : 0);
	event->stream_key = (int64) take(input, choices & 2 ? 8 : 0);
	event->version = 1 + (int64) take(input, 1);
	event->recorded_at = (int64) take(input, choices & 4 ? 8 : 1);
	event->schema_version = (int32) take(input, choices & 8 ? 4 : 0);
	event->flags = (int16) take(input, choices & 8 ? 2 : 0);
	event->id = id_from_parts(event->position, event->recorded_at, take(input, 4));
	if (choices & 16)
		event->id.data[take(input, 1) % UUID_LEN] ^= 1;
	event->stream = take_value(input, 2);
	event->type = take_value(input, 2);
	event->data = take_value(input, choices & 32 ? 255 : 0);
	event->metadata = choices & 64 ? take_value(input, 8) : NULL;
	event->tags = choices & 128 ? take_value(input, 8) : NULL;
	return event;
}

static void
free_event(Event *event)
{
	free(event->stream);
	free(event->type);
	free(event->data);
	free(event->metadata);
	free(event->tags);
	free(event);
}

static bool
same_value(const struct varlena *a, const struct varlena *b)
{
	return a == NULL || b == NULL ? a == b
								  : VARSIZE(a) == VARSIZE(b) && memcmp(a, b, VARSIZE(a)) == 0;
}

static bool
same_event(const Event *a, const Event *b)
{
	return a->position == b->position && a->stream_key == b->stream_key &&
		   a->version == b->version && a->recorded_at == b->recorded_at &&
		   memcmp(&a->id, &b->id, UUID_LEN) == 0 && a->schema_version == b->schema_version &&
		   a->flags == b->flags && same_value(a->stream, b->stream) &&
		   same_value(a->type, b->type) && same_value(a->data, b->data) &&
		   same_value(a->metadata, b->metadata) && same_value(a->tags, b->tags);
}

/* Returns how many events it read.  A copy of the exact size lets the sanitizer see any overrun. */
static int
decode(const void *bytes, size_t size, bool mend_checksum, Event *const *expected)
{
	Segment *segment = malloc(sizeof(Segment));
	char *body = memcpy(malloc(size), bytes, size);
	int count = 0;

	if (mend_checksum && size >= SEGMENT_CHECKSUM_BYTES)
		segment_set_checksum(body, size);
	if (segment_open(segment, body, size) == NULL && segment->format == SEGMENT_FORMAT &&
		segment_expand(segment) == NULL)
		for (; count < segment->count; count++)
		{
			Event event;

			segment_event(segment, count, &event);
			REQUIRE(event.stream != NULL && event.type != NULL && event.data != NULL);
			REQUIRE(expected == NULL || same_event(&event, expected[count]));
		}
	free(segment->columns);
	free(segment->plain);
	free(segment->scratch);
	free(segment);
	free(body);
	return count;
}

/* No change within 32 consecutive bits gets past a CRC-32. */
static void
damage(StringInfo body, Input *input)
{
	for (int i = 0; i < MAX_DAMAGED_BYTES; i++)
	{
		body->data[take(input, 2) % body->len] ^= (char) (1 + take(input, 1) % 255);
		REQUIRE(i > 0 || decode(body->data, body->len, false, NULL) == 0);
		(void) decode(body->data, body->len, true, NULL);
	}
	(void) decode(body->data, take(input, 2) % body->len, true, NULL);
}

int
LLVMFuzzerTestOneInput(const uint8 *data, size_t size)
{
	Input for_damage = {data, data + size};
	Input input = {data + Min(size, 3 * MAX_DAMAGED_BYTES + 2), data + size};
	Event *events[SEGMENT_MAX_EVENTS];
	StringInfoData body;
	int count = 0;

	(void) decode(data, size, true, NULL);

	do
		events[count] = take_event(&input, count > 0 ? events[count - 1]->position : 0);
	while (++count < SEGMENT_MAX_EVENTS && input.next < input.end);
	initStringInfo(&body);
	REQUIRE(segment_encode(&body, events, count, 0) == NULL);
	REQUIRE(decode(body.data, body.len, false, events) == count);
	damage(&body, &for_damage);

	free(body.data);
	for (int i = 0; i < count; i++)
		free_event(events[i]);
	return 0;
}
