/*
 * candidates.c
 *		Sorted sets of positions that are worked out as they are read, and combining them.
 *
 * An intersection skips ahead in each of its sets in turn, so it costs about as much as the smallest.
 * A union merges its sets with a heap.
 */
#include "postgres.h"

#include "lib/binaryheap.h"
#include "miscadmin.h"
#include "utils/snapmgr.h"

#include "index/candidates.h"
#include "log/event.h"

typedef struct Union
{
	Candidates base;
	binaryheap *heap;
} Union;

typedef struct Intersection
{
	Candidates base;
	List *sets;
} Intersection;

/* Allocates in the current memory context, and so do its sets, here and as they advance. */
Finder *
finder_open(int64 after, int64 through, ScanDirection direction, Snapshot snapshot)
{
	Finder *finder = palloc(sizeof(Finder));
	int64 first = Max(0, Min(after, MAX_POSITION)) + 1;
	int64 last = Max(0, Min(through, MAX_POSITION));
	bool forward = ScanDirectionIsForward(direction);

	/* Any other could show a list's row from before a merge, and its chunks from after. */
	Assert(IsMVCCSnapshot(snapshot));
	*finder = (Finder){.direction = direction,
					   .first_rank = forward ? first : -last,
					   .last_rank = forward ? last : -first,
					   .snapshot = snapshot,
					   .memory = CurrentMemoryContext};
	return finder;
}

OpenList *
finder_list(Finder *finder, int32 id)
{
	MemoryContext caller;
	OpenList *open;
	ListCell *cell;

	foreach(cell, finder->lists)
		if (((OpenList *) lfirst(cell))->list->id == id)
			return lfirst(cell);
	caller = MemoryContextSwitchTo(finder->memory);
	open = palloc0(sizeof(OpenList));
	open->list = list_read(id, finder->snapshot);
	finder->lists = lappend(finder->lists, open);
	MemoryContextSwitchTo(caller);
	return open;
}

/* All sets of one list share a scan, so a search holds few buffer pins however many keys it has. */
Chunks *
finder_chunks(Finder *finder, OpenList *open)
{
	if (!open->has_chunks)
		list_open_chunks(open->list, &open->chunks, AccessShareLock, finder->snapshot);
	open->has_chunks = true;
	return &open->chunks;
}

void
finder_close(Finder *finder)
{
	ListCell *cell;

	foreach(cell, finder->lists)
		if (((OpenList *) lfirst(cell))->has_chunks)
			chunks_close(&((OpenList *) lfirst(cell))->chunks);
	if (finder->tag_entries != NULL)
	{
		index_endscan(finder->tag_entries);
		store_table_close(&finder->tags);
	}
}

void *
candidates_new(Finder *finder, Size size, int64 (*advance)(Candidates *, int64))
{
	Candidates *candidates = MemoryContextAllocZero(finder->memory, size);

	CHECK_FOR_INTERRUPTS();
	*candidates = (Candidates){advance, finder, finder->first_rank - 1, candidates};
	return candidates;
}

int64
candidates_next(Candidates *candidates)
{
	if (candidates->rank == NO_RANK || candidates_seek(candidates, candidates->rank + 1) == NO_RANK)
		return 0;
	return candidates->rank * candidates->finder->direction;
}

/* A binaryheap keeps its greatest element on top, so that must be the one with the lowest rank. */
static int
compare_ranks(Datum a, Datum b, void *arg)
{
	int64 left = ((Candidates *) DatumGetPointer(a))->rank;
	int64 right = ((Candidates *) DatumGetPointer(b))->rank;

	return (left < right) - (left > right);
}

static int64
advance_union(Candidates *candidates, int64 from)
{
	binaryheap *heap = ((Union *) candidates)->heap;

	while (!binaryheap_empty(heap))
	{
		Candidates *first = (Candidates *) DatumGetPointer(binaryheap_first(heap));

		if (first->rank >= from)
		{
			candidates->origin = first->origin;
			return first->rank;
		}
		CHECK_FOR_INTERRUPTS();
		if (candidates_seek(first, from) == NO_RANK)
			(void) binaryheap_remove_first(heap);
		else
			binaryheap_replace_first(heap, PointerGetDatum(first));
	}
	return NO_RANK;
}

/* Of no sets, this is the empty set. */
Candidates *
any_of(Finder *finder, List *sets)
{
	Union *all;
	ListCell *cell;

	if (list_length(sets) == 1)
		return linitial(sets);
	all = candidates_new(finder, sizeof(Union), advance_union);
	all->heap = binaryheap_allocate(list_length(sets), compare_ranks, NULL);
	foreach(cell, sets)
		binaryheap_add(all->heap, PointerGetDatum(lfirst(cell)));
	return &all->base;
}

static int64
advance_intersection(Candidates *candidates, int64 from)
{
	List *sets = ((Intersection *) candidates)->sets;
	int agreeing = 0;

	for (int i = 0; agreeing < list_length(sets) && from != NO_RANK;
		 i = (i + 1) % list_length(sets))
	{
		int64 found = candidates_seek(list_nth(sets, i), from);

		CHECK_FOR_INTERRUPTS();
		agreeing = found == from ? agreeing + 1 : 1;
		from = found;
	}
	candidates->origin = ((Candidates *) linitial(sets))->origin;
	return from;
}

/* There must be at least one set. */
Candidates *
all_of(Finder *finder, List *sets)
{
	Intersection *common;

	Assert(sets != NIL);
	if (list_length(sets) == 1)
		return linitial(sets);
	common = candidates_new(finder, sizeof(Intersection), advance_intersection);
	common->sets = sets;
	return &common->base;
}
