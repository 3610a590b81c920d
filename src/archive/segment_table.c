/*
 * segment_table.c
 *		Finding, reading and storing the rows that hold segments.
 */
#include "postgres.h"

#include "access/xact.h"
#include "mb/pg_wchar.h"
#include "utils/datum.h"
#include "utils/memutils.h"

#include "archive/damage_notes.h"
#include "archive/directory.h"
#include "archive/segment_table.h"
#include "core/subtransaction.h"
#include "log/encoding.h"

enum
{
	COLUMN_FIRST_POSITION,
	COLUMN_LAST_POSITION,
	COLUMN_LANE,
	COLUMN_EVENT_COUNT,
	COLUMN_PLAIN_BYTES,
	COLUMN_BODY,
	COLUMN_COUNT
};

TableSpec archived_segments = {
	.name = "archived_segments",
	.column_count = COLUMN_COUNT,
	.index_names = {"archived_segments_by_position"},
};

/* A segment says how its text and jsonb are represented, since a restore does not convert them. */
#ifdef WORDS_BIGENDIAN
#define OWN_BYTE_ORDER 1
#else
#define OWN_BYTE_ORDER 0
#endif

static int
own_representation(void)
{
	return GetDatabaseEncoding() * 2 + OWN_BYTE_ORDER;
}

void
reader_start(SegmentReader *reader, Table *table, int lane, Snapshot snapshot)
{
	*reader = (SegmentReader){
		.table = table,
		.lane = lane,
		.snapshot = snapshot,
		.memory =
			AllocSetContextCreate(CurrentMemoryContext, "archive segment", ALLOCSET_DEFAULT_SIZES),
	};
}

static void
forget_segment(SegmentReader *reader)
{
	MemoryContextReset(reader->memory);
	reader->recoded = NULL;
	reader->is_open = reader->is_expanded = false;
	reader->first_position = reader->last_position = 0;
}

static bool
find_row(SegmentReader *reader, ScanDirection direction, IndexBound last_position)
{
	MemoryContext caller;
	TableScan scan;
	bool found;

	forget_segment(reader);
	caller = MemoryContextSwitchTo(reader->memory);

	scan = table_scan_open(reader->table, 0, reader->snapshot, direction,
						   BOUND_EQUAL(0, Int32GetDatum(reader->lane)), last_position);
	found = table_scan_next(&scan);
	if (found)
	{
		const Datum *values = scan.row->tts_values;

		reader->row = scan.row->tts_tid;
		reader->first_position = DatumGetInt64(values[COLUMN_FIRST_POSITION]);
		reader->last_position = DatumGetInt64(values[COLUMN_LAST_POSITION]);
		reader->event_count = DatumGetInt32(values[COLUMN_EVENT_COUNT]);
		reader->plain_bytes = DatumGetInt32(values[COLUMN_PLAIN_BYTES]);
		reader->body =
			(struct varlena *) DatumGetPointer(datumCopy(values[COLUMN_BODY], false, -1));
	}
	table_scan_close(&scan);
	MemoryContextSwitchTo(caller);
	return found;
}

bool
reader_seek(SegmentReader *reader, int64 position, ScanDirection direction)
{
	bool found = find_row(reader, ForwardScanDirection, BOUND_FROM(1, Int64GetDatum(position)));

	if (ScanDirectionIsForward(direction) || (found && reader->first_position <= position))
		return found;
	return find_row(reader, BackwardScanDirection, BOUND_TO(1, Int64GetDatum(position)));
}

static char *
segment_name(const SegmentReader *reader)
{
	return psprintf("archive segment of lane %d with positions %lld to %lld", reader->lane,
					(long long) reader->first_position, (long long) reader->last_position);
}

static void
require_sound(const SegmentReader *reader, const char *problem)
{
	if (problem == NULL)
		return;
	damage_note((SegmentId){reader->lane, reader->last_position});
	report_damage(segment_name(reader), problem);
}

static void
require_readable(const SegmentReader *reader, const Segment *segment)
{
	if (segment->format != SEGMENT_FORMAT)
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("%s has unknown format %lld", segment_name(reader), (long long) segment->format),
			errhint("Install the version of event_store that wrote it, or a later one."));
	if (segment->representation % 2 != OWN_BYTE_ORDER ||
		!PG_VALID_BE_ENCODING(segment->representation / 2))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("%s was written on another kind of machine", segment_name(reader)),
				errhint("Restore the dump on a machine with the byte order that it was made on."));
	if (segment->count != reader->event_count || segment->positions[0] != reader->first_position ||
		segment->positions[segment->count - 1] != reader->last_position)
		require_sound(reader, "It holds other positions than its row says.");
}

static void
reading_context(void *reader)
{
	errcontext("while fetching %s", segment_name(reader));
}

static void
open_segment(SegmentReader *reader)
{
	ErrorContextCallback context = {error_context_stack, reading_context, reader};
	MemoryContext caller = MemoryContextSwitchTo(reader->memory);
	struct varlena *body;

	error_context_stack = &context;
	body = pg_detoast_datum_packed(reader->body);
	error_context_stack = context.previous;

	reader->segment = palloc(sizeof(Segment));
	require_sound(reader,
				  segment_open(reader->segment, VARDATA_ANY(body), VARSIZE_ANY_EXHDR(body)));
	require_readable(reader, reader->segment);
	reader->is_open = true;
	MemoryContextSwitchTo(caller);
}

int
reader_locate(SegmentReader *reader, int64 position)
{
	int low = 0;
	int high = reader->event_count;

	if (!reader->is_open)
		open_segment(reader);
	while (low < high)
	{
		int middle = (low + high) / 2;

		if (reader->segment->positions[middle] < position)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static const Event *
recode_event(SegmentReader *reader)
{
	int encoding = (int) (reader->segment->representation / 2);
	MemoryContext caller;
	const Event *event;

	if (reader->recoded == NULL)
		reader->recoded =
			AllocSetContextCreate(reader->memory, "recoded event", ALLOCSET_DEFAULT_SIZES);
	MemoryContextReset(reader->recoded);
	caller = MemoryContextSwitchTo(reader->recoded);
	event = event_recoded(&reader->event, encoding, GetDatabaseEncoding());
	MemoryContextSwitchTo(caller);
	if (event == NULL)
		ereport(
			ERROR, errcode(ERRCODE_UNTRANSLATABLE_CHARACTER),
			errmsg(
				"archived event at position %lld has text in encoding \"%s\" that has no equivalent in \"%s\"",
				(long long) reader->event.position, pg_encoding_to_char(encoding),
				GetDatabaseEncodingName()),
			errhint("Restore the dump into a database with the encoding that it was made from."));
	return event;
}

const Event *
reader_event(SegmentReader *reader, int index)
{
	if (unlikely(!reader->is_expanded))
	{
		MemoryContext caller = MemoryContextSwitchTo(reader->memory);

		if (!reader->is_open)
			open_segment(reader);
		require_sound(reader, segment_expand(reader->segment));
		reader->is_expanded = true;
		MemoryContextSwitchTo(caller);
	}
	segment_event(reader->segment, index, &reader->event);
	return likely(reader->segment->representation == own_representation()) ? &reader->event
																		   : recode_event(reader);
}

/* Reads a segment that is in no table. */
void
reader_take_body(SegmentReader *reader, bytea *body)
{
	Segment *segment = palloc(sizeof(Segment));
	const char *problem = segment_open(segment, VARDATA_ANY(body), VARSIZE_ANY_EXHDR(body));

	if (problem != NULL || segment->count == 0)
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("value is not a sound archive segment"),
			problem != NULL ? errdetail_internal("%s", problem) : 0,
			errhint(
				"Take it from column body of event_store.archived_segments, in an earlier backup if need be."));
	forget_segment(reader);
	reader->body = body;
	reader->event_count = segment->count;
	reader->first_position = segment->positions[0];
	reader->last_position = segment->positions[segment->count - 1];
	pfree(segment);
}

static void
open_for_checking(void *reader)
{
	(void) reader_locate(reader, 0);
}

/* Why the segment that was last found cannot be opened, or NULL if it can. */
ErrorData *
reader_problem(SegmentReader *reader)
{
	ErrorData *error = attempt(open_for_checking, reader, CurrentMemoryContext);

	if (error != NULL && error->sqlerrcode != ERRCODE_DATA_CORRUPTED &&
		error->sqlerrcode != ERRCODE_FEATURE_NOT_SUPPORTED)
		ReThrowError(error);
	return error;
}

/* NULL if the lane has no such event. */
const Event *
reader_event_at(SegmentReader *reader, int64 position)
{
	int index;

	if ((position < reader->first_position || position > reader->last_position) &&
		!reader_seek(reader, position, ForwardScanDirection))
		return NULL;
	index = reader_locate(reader, position);
	return reader->segment->positions[index] == position ? reader_event(reader, index) : NULL;
}

/* About what the event adds to the work of decompressing its segment. */
Size
event_plain_bytes(const Event *event)
{
	return VARSIZE_ANY_EXHDR(event->stream) + VARSIZE_ANY_EXHDR(event->data) +
		   (event->metadata != NULL ? VARSIZE_ANY_EXHDR(event->metadata) : 0) +
		   (event->tags != NULL ? VARSIZE_ANY_EXHDR(event->tags) : 0);
}

bytea *
segment_body(Event *const *events, int count)
{
	StringInfoData body;
	const char *problem;

	initStringInfo(&body);
	appendStringInfoSpaces(&body, VARHDRSZ);
	problem = segment_encode(&body, events, count, own_representation());
	if (problem != NULL)
		elog(ERROR, "could not encode an archive segment: %s", problem);
	SET_VARSIZE(body.data, body.len);
	return (bytea *) body.data;
}

void
segment_store(Table *table, int lane, Event *const *events, int count, const bytea *body)
{
	Datum values[COLUMN_COUNT];
	Size plain_bytes = 0;

	for (int i = 0; i < count; i++)
		plain_bytes += event_plain_bytes(events[i]);

	values[COLUMN_FIRST_POSITION] = Int64GetDatum(events[0]->position);
	values[COLUMN_LAST_POSITION] = Int64GetDatum(events[count - 1]->position);
	values[COLUMN_LANE] = Int32GetDatum(lane);
	values[COLUMN_EVENT_COUNT] = Int32GetDatum(count);
	values[COLUMN_PLAIN_BYTES] = Int32GetDatum((int32) plain_bytes);
	values[COLUMN_BODY] = PointerGetDatum(body);
	store_table_insert(table, values);
	CommandCounterIncrement();
}
