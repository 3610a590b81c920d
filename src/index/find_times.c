/*
 * find_times.c
 *		The candidates for a range of times.
 *
 * Times need not rise with positions: clocks step, and imports bring their own.  So a block's entries
 * in the range are all collected and sorted, when the search first comes to that block.
 */
#include "postgres.h"

#include "index/find.h"
#include "index/keys.h"

typedef struct TimeRange
{
	Candidates base;
	OpenList *open;
	int64 first_key;
	int64 last_key;
	int block; /* the next to look into */
	int blocks_left;
	Spans *spans;	   /* those of the block before, or NULL */
	Candidates *found; /* the same */
} TimeRange;

static void
collect(const ListEntry *entries, int count, void *spans)
{
	for (int i = 0; i < count; i++)
		spans_add(spans, entries[i].position, entries[i].position);
}

static void
read_block(TimeRange *range, const ListBlock *block, int64 from)
{
	Finder *finder = range->base.finder;
	bool forward = ScanDirectionIsForward(finder->direction);

	if (block->last_key < range->first_key || block->first_key > range->last_key ||
		(forward ? block->last_position : -block->first_position) < from ||
		(forward ? block->first_position : -block->last_position) > finder->last_rank)
		return;

	if (range->spans != NULL)
		spans_free(range->spans);
	range->spans = spans_new(finder);
	if (block->first_key >= range->first_key && block->last_key <= range->last_key)
		spans_add(range->spans, block->first_position, block->last_position);
	else
		block_visit(finder_chunks(finder, range->open), block, range->first_key, range->last_key,
					collect, range->spans);
	range->found = spans_finish(range->spans);
}

static int64
advance_range(Candidates *candidates, int64 from)
{
	TimeRange *range = (TimeRange *) candidates;

	while (range->found == NULL || candidates_seek(range->found, from) == NO_RANK)
	{
		MemoryContext caller;

		if (range->blocks_left == 0)
			return NO_RANK;
		caller = MemoryContextSwitchTo(candidates->finder->memory);
		read_block(range, &range->open->list->blocks[range->block], from);
		MemoryContextSwitchTo(caller);
		range->block += candidates->finder->direction;
		range->blocks_left--;
	}
	return range->found->rank;
}

Candidates *
find_times(Finder *finder, TimestampTz earliest, TimestampTz latest)
{
	TimeRange *range = candidates_new(finder, sizeof(TimeRange), advance_range);

	range->open = finder_list(finder, LIST_TIMES);
	range->first_key = key_of_time(earliest);
	range->last_key = key_of_time(latest);
	range->blocks_left = range->open->list->block_count;
	range->block = ScanDirectionIsForward(finder->direction) ? 0 : range->blocks_left - 1;
	return any_of(finder, list_make2(range, positions_beyond(finder, range->open->list->position)));
}
