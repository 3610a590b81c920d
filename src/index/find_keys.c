/*
 * find_keys.c
 *		The candidates that a position list has for a key.
 *
 * They are read one chunk at a time, so a search that stops early or skips ahead reads little.
 */
#include "postgres.h"

#include "index/find.h"
#include "index/keys.h"

/* One key, in blocks that follow each other in the log. */
typedef struct KeyRun
{
	Candidates base;
	OpenList *open;
	int64 key;
	const NoteSet *notes;
	int block; /* the next to look into */
	int blocks_left;
	int64 read_through; /* the rank up to which chunks have been read */
	int64 *ranks;
	int count;
	int next;
} KeyRun;

/* Reads the chunk that has the key's nearest entry from the position on, if there is one. */
static int
read_nearest(KeyRun *run, const ListBlock *block, int64 position, ListEntry *entries)
{
	Finder *finder = run->base.finder;
	Chunks *chunks = finder_chunks(finder, run->open);
	int count = 0;

	if (block_seek(chunks, block, run->key, position))
		count = chunk_read(chunks, run->key, run->key, entries);
	if (ScanDirectionIsForward(finder->direction))
		return count > 0 && entries[count - 1].position >= position ? count : 0;
	if (count > 0 && entries[0].position <= position)
		return count;

	chunks_ending_with_key(chunks, block->number, run->key, position, BackwardScanDirection);
	return chunks_next(chunks) ? chunk_read(chunks, run->key, run->key, entries) : 0;
}

static void
take_entries(KeyRun *run, const ListEntry *entries, int count)
{
	ScanDirection direction = run->base.finder->direction;

	if (run->ranks != NULL)
		pfree(run->ranks);
	run->ranks = palloc(count * sizeof(int64));
	run->count = run->next = 0;
	for (int i = 0; i < count; i++)
	{
		const ListEntry *entry = &entries[ScanDirectionIsForward(direction) ? i : count - 1 - i];

		run->read_through = Max(run->read_through, entry->position * direction);
		if (run->notes == NULL || (run->notes->words[entry->note / 64] >> entry->note % 64 & 1))
			run->ranks[run->count++] = entry->position * direction;
	}
}

static void
read_more(KeyRun *run, int64 from)
{
	Finder *finder = run->base.finder;
	const ListBlock *block = &run->open->list->blocks[run->block];
	bool forward = ScanDirectionIsForward(finder->direction);
	int64 first_rank = forward ? block->first_position : -block->last_position;
	int64 last_rank = forward ? block->last_position : -block->first_position;
	ListEntry entries[CHUNK_MAX_ENTRIES];
	bool is_done = true;
	int count = 0;

	if (from <= last_rank && Max(from, first_rank) <= finder->last_rank)
		count = read_nearest(run, block, from * finder->direction, entries);
	if (count > 0)
	{
		take_entries(run, entries, count);
		is_done = run->read_through < from ||
				  (forward && chunk_last_entry(&run->open->chunks).key > run->key);
	}
	if (is_done)
	{
		run->block += finder->direction;
		run->blocks_left--;
	}
}

static int64
advance_run(Candidates *candidates, int64 from)
{
	KeyRun *run = (KeyRun *) candidates;

	for (;;)
	{
		MemoryContext caller;

		for (; run->next < run->count; run->next++)
			if (run->ranks[run->next] >= from)
				return run->ranks[run->next];
		if (run->blocks_left == 0)
			return NO_RANK;
		caller = MemoryContextSwitchTo(candidates->finder->memory);
		read_more(run, Max(from, run->read_through + 1));
		MemoryContextSwitchTo(caller);
	}
}

static Candidates *
new_run(Finder *finder, OpenList *open, int64 key, const NoteSet *notes, int first_block,
		int block_count)
{
	KeyRun *run = candidates_new(finder, sizeof(KeyRun), advance_run);

	run->open = open;
	run->key = key;
	run->notes = notes;
	run->block = first_block + (ScanDirectionIsForward(finder->direction) ? 0 : block_count - 1);
	run->blocks_left = block_count;
	run->read_through = finder->first_rank - 1;
	return &run->base;
}

Candidates *
find_listed(Finder *finder, OpenList *open, int64 key, const NoteSet *notes)
{
	List *runs = NIL;

	if (!list_is_archived(open->list))
		return new_run(finder, open, key, notes, 0, open->list->block_count);
	for (int i = 0; i < open->list->block_count; i++)
		runs = lappend(runs, new_run(finder, open, key, notes, i, 1));
	return any_of(finder, runs);
}

Candidates *
find_any_key(Finder *finder, OpenList *open, const int64 *keys, int count)
{
	List *sets = list_make1(positions_beyond(finder, open->list->position));

	for (int i = 0; i < count; i++)
		sets = lappend(sets, find_listed(finder, open, keys[i], NULL));
	return any_of(finder, sets);
}

static Candidates *
find_names(Finder *finder, int32 list, const NameSet *names)
{
	OpenList *open = finder_list(finder, list);
	int64 *keys = palloc(names->count * sizeof(int64));

	for (int i = 0; i < names->count; i++)
		keys[i] = key_of_bytes(open->list, names->names[i].bytes, names->names[i].length);
	return find_any_key(finder, open, keys, names->count);
}

Candidates *
find_types(Finder *finder, const NameSet *types)
{
	return find_names(finder, LIST_TYPES, types);
}

Candidates *
find_tenants(Finder *finder, const NameSet *tenants)
{
	return find_names(finder, LIST_TENANTS, tenants);
}

/* The events of the category that Message DB may take to be correlated with the other. */
Candidates *
find_correlated(Finder *finder, const text *category, const text *correlation)
{
	OpenList *open = finder_list(finder, LIST_CORRELATIONS);
	int64 keys[] = {key_of_correlation(open->list, category, correlation), KEY_OF_UNKNOWN};

	return find_any_key(finder, open, keys, lengthof(keys));
}
