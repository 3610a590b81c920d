/*
 * removed.c
 *		What is kept of removed events: their places and their hashes.
 *
 * They are stored by stream, as they are removed, which leaves little beside each hash.  Digests need
 * them by position, so whoever reads them sorts them.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/tuplesort.h"

#include "archive/directory.h"
#include "audit/removed.h"
#include "audit/unsealed.h"
#include "core/packing.h"
#include "core/text.h"
#include "log/redaction.h"

/* Four full rows fit a page. */
#define EVENTS_PER_ROW 48

enum
{
	COLUMN_STREAM_KEY,
	COLUMN_FIRST_VERSION,
	COLUMN_LAST_POSITION,
	COLUMN_IS_BY_POLICY,
	COLUMN_STREAM,
	COLUMN_POSITIONS,
	COLUMN_CONTENT_DIGESTS,
	COLUMN_COUNT
};

enum
{
	REMOVED_BY_STREAM,
	REMOVED_BY_POSITION
};

static TableSpec removed_events = {
	.name = "removed_events",
	.column_count = COLUMN_COUNT,
	.index_names = {"removed_events_by_stream", "removed_events_by_position"},
};

/* The columns of deleted_events, and with the last one those of what is sorted. */
enum
{
	ENTRY_POSITION,
	ENTRY_STREAM_KEY,
	ENTRY_VERSION,
	ENTRY_STREAM,
	ENTRY_CONTENT_DIGEST,
	ENTRY_IS_BY_POLICY,
	ENTRY_COLUMN_COUNT
};

static TableSpec deleted_events = {
	.name = "deleted_events",
	.column_count = ENTRY_IS_BY_POLICY,
	.index_names = {"deleted_events_by_position"},
};

typedef struct RemovedRow
{
	ItemPointerData tid;
	int64 stream_key;
	int64 first_version;
	bool is_by_policy;
	text *stream;
	int count;
	int64 positions[EVENTS_PER_ROW];
	Digest contents[EVENTS_PER_ROW];
} RemovedRow;

struct HashKeeper
{
	bool is_by_policy;
	Hasher *hasher;
	Unsealed *unsealed;
	Table table;
	Table redacted;
	bool any_redacted;
	MemoryContext row_memory;
	RemovedRow row; /* the one that is being filled */
};

struct RemovedEntries
{
	int64 after;
	int64 through;
	Tuplesortstate *sort;
	TupleTableSlot *added;
	TupleTableSlot *sorted;
	Entry entry;
};

static void
read_row(RemovedRow *row, const TupleTableSlot *slot)
{
	const Datum *values = slot->tts_values;
	bytea *packed = DatumGetByteaPP(values[COLUMN_POSITIONS]);
	bytea *digests = DatumGetByteaPP(values[COLUMN_CONTENT_DIGESTS]);
	Unpacker input = unpacker_of(VARDATA_ANY(packed), VARSIZE_ANY_EXHDR(packed));

	row->tid = slot->tts_tid;
	row->stream_key = DatumGetInt64(values[COLUMN_STREAM_KEY]);
	row->first_version = DatumGetInt64(values[COLUMN_FIRST_VERSION]);
	row->is_by_policy = DatumGetBool(values[COLUMN_IS_BY_POLICY]);
	row->stream = row_copy_of(slot, COLUMN_STREAM);
	row->count = (int) (VARSIZE_ANY_EXHDR(digests) / sizeof(Digest));
	if (row->count >= 1 && row->count <= EVENTS_PER_ROW)
		unpack_differences(&input, row->positions, row->count);
	if (row->count < 1 || row->count > EVENTS_PER_ROW || input.failed)
		report_damage(
			psprintf("list of the removed events of stream \"%s\"", text_to_cstring(row->stream)),
			"It cannot be unpacked.");
	memcpy(row->contents, VARDATA_ANY(digests), row->count * sizeof(Digest));
}

static void
store_row(HashKeeper *keeper)
{
	RemovedRow *row = &keeper->row;
	StringInfoData packed;
	Datum values[COLUMN_COUNT];

	if (row->count == 0)
		return;
	initStringInfo(&packed);
	pack_differences(&packed, row->positions, row->count);
	values[COLUMN_STREAM_KEY] = Int64GetDatum(row->stream_key);
	values[COLUMN_FIRST_VERSION] = Int64GetDatum(row->first_version);
	values[COLUMN_LAST_POSITION] = Int64GetDatum(row->positions[row->count - 1]);
	values[COLUMN_IS_BY_POLICY] = BoolGetDatum(row->is_by_policy);
	values[COLUMN_STREAM] = PointerGetDatum(row->stream);
	values[COLUMN_POSITIONS] = PointerGetDatum(cstring_to_text_with_len(packed.data, packed.len));
	values[COLUMN_CONTENT_DIGESTS] = PointerGetDatum(
		cstring_to_text_with_len((char *) row->contents, row->count * (int) sizeof(Digest)));
	store_table_write(&keeper->table, &row->tid, values);
}

static bool
has_room_for(const HashKeeper *keeper, const Event *event)
{
	const RemovedRow *row = &keeper->row;

	return row->stream_key == event->stream_key && row->count < EVENTS_PER_ROW &&
		   row->first_version + row->count == event->version &&
		   row->is_by_policy == keeper->is_by_policy;
}

/* A policy removes a few events at a time, so the stream's last row is filled up first. */
static void
start_row(HashKeeper *keeper, const Event *event)
{
	RemovedRow *row = &keeper->row;
	MemoryContext caller = MemoryContextSwitchTo(keeper->row_memory);
	bool is_other_stream = row->stream_key != event->stream_key;

	store_row(keeper);
	MemoryContextReset(keeper->row_memory);
	row->stream_key = 0;
	if (is_other_stream && event->version > 1)
	{
		TableScan scan =
			table_scan_open(&keeper->table, REMOVED_BY_STREAM, LATEST_ROWS, BackwardScanDirection,
							BOUND_EQUAL(0, Int64GetDatum(event->stream_key)));

		if (table_scan_next(&scan))
			read_row(row, scan.row);
		table_scan_close(&scan);
	}
	if (!has_room_for(keeper, event))
		*row = (RemovedRow){.stream_key = event->stream_key,
							.first_version = event->version,
							.is_by_policy = keeper->is_by_policy,
							.stream = text_copy(event->stream)};
	MemoryContextSwitchTo(caller);
}

HashKeeper *
hash_keeper_start(bool is_by_policy)
{
	HashKeeper *keeper = palloc0(sizeof(HashKeeper));

	keeper->is_by_policy = is_by_policy;
	keeper->hasher = hasher_create();
	keeper->unsealed = unsealed_read(NULL);
	keeper->row_memory =
		AllocSetContextCreate(CurrentMemoryContext, "removed events", ALLOCSET_DEFAULT_SIZES);
	store_table_open(&keeper->table, &removed_events, RowExclusiveLock);
	store_table_open(&keeper->redacted, &redacted_events, RowExclusiveLock);
	keeper->any_redacted = table_scan_may_find_row(
		table_scan_open_with(&keeper->redacted, 0, LATEST_ROWS, ForwardScanDirection, 0, NULL));
	return keeper;
}

void
hash_keeper_add(HashKeeper *keeper, const Event *event)
{
	RemovedRow *row = &keeper->row;
	RowCopy redacted = {0};

	if (keeper->any_redacted)
		redacted = table_scan_first_row(
			table_scan_open(&keeper->redacted, 0, SnapshotSelf, ForwardScanDirection,
							BOUND_EQUAL(0, Int64GetDatum(event->position))));
	if (redacted.exists)
		store_table_delete(&keeper->redacted, &redacted.tid);
	if (unsealed_has_event(keeper->unsealed, event->stream, event->position))
		return;

	if (!has_room_for(keeper, event))
		start_row(keeper, event);
	row->positions[row->count] = event->position;
	row->contents[row->count++] = redacted.exists
									  ? digest_from_datum(redacted.values[REDACTED_CONTENT_DIGEST])
									  : content_digest(keeper->hasher, event);
}

void
hash_keeper_finish(HashKeeper *keeper)
{
	store_row(keeper);
	store_table_close(&keeper->redacted);
	store_table_close(&keeper->table);
	hasher_free(keeper->hasher);
	CommandCounterIncrement();
}

static void
add_entry(RemovedEntries *removed, const Datum *values, bool is_by_policy)
{
	TupleTableSlot *slot = ExecClearTuple(removed->added);
	int64 position = DatumGetInt64(values[ENTRY_POSITION]);

	if (position <= removed->after || position > removed->through)
		return;
	memcpy(slot->tts_values, values, ENTRY_IS_BY_POLICY * sizeof(Datum));
	slot->tts_values[ENTRY_IS_BY_POLICY] = BoolGetDatum(is_by_policy);
	memset(slot->tts_isnull, 0, ENTRY_COLUMN_COUNT * sizeof(bool));
	tuplesort_puttupleslot(removed->sort, ExecStoreVirtualTuple(slot));
}

static void
add_removed_row(RemovedEntries *removed, const TupleTableSlot *slot)
{
	RemovedRow row;

	read_row(&row, slot);
	for (int i = 0; i < row.count; i++)
		add_entry(removed,
				  (Datum[]){Int64GetDatum(row.positions[i]), Int64GetDatum(row.stream_key),
							Int64GetDatum(row.first_version + i), PointerGetDatum(row.stream),
							digest_to_datum(row.contents[i])},
				  row.is_by_policy);
}

static void
add_deleted_row(RemovedEntries *removed, const TupleTableSlot *slot)
{
	add_entry(removed, slot->tts_values, false);
}

/* The index starts with the last position that a row has. */
static void
add_rows(RemovedEntries *removed, TableSpec *spec, int index, Snapshot snapshot,
		 void (*add)(RemovedEntries *removed, const TupleTableSlot *slot))
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "removed row", ALLOCSET_DEFAULT_SIZES);
	TableScan scan;
	Table table;

	store_table_open(&table, spec, AccessShareLock);
	scan = table_scan_open(&table, index, snapshot, ForwardScanDirection,
						   BOUND_FROM(0, Int64GetDatum(removed->after + 1)));
	while (table_scan_next(&scan))
	{
		MemoryContext caller = MemoryContextSwitchTo(scratch);

		add(removed, scan.row);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
	}
	table_scan_close(&scan);
	store_table_close(&table);
	MemoryContextDelete(scratch);
}

RemovedEntries *
removed_entries_open(int64 after, int64 through, Snapshot snapshot)
{
	static const Oid types[] = {INT8OID, INT8OID, INT8OID, TEXTOID, BYTEAOID, BOOLOID};
	TupleDesc columns = CreateTemplateTupleDesc(ENTRY_COLUMN_COUNT);
	RemovedEntries *removed = palloc(sizeof(RemovedEntries));

	for (int i = 0; i < ENTRY_COLUMN_COUNT; i++)
		TupleDescInitEntry(columns, (AttrNumber) (i + 1), NULL, types[i], -1, 0);
	*removed = (RemovedEntries){after, through,
								tuplesort_begin_heap(columns, 1, &(AttrNumber){ENTRY_POSITION + 1},
													 &(Oid){Int8LessOperator}, &(Oid){InvalidOid},
													 &(bool){false}, maintenance_work_mem, NULL,
													 TUPLESORT_NONE),
								MakeSingleTupleTableSlot(columns, &TTSOpsVirtual),
								MakeSingleTupleTableSlot(columns, &TTSOpsMinimalTuple)};
	add_rows(removed, &removed_events, REMOVED_BY_POSITION, snapshot, add_removed_row);
	add_rows(removed, &deleted_events, 0, snapshot, add_deleted_row);
	tuplesort_performsort(removed->sort);
	return removed;
}

const Entry *
removed_entries_next(RemovedEntries *removed)
{
	const Datum *values = removed->sorted->tts_values;

	if (!tuplesort_gettupleslot(removed->sort, true, false, removed->sorted, NULL))
		return NULL;
	slot_getallattrs(removed->sorted);
	removed->entry = (Entry){DatumGetInt64(values[ENTRY_POSITION]),
							 DatumGetInt64(values[ENTRY_STREAM_KEY]),
							 DatumGetInt64(values[ENTRY_VERSION]),
							 DatumGetTextPP(values[ENTRY_STREAM]),
							 digest_from_datum(values[ENTRY_CONTENT_DIGEST]),
							 .is_removed = true,
							 .is_by_policy = DatumGetBool(values[ENTRY_IS_BY_POLICY])};
	return &removed->entry;
}

void
removed_entries_close(RemovedEntries *removed)
{
	ExecDropSingleTupleTableSlot(removed->sorted);
	ExecDropSingleTupleTableSlot(removed->added);
	tuplesort_end(removed->sort);
}
