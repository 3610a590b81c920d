/*
 * find_tags.c
 *		The candidates for a tag.
 *
 * Live events are in a B-tree, which has uncommitted ones too, and archived events are in a position
 * list.  The B-tree is read in batches, so a search holds one buffer pin however many tags it has.
 */
#include "postgres.h"

#include "index/find.h"
#include "index/keys.h"
#include "index/tags.h"

#define BATCH_ENTRIES 64

typedef struct LiveTag
{
	Candidates base;
	const text *tag;
	const NameSet *types;
	int count;
	int next;
	bool is_last_batch;
	int64 *ranks; /* NULL until there is an entry */
	ItemPointerData *row_hints;
} LiveTag;

static void
take_entry(LiveTag *live, const TagEntry *entry)
{
	Finder *finder = live->base.finder;

	if (live->ranks == NULL)
	{
		live->ranks = MemoryContextAlloc(finder->memory, BATCH_ENTRIES * sizeof(int64));
		live->row_hints =
			MemoryContextAlloc(finder->memory, BATCH_ENTRIES * sizeof(ItemPointerData));
	}
	live->ranks[live->count] = entry->position * finder->direction;
	live->row_hints[live->count++] = entry->row_hint;
}

static void
fetch_batch(LiveTag *live, int64 from)
{
	Finder *finder = live->base.finder;
	int64 near = from * finder->direction;
	int64 far = finder->last_rank * finder->direction;

	live->count = live->next = 0;
	tag_entries_seek(finder->tag_entries, live->tag, Min(near, far), Max(near, far));
	for (int seen = 0; seen < BATCH_ENTRIES || live->count == 0; seen++)
	{
		TagEntry entry;

		live->is_last_batch = !tag_entries_next(finder->tag_entries, finder->direction, &entry);
		if (live->is_last_batch)
			break;
		if (set_has_prefix(live->types, entry.type_prefix))
			take_entry(live, &entry);
	}
}

static int64
advance_live_tag(Candidates *candidates, int64 from)
{
	LiveTag *live = (LiveTag *) candidates;

	for (;;)
	{
		MemoryContext caller;

		for (; live->next < live->count; live->next++)
			if (live->ranks[live->next] >= from)
				return live->ranks[live->next];
		if (live->is_last_batch)
			return NO_RANK;
		caller = MemoryContextSwitchTo(candidates->finder->memory);
		fetch_batch(live, from);
		MemoryContextSwitchTo(caller);
	}
}

Candidates *
find_live_tag(Finder *finder, const text *tag, const NameSet *types)
{
	LiveTag *live = candidates_new(finder, sizeof(LiveTag), advance_live_tag);

	if (finder->tag_entries == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(finder->memory);

		store_table_open(&finder->tags, &stored_tags, AccessShareLock);
		finder->tag_entries = tag_entries_open(&finder->tags, finder->snapshot);
		MemoryContextSwitchTo(caller);
	}
	live->tag = tag;
	live->types = types;
	return &live->base;
}

static NoteSet *
notes_of_types(const PositionList *list, const NameSet *types)
{
	NoteSet *notes = palloc0(sizeof(NoteSet));

	for (int i = 0; i < types->count; i++)
	{
		uint8 note = (uint8) key_of_bytes(list, types->names[i].bytes, types->names[i].length);

		notes->words[note / 64] |= UINT64CONST(1) << note % 64;
	}
	return notes;
}

Candidates *
find_tag(Finder *finder, const text *tag, const NameSet *types)
{
	Candidates *live = find_live_tag(finder, tag, types);
	OpenList *archived = finder_list(finder, LIST_ARCHIVED_TAGS);
	const PositionList *list = archived->list;

	if (list->block_count == 0)
		return live;
	return any_of(
		finder, list_make2(live, find_listed(finder, archived, key_of_text(list, tag),
											 types != NULL ? notes_of_types(list, types) : NULL)));
}

static LiveTag *
live_origin(Candidates *candidates)
{
	return candidates->origin->advance == advance_live_tag ? (LiveTag *) candidates->origin : NULL;
}

ItemPointer
candidates_row_hint(Candidates *candidates)
{
	LiveTag *live = live_origin(candidates);

	return live != NULL ? &live->row_hints[live->next] : NULL;
}

void
candidates_report_miss(Candidates *candidates)
{
	Finder *finder = candidates->finder;
	LiveTag *live = live_origin(candidates);

	if (live != NULL)
		tag_entry_drop_if_dead(&finder->tags, live->tag, candidates->rank * finder->direction,
							   finder->snapshot);
}
