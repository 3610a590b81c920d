/*
 * chunk.c
 *		The rows that hold the entries of position lists.
 *
 * A chunk is some consecutive entries of one block, packed by column.  README.md has the format.
 */
#include "postgres.h"

#include "index/chunk.h"

enum
{
	COLUMN_LIST,
	COLUMN_BLOCK,
	COLUMN_LAST_KEY,
	COLUMN_LAST_POSITION,
	COLUMN_ENTRIES,
	COLUMN_COUNT
};

/* The row's header and other columns, and its entry in the primary key. */
#define ROW_OVERHEAD_BYTES 96

static TableSpec list_chunks = {
	.name = "list_chunks",
	.column_count = COLUMN_COUNT,
	.index_names = {"list_chunks_in_order"},
};

static TableSpec archived_chunks = {
	.name = "archived_chunks",
	.column_count = COLUMN_COUNT,
	.index_names = {"archived_chunks_in_order"},
};

/* A chunk by column.  A key's first position is in "firsts", and each later one is a step on. */
typedef struct Columns
{
	int key_count;
	int step_count;
	int64 keys[CHUNK_MAX_KEYS];
	int64 counts[CHUNK_MAX_KEYS];
	int64 firsts[CHUNK_MAX_KEYS];
	int64 steps[CHUNK_MAX_ENTRIES];
	int64 notes[CHUNK_MAX_ENTRIES];
} Columns;

void
chunks_open(Chunks *chunks, int32 list, bool is_archived, LOCKMODE lock, Snapshot snapshot)
{
	chunks->list = list;
	chunks->snapshot = snapshot;
	chunks->is_scanning = false;
	store_table_open(&chunks->table, is_archived ? &archived_chunks : &list_chunks, lock);
}

void
chunks_close(Chunks *chunks)
{
	if (chunks->is_scanning)
		table_scan_close(&chunks->scan);
	store_table_close(&chunks->table);
}

static void
start_scan(Chunks *chunks, int32 block, ScanDirection direction, IndexBound first,
		   IndexBound second)
{
	IndexBound bounds[] = {BOUND_EQUAL(COLUMN_LIST, Int32GetDatum(chunks->list)),
						   BOUND_EQUAL(COLUMN_BLOCK, Int32GetDatum(block)), first, second};

	if (chunks->is_scanning)
		table_scan_restart(&chunks->scan, direction, lengthof(bounds), bounds);
	else
		chunks->scan = table_scan_open_with(&chunks->table, 0, chunks->snapshot, direction,
											lengthof(bounds), bounds);
	chunks->is_scanning = true;
}

void
chunks_ending_in_keys(Chunks *chunks, int32 block, int64 first_key, int64 last_key)
{
	start_scan(chunks, block, ForwardScanDirection,
			   BOUND_FROM(COLUMN_LAST_KEY, Int64GetDatum(first_key)),
			   BOUND_TO(COLUMN_LAST_KEY, Int64GetDatum(last_key)));
}

void
chunks_ending_with_key(Chunks *chunks, int32 block, int64 key, int64 from_position,
					   ScanDirection direction)
{
	Datum from = Int64GetDatum(from_position);

	start_scan(chunks, block, direction, BOUND_EQUAL(COLUMN_LAST_KEY, Int64GetDatum(key)),
			   ScanDirectionIsForward(direction) ? BOUND_FROM(COLUMN_LAST_POSITION, from)
												 : BOUND_TO(COLUMN_LAST_POSITION, from));
}

bool
chunks_next(Chunks *chunks)
{
	return table_scan_next(&chunks->scan);
}

ListEntry
chunk_last_entry(const Chunks *chunks)
{
	const Datum *values = chunks->scan.row->tts_values;

	return (ListEntry){DatumGetInt64(values[COLUMN_LAST_KEY]),
					   DatumGetInt64(values[COLUMN_LAST_POSITION])};
}

void
chunk_delete(Chunks *chunks)
{
	store_table_delete(&chunks->table, &chunks->scan.row->tts_tid);
}

static void
require_sound(const Chunks *chunks, bool is_sound)
{
	if (unlikely(!is_sound))
		ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
				errmsg("row of position list %d in table \"%s\" is damaged", chunks->list,
					   chunks->table.spec->name),
				chunks->table.spec == &list_chunks
					? errhint("Run: SELECT event_store.rebuild_indexes();")
					: errhint("Restore the store from a backup."));
}

/* All but the keys, which have been read. */
static void
unpack_rest(const Chunks *chunks, Unpacker *input, Columns *columns)
{
	int count = 0;

	unpack_column(input, columns->counts, columns->key_count);
	for (int i = 0; i < columns->key_count; i++)
	{
		require_sound(chunks,
					  columns->counts[i] >= 1 && columns->counts[i] <= CHUNK_MAX_ENTRIES - count);
		count += (int) columns->counts[i];
	}
	if (unpack_number(input))
		unpack_differences(input, columns->firsts, columns->key_count);
	else
		unpack_column(input, columns->firsts, columns->key_count);
	unpack_column(input, columns->steps, count - columns->key_count);
	unpack_column(input, columns->notes, count);
	require_sound(chunks, !input->failed);
}

/* Returns how many of its entries have a key in that range. */
int
chunk_read(const Chunks *chunks, int64 first_key, int64 last_key, ListEntry *entries)
{
	const bytea *packed = DatumGetByteaPP(chunks->scan.row->tts_values[COLUMN_ENTRIES]);
	Unpacker input = unpacker_of(VARDATA_ANY(packed), VARSIZE_ANY_EXHDR(packed));
	int64 key_count = unpack_number(&input);
	Columns columns;
	int passed = 0;
	int count = 0;
	int key = 0;

	require_sound(chunks, key_count >= 1 && key_count <= CHUNK_MAX_KEYS);
	columns.key_count = (int) key_count;
	unpack_differences(&input, columns.keys, columns.key_count);
	require_sound(chunks, columns.keys[key_count - 1] == chunk_last_entry(chunks).key);
	while (key < key_count && columns.keys[key] < first_key)
		key++;
	if (key == key_count || columns.keys[key] > last_key)
		return 0;

	unpack_rest(chunks, &input, &columns);
	for (int i = 0; i < key; i++)
		passed += (int) columns.counts[i];
	for (; key < key_count && columns.keys[key] <= last_key; key++)
	{
		uint64 position = (uint64) columns.firsts[key];

		for (int i = 0; i < columns.counts[key]; i++, passed++)
		{
			if (i > 0)
				position += (uint64) columns.steps[passed - key - 1];
			entries[count++] =
				(ListEntry){columns.keys[key], (int64) position, (uint8) columns.notes[passed]};
		}
	}
	return count;
}

static void
pack_entries(StringInfo output, const ListEntry *entries, int count)
{
	Columns columns;
	bool firsts_rise = true;

	columns.key_count = columns.step_count = 0;
	for (int i = 0; i < count; i++)
	{
		int next = columns.key_count;

		Assert(i == 0 || entry_compare(&entries[i - 1], &entries[i]) < 0);
		columns.notes[i] = entries[i].note;
		if (i > 0 && entries[i].key == entries[i - 1].key)
		{
			columns.counts[next - 1]++;
			columns.steps[columns.step_count++] = entries[i].position - entries[i - 1].position;
			continue;
		}
		Assert(next < CHUNK_MAX_KEYS);
		firsts_rise &= next == 0 || entries[i].position > columns.firsts[next - 1];
		columns.keys[next] = entries[i].key;
		columns.counts[next] = 1;
		columns.firsts[columns.key_count++] = entries[i].position;
	}

	pack_number(output, columns.key_count);
	pack_differences(output, columns.keys, columns.key_count);
	pack_column(output, columns.counts, columns.key_count);
	pack_number(output, firsts_rise);
	if (firsts_rise)
		pack_differences(output, columns.firsts, columns.key_count);
	else
		pack_column(output, columns.firsts, columns.key_count);
	pack_column(output, columns.steps, columns.step_count);
	pack_column(output, columns.notes, count);
}

int
chunk_insert(Chunks *chunks, int32 block, const ListEntry *entries, int count)
{
	StringInfoData packed;

	Assert(count >= 1 && count <= CHUNK_MAX_ENTRIES);
	initStringInfo(&packed);
	appendStringInfoSpaces(&packed, VARHDRSZ);
	pack_entries(&packed, entries, count);
	SET_VARSIZE(packed.data, packed.len);
	store_table_insert(
		&chunks->table,
		(Datum[]){[COLUMN_LIST] = Int32GetDatum(chunks->list),
				  [COLUMN_BLOCK] = Int32GetDatum(block),
				  [COLUMN_LAST_KEY] = Int64GetDatum(entries[count - 1].key),
				  [COLUMN_LAST_POSITION] = Int64GetDatum(entries[count - 1].position),
				  [COLUMN_ENTRIES] = PointerGetDatum(packed.data)});
	pfree(packed.data);
	return packed.len + ROW_OVERHEAD_BYTES;
}
