/*
 * list.c
 *		The row that describes a position list, and finding keys in its blocks.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "utils/snapmgr.h"

#include "core/lock.h"
#include "index/list.h"
#include "log/tables.h"

enum
{
	COLUMN_POSITION,
	COLUMN_BYTES,
	COLUMN_LIST,
	COLUMN_ENCODING,
	COLUMN_LAST_BLOCK,
	COLUMN_BLOCKS,
	COLUMN_COUNT
};

#define MAX_REACH_BITS 54

static TableSpec position_lists = {
	.name = "position_lists",
	.column_count = COLUMN_COUNT,
	.index_names = {"position_lists_by_list"},
};

void
lists_lock(void)
{
	log_lock_first();
	store_lock(STORE_LOCK_LISTS, 0, ExclusiveLock);
}

bool
lists_try_lock(void)
{
	log_lock_first();
	return store_try_lock(STORE_LOCK_LISTS, 0, ExclusiveLock);
}

static void
pack_block(StringInfo output, const ListBlock *block)
{
	int64 numbers[] = {block->number,		 block->reach_bits, block->first_position,
					   block->last_position, block->first_key,	block->last_key,
					   block->entry_count,	 block->key_count,	block->bytes};

	for (size_t i = 0; i < lengthof(numbers); i++)
		pack_number(output, numbers[i]);
}

static void
unpack_block(Unpacker *input, ListBlock *block)
{
	block->number = (int32) unpack_number(input);
	block->reach_bits = (int32) unpack_number(input);
	block->first_position = unpack_number(input);
	block->last_position = unpack_number(input);
	block->first_key = unpack_number(input);
	block->last_key = unpack_number(input);
	block->entry_count = unpack_number(input);
	block->key_count = unpack_number(input);
	block->bytes = unpack_number(input);
	input->failed |= block->reach_bits < 0 || block->reach_bits > MAX_REACH_BITS;
}

static void
unpack_blocks(PositionList *list, const bytea *packed)
{
	Unpacker input = unpacker_of(VARDATA_ANY(packed), VARSIZE_ANY_EXHDR(packed));
	int64 count = unpack_number(&input);

	input.failed |= count < 0 || count > input.end - input.next;
	list->block_count = input.failed ? 0 : (int) count;
	list->blocks = palloc(list->block_count * sizeof(ListBlock));
	for (int i = 0; i < list->block_count; i++)
		unpack_block(&input, &list->blocks[i]);
	if (input.failed || !PG_VALID_BE_ENCODING(list->encoding))
		ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
				errmsg("position list %d is damaged", list->id),
				errhint("Restore the store from a backup."));
}

PositionList *
list_read(int32 id, Snapshot snapshot)
{
	RowCopy row = store_table_fetch(&position_lists, 0, snapshot, ForwardScanDirection,
									BOUND_EQUAL(0, Int32GetDatum(id)));
	PositionList *list = palloc(sizeof(PositionList));

	*list = (PositionList){
		.id = id,
		.row = row.tid,
		.encoding = row.exists ? DatumGetInt32(row.values[COLUMN_ENCODING]) : GetDatabaseEncoding(),
		.position = DatumGetInt64(row.values[COLUMN_POSITION]),
		.last_block = DatumGetInt32(row.values[COLUMN_LAST_BLOCK]),
	};
	if (row.exists)
	{
		unpack_blocks(list, ROW_POINTER(row, COLUMN_BLOCKS));
		pfree(ROW_POINTER(row, COLUMN_BLOCKS));
	}
	return list;
}

void
list_save(PositionList *list)
{
	StringInfoData packed;
	int64 bytes = 0;

	Assert(store_holds_lock(list_is_archived(list) ? STORE_LOCK_ARCHIVE : STORE_LOCK_LISTS, 0,
							ExclusiveLock));
	initStringInfo(&packed);
	appendStringInfoSpaces(&packed, VARHDRSZ);
	pack_number(&packed, list->block_count);
	for (int i = 0; i < list->block_count; i++)
	{
		pack_block(&packed, &list->blocks[i]);
		bytes += list->blocks[i].bytes;
	}
	SET_VARSIZE(packed.data, packed.len);
	store_table_save(&position_lists, &list->row,
					 (Datum[]){[COLUMN_POSITION] = Int64GetDatum(list->position),
							   [COLUMN_BYTES] = Int64GetDatum(bytes),
							   [COLUMN_LIST] = Int32GetDatum(list->id),
							   [COLUMN_ENCODING] = Int32GetDatum(list->encoding),
							   [COLUMN_LAST_BLOCK] = Int32GetDatum(list->last_block),
							   [COLUMN_BLOCKS] = PointerGetDatum(packed.data)});
}

/* The row stays, so that no other list or block takes a number that an old snapshot still knows. */
void
list_clear(PositionList *list)
{
	Chunks chunks;

	if (!ItemPointerIsValid(&list->row))
		return;
	list_open_chunks(list, &chunks, RowExclusiveLock, SnapshotSelf);
	for (int i = 0; i < list->block_count; i++)
	{
		chunks_ending_in_keys(&chunks, list->blocks[i].number, 0, MAX_KEY);
		while (chunks_next(&chunks))
			chunk_delete(&chunks);
	}
	chunks_close(&chunks);
	list->position = list->block_count = 0;
	list_save(list);
}

void
list_open_chunks(const PositionList *list, Chunks *chunks, LOCKMODE lock, Snapshot snapshot)
{
	chunks_open(chunks, list->id, list_is_archived(list), lock, snapshot);
}

/* A B-tree scan examines all of a page that is within its bounds, so they are kept close. */
static int64
furthest_end(const ListBlock *block, int64 key)
{
	return key + (INT64CONST(1) << block->reach_bits) - 1;
}

bool
block_seek_from_position(Chunks *chunks, const ListBlock *block, int64 key, int64 position)
{
	chunks_ending_with_key(chunks, block->number, key, position, ForwardScanDirection);
	if (chunks_next(chunks))
		return true;
	chunks_ending_in_keys(chunks, block->number, key + 1, furthest_end(block, key));
	return chunks_next(chunks);
}

bool
block_seek(Chunks *chunks, const ListBlock *block, int64 key, int64 position)
{
	ListEntry sought = {key, position};
	ListEntry last;

	/* Most keys end within a chunk, and are found at the first try. */
	chunks_ending_in_keys(chunks, block->number, key, furthest_end(block, key));
	if (!chunks_next(chunks))
		return false;
	last = chunk_last_entry(chunks);
	return entry_compare(&last, &sought) >= 0 ||
		   block_seek_from_position(chunks, block, key, position);
}

void
block_visit(Chunks *chunks, const ListBlock *block, int64 first_key, int64 last_key,
			EntryVisitor visit, void *arg)
{
	ListEntry entries[CHUNK_MAX_ENTRIES];

	chunks_ending_in_keys(chunks, block->number, first_key, furthest_end(block, last_key));
	while (chunks_next(chunks))
	{
		visit(entries, chunk_read(chunks, first_key, last_key, entries), arg);
		if (chunk_last_entry(chunks).key > last_key)
			break;
	}
}
