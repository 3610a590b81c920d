/*
 * block.c
 *		Writing the blocks of a position list, and merging them.
 *
 * A look-up visits every block, and a merge rewrites every entry.  So a block is merged with the
 * newer ones once they have grown to a certain share of it, which keeps both costs logarithmic.
 */
#include "postgres.h"

#include "access/xact.h"
#include "lib/binaryheap.h"
#include "port/pg_bitutils.h"
#include "utils/snapmgr.h"

#include "index/block.h"

/*
 * Workers' lists grow all the time, and their merges compete with appends.  Archived lists grow in
 * large steps, and appends look into them, so they should have few blocks.
 */
#define SHARE_TO_MERGE 7.0
#define ARCHIVED_SHARE_TO_MERGE (1.0 / 16)

/* A smaller block counts as this large, since it takes a row and a look all the same. */
#define LEAST_ENTRIES 256
#define ARCHIVED_LEAST_ENTRIES 4096

/* These bound the time and the buffer pins of one merge. */
#define MAX_MERGED_ENTRIES (16 * 1024 * 1024)
#define MAX_MERGED_BLOCKS 32

typedef struct BlockWriter
{
	Chunks chunks;
	ListBlock block;
	ListEntry previous;
	int count;
	int key_count;
	ListEntry entries[CHUNK_MAX_ENTRIES];
} BlockWriter;

/* A block that is being merged, and deleted as it is read. */
typedef struct Input
{
	Chunks chunks;
	int next;
	int count;
	ListEntry entries[CHUNK_MAX_ENTRIES];
} Input;

static void
start_block(BlockWriter *writer, PositionList *list)
{
	list_open_chunks(list, &writer->chunks, RowExclusiveLock, SnapshotSelf);
	writer->block = (ListBlock){.number = ++list->last_block, .first_position = PG_INT64_MAX};
	writer->previous = (ListEntry){.key = -1};
	writer->count = writer->key_count = 0;
}

static void
store_chunk(BlockWriter *writer)
{
	ListBlock *block = &writer->block;
	uint64 reach = writer->entries[writer->count - 1].key - writer->entries[0].key;

	if (reach > 0)
		block->reach_bits = Max(block->reach_bits, pg_leftmost_one_pos64(reach) + 1);
	block->bytes += chunk_insert(&writer->chunks, block->number, writer->entries, writer->count);
	writer->count = writer->key_count = 0;
}

static inline void
add_entry(BlockWriter *writer, const ListEntry *entry)
{
	ListBlock *block = &writer->block;
	bool is_new_key = entry->key != writer->previous.key;

	/* Two values of one event can have the same hash. */
	if (!is_new_key && entry->position == writer->previous.position)
		return;
	if (writer->count == CHUNK_MAX_ENTRIES || (is_new_key && writer->key_count == CHUNK_MAX_KEYS))
		store_chunk(writer);
	writer->key_count += is_new_key || writer->count == 0;
	writer->entries[writer->count++] = writer->previous = *entry;

	if (block->entry_count++ == 0)
		block->first_key = entry->key;
	block->key_count += is_new_key;
	block->first_position = Min(block->first_position, entry->position);
	block->last_position = Max(block->last_position, entry->position);
}

/* Puts the new block, unless it is empty, in the place of so many from the first on. */
static void
finish_block(BlockWriter *writer, PositionList *list, int first, int replaced)
{
	int added = writer->count > 0 ? 1 : 0;
	ListBlock *blocks = palloc((list->block_count + 1) * sizeof(ListBlock));
	int count = 0;

	if (added > 0)
		store_chunk(writer);
	chunks_close(&writer->chunks);
	CommandCounterIncrement();

	/* A hash that was kept here would outlast the removal of its value. */
	writer->block.first_key = list->id == LIST_TIMES ? writer->block.first_key : 0;
	writer->block.last_key = list->id == LIST_TIMES ? writer->previous.key : MAX_KEY;

	for (int i = 0; i <= list->block_count; i++)
	{
		if (i == first && added > 0)
			blocks[count++] = writer->block;
		if (i < list->block_count && (i < first || i >= first + replaced))
			blocks[count++] = list->blocks[i];
	}
	if (list->blocks != NULL)
		pfree(list->blocks);
	list->blocks = blocks;
	list->block_count = count;
}

void
list_add_block(PositionList *list, const ListEntry *entries, int count)
{
	BlockWriter writer;

	start_block(&writer, list);
	for (int i = 0; i < count; i++)
		add_entry(&writer, &entries[i]);
	finish_block(&writer, list, list->block_count, 0);
}

static bool
advance_input(Input *input)
{
	if (++input->next < input->count)
		return true;
	do
	{
		if (!chunks_next(&input->chunks))
			return false;
		input->count = chunk_read(&input->chunks, 0, MAX_KEY, input->entries);
		chunk_delete(&input->chunks);
	} while (input->count == 0);
	input->next = 0;
	return true;
}

/* A binaryheap keeps its greatest element on top, so that must be the one with the least entry. */
static int
compare_inputs(Datum a, Datum b, void *arg)
{
	const Input *left = (Input *) DatumGetPointer(a);
	const Input *right = (Input *) DatumGetPointer(b);

	return entry_compare(&right->entries[right->next], &left->entries[left->next]);
}

static void
merge(PositionList *list, int first, int count)
{
	Input *inputs = palloc0(count * sizeof(Input));
	binaryheap *heap = binaryheap_allocate(count, compare_inputs, NULL);
	BlockWriter writer;

	start_block(&writer, list);
	for (int i = 0; i < count; i++)
	{
		list_open_chunks(list, &inputs[i].chunks, RowExclusiveLock, SnapshotSelf);
		chunks_ending_in_keys(&inputs[i].chunks, list->blocks[first + i].number, 0, MAX_KEY);
		if (advance_input(&inputs[i]))
			binaryheap_add(heap, PointerGetDatum(&inputs[i]));
	}
	while (!binaryheap_empty(heap))
	{
		Input *least = (Input *) DatumGetPointer(binaryheap_first(heap));

		add_entry(&writer, &least->entries[least->next]);
		if (advance_input(least))
			binaryheap_replace_first(heap, PointerGetDatum(least));
		else
			(void) binaryheap_remove_first(heap);
	}
	for (int i = 0; i < count; i++)
		chunks_close(&inputs[i].chunks);
	finish_block(&writer, list, first, count);
	binaryheap_free(heap);
	pfree(inputs);
}

static int64
weight(const PositionList *list, int block)
{
	return Max(list->blocks[block].entry_count,
			   list_is_archived(list) ? ARCHIVED_LEAST_ENTRIES : LEAST_ENTRIES);
}

/* How many blocks should be merged, from this one on.  1 means none. */
static int
blocks_to_merge(const PositionList *list, int first)
{
	double share = list_is_archived(list) ? ARCHIVED_SHARE_TO_MERGE : SHARE_TO_MERGE;
	int64 own = weight(list, first);
	int64 newer = 0;
	int count = 1;

	for (; first + count < list->block_count; count++)
	{
		int64 next = weight(list, first + count);

		/* No more will fit, so this is the last chance to at least double the block. */
		if (count == MAX_MERGED_BLOCKS || own + newer + next > MAX_MERGED_ENTRIES)
		{
			share = Min(share, 1);
			break;
		}
		newer += next;
	}
	return (double) newer >= share * (double) own ? count : 1;
}

void
list_merge_blocks(PositionList *list)
{
	int before;

	do
	{
		before = list->block_count;
		for (int first = 0; first < list->block_count; first++)
		{
			int count = blocks_to_merge(list, first);

			if (count > 1)
				merge(list, first, count);
		}
	} while (list->block_count < before);
}
