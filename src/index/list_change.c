/*
 * list_change.c
 *		Adding entries to a position list, or removing some.
 *
 * Either way the entries are collected and sorted, so that each chunk is written once for many.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/snapmgr.h"

#include "index/block.h"
#include "index/list_change.h"

#define MAX_COLLECTED_ENTRIES (256 * 1024)

#define ST_SORT sort_entries
#define ST_ELEMENT_TYPE ListEntry
#define ST_COMPARE(a, b) entry_compare(a, b)
#define ST_CHECK_FOR_INTERRUPTS
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

ListChange *
list_change_start(int32 list, ChangeKind kind)
{
	ListChange *change = palloc(sizeof(ListChange));

	*change = (ListChange){list_read(list, SnapshotSelf), kind, .memory = CurrentMemoryContext,
						   .room = CHUNK_MAX_ENTRIES};
	change->entries = palloc(change->room * sizeof(ListEntry));
	change->saved_position = change->list->position;
	change->saved_last_block = change->list->last_block;
	return change;
}

/* Rewrites the chunk that the scan is on.  Returns how many of the entries that has dealt with. */
static int
remove_from_chunk(Chunks *chunks, int32 block, const ListEntry *unwanted, int unwanted_count)
{
	ListEntry entries[CHUNK_MAX_ENTRIES];
	int count = chunk_read(chunks, 0, MAX_KEY, entries);
	int passed = 0;
	int kept = 0;

	for (int i = 0; i < count; i++)
	{
		bool stays = true;

		for (; passed < unwanted_count && entry_compare(&unwanted[passed], &entries[i]) <= 0;
			 passed++)
			stays = entry_compare(&unwanted[passed], &entries[i]) != 0;
		if (stays)
			entries[kept++] = entries[i];
	}
	if (kept < count)
		chunk_delete(chunks);
	if (kept < count && kept > 0)
		(void) chunk_insert(chunks, block, entries, kept);
	return Max(passed, 1);
}

/* So that a copy which lacks an archived list's chunks can be told from one that needs none. */
static void
drop_empty_blocks(PositionList *list, Chunks *chunks)
{
	int before = list->block_count;

	list->block_count = 0;
	for (int i = 0; i < before; i++)
	{
		chunks_ending_in_keys(chunks, list->blocks[i].number, 0, MAX_KEY);
		if (chunks_next(chunks))
			list->blocks[list->block_count++] = list->blocks[i];
	}
	if (list->block_count < before)
		list_save(list);
}

static void
remove_entries(PositionList *list, const ListEntry *entries, int count)
{
	Chunks chunks;

	list_open_chunks(list, &chunks, RowExclusiveLock, SnapshotSelf);
	for (int i = 0; i < list->block_count; i++)
	{
		const ListBlock *block = &list->blocks[i];

		CHECK_FOR_INTERRUPTS();
		for (const ListEntry *next = entries; next < entries + count;)
			if (next->position >= block->first_position && next->position <= block->last_position &&
				block_seek_from_position(&chunks, block, next->key, next->position))
				next +=
					remove_from_chunk(&chunks, block->number, next, (int) (entries + count - next));
			else
				next++;
	}
	if (list_is_archived(list))
		drop_empty_blocks(list, &chunks);
	chunks_close(&chunks);
	CommandCounterIncrement();
}

static void
apply_collected(ListChange *change)
{
	MemoryContext caller;

	if (change->count == 0)
		return;
	caller = MemoryContextSwitchTo(change->memory);
	sort_entries(change->entries, change->count);
	if (change->kind == ADD_ENTRIES)
		list_add_block(change->list, change->entries, change->count);
	else
		remove_entries(change->list, change->entries, change->count);
	change->count = 0;
	MemoryContextSwitchTo(caller);
}

void
list_change_add(ListChange *change, ListEntry entry)
{
	Assert(entry.key >= 0 && entry.key <= MAX_KEY);
	if (unlikely(change->count == MAX_COLLECTED_ENTRIES))
		apply_collected(change);
	else if (unlikely(change->count == change->room))
	{
		change->room *= 2;
		change->entries = repalloc(change->entries, change->room * sizeof(ListEntry));
	}
	change->entries[change->count++] = entry;
}

/*
 * A removal leaves the row of a worker's list alone.  Were it to rewrite one that is newer than the
 * transaction's snapshot, that snapshot would show the row, but not the blocks that it names.
 */
void
list_change_finish(ListChange *change)
{
	PositionList *list = change->list;

	apply_collected(change);
	pfree(change->entries);
	if (list->last_block != change->saved_last_block)
		list_merge_blocks(list);
	if (list->last_block != change->saved_last_block || list->position != change->saved_position)
		list_save(list);
}
