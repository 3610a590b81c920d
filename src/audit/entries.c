/*
 * entries.c
 *		The log as its digest sees it: every event, deleted ones too.
 *
 * An entry names its stream outside the hash of its content.  So an event that was removed by other
 * means cannot be passed off as part of some stream that was rightly deleted.
 */
#include "postgres.h"

#include "utils/snapmgr.h"

#include "audit/entries.h"
#include "read/cursor.h"

enum
{
	COLUMN_POSITION,
	COLUMN_STREAM_KEY,
	COLUMN_VERSION,
	COLUMN_STREAM,
	COLUMN_CONTENT_DIGEST,
	COLUMN_COUNT
};

static TableSpec deleted_events = {
	.name = "deleted_events",
	.column_count = COLUMN_COUNT,
	.index_names = {"deleted_events_by_position"},
};

struct Entries
{
	Hasher *hasher;
	EventCursor *cursor;
	Table table;
	TableScan deleted;

	/* The next of each kind.  The one that was returned last has yet to move on. */
	const Event *event;
	bool has_deleted;
	Entry returned;
};

Entries *
entries_open(int64 after, int64 through, Snapshot snapshot)
{
	Entries *entries = palloc0(sizeof(Entries));

	entries->hasher = hasher_create();
	entries->cursor = cursor_open_stored_range(after, through, snapshot);
	store_table_open(&entries->table, &deleted_events, AccessShareLock);
	entries->deleted = table_scan_open(&entries->table, 0, snapshot, ForwardScanDirection,
									   BOUND_FROM(0, Int64GetDatum(after + 1)),
									   BOUND_TO(0, Int64GetDatum(through)));
	entries->has_deleted = table_scan_next(&entries->deleted);
	return entries;
}

const Entry *
entries_next(Entries *entries)
{
	const Datum *deleted = entries->deleted.row->tts_values;
	const Event *event;

	if (entries->returned.is_deleted)
		entries->has_deleted = table_scan_next(&entries->deleted);
	else
		entries->event = cursor_next(entries->cursor);
	event = entries->event;

	if (entries->has_deleted &&
		(event == NULL || DatumGetInt64(deleted[COLUMN_POSITION]) < event->position))
		entries->returned = (Entry){DatumGetInt64(deleted[COLUMN_POSITION]),
									DatumGetInt64(deleted[COLUMN_STREAM_KEY]),
									DatumGetInt64(deleted[COLUMN_VERSION]),
									DatumGetTextPP(deleted[COLUMN_STREAM]),
									digest_from_datum(deleted[COLUMN_CONTENT_DIGEST]),
									true};
	else if (event != NULL)
		entries->returned = (Entry){event->position, event->stream_key, event->version,
									event->stream, content_digest(entries->hasher, event)};
	else
		return NULL;
	return &entries->returned;
}

void
entries_close(Entries *entries)
{
	table_scan_close(&entries->deleted);
	store_table_close(&entries->table);
	cursor_close(entries->cursor);
	hasher_free(entries->hasher);
	pfree(entries);
}

static void
keep_entry(Table *table, const Event *event, Digest content)
{
	Datum values[COLUMN_COUNT] = {
		[COLUMN_POSITION] = Int64GetDatum(event->position),
		[COLUMN_STREAM_KEY] = Int64GetDatum(event->stream_key),
		[COLUMN_VERSION] = Int64GetDatum(event->version),
		[COLUMN_STREAM] = PointerGetDatum(event->stream),
		[COLUMN_CONTENT_DIGEST] = digest_to_datum(content),
	};

	store_table_insert(table, values);
	pfree(DatumGetPointer(values[COLUMN_CONTENT_DIGEST]));
}

void
entries_keep_of_stream(text *stream)
{
	EventCursor *cursor;
	const Event *event;
	Hasher *hasher;
	Table table;

	hasher = hasher_create();
	store_table_open(&table, &deleted_events, RowExclusiveLock);
	cursor = cursor_open_stored_stream(stream);
	while ((event = cursor_next(cursor)) != NULL)
		keep_entry(&table, event, content_digest(hasher, event));
	cursor_close(cursor);
	store_table_close(&table);
	hasher_free(hasher);
}
