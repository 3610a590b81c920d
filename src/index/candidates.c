/*
 * candidates.c
 *		Finding the positions that may match a query, in order, from the indexes alone.
 *
 * Each tag and each bare type is a sorted list of positions.  An item intersects its lists by
 * skipping ahead in each in turn, so it costs about as much as its rarest tag, and a heap merges
 * the items.  Lists are fetched in batches, so a query holds one buffer pin however long it is.
 *
 * Going backward, positions are negated into "keys", which always rise.
 */
#include "postgres.h"

#include "lib/binaryheap.h"
#include "miscadmin.h"
#include "utils/builtins.h"

#include "index/tag_query.h"
#include "index/type_blocks.h"

#define BATCH_ENTRIES 64
#define NO_KEY PG_INT64_MAX

typedef struct KeyList
{
	const text *name;
	int64 *keys;
	ItemPointerData *row_hints; /* of a tag's keys */
	int count;
	int next;
	bool is_last_batch;
} KeyList;

/* An item with tags, or one bare type. */
typedef struct Term
{
	const QueryItem *item; /* NULL for a type */
	KeyList *lists;
	int list_count;
	int64 key; /* the next that all its lists have */
} Term;

struct Candidates
{
	ScanDirection direction;
	int64 sign;
	int64 next_key;
	int64 last_key;
	Snapshot snapshot;
	Table tags;
	IndexScanDesc entries;
	Table blocks; /* open only if there are bare types */
	binaryheap *merge;
};

static void
fetch_tag_batch(Candidates *candidates, KeyList *list, const NameSet *types, int64 from)
{
	int64 near = from * candidates->sign;
	int64 far = candidates->last_key * candidates->sign;

	if (list->keys == NULL)
	{
		list->keys = palloc(BATCH_ENTRIES * sizeof(int64));
		list->row_hints = palloc(BATCH_ENTRIES * sizeof(ItemPointerData));
	}
	tag_entries_seek(candidates->entries, list->name, Min(near, far), Max(near, far));
	for (int seen = 0; seen < BATCH_ENTRIES || list->count == 0; seen++)
	{
		TagEntry entry;

		list->is_last_batch = !tag_entries_next(candidates->entries, candidates->direction, &entry);
		if (list->is_last_batch)
			break;
		if (set_has_prefix(types, entry.type_prefix))
		{
			list->keys[list->count] = entry.position * candidates->sign;
			list->row_hints[list->count++] = entry.row_hint;
		}
	}
}

static void
fetch_type_batch(Candidates *candidates, KeyList *list, int64 from)
{
	ArrayType *block =
		type_index_positions(&candidates->blocks, list->name, from * candidates->sign,
							 candidates->direction, candidates->snapshot);
	const int64 *positions;

	list->is_last_batch = block == NULL;
	if (list->is_last_batch)
		return;
	positions = (int64 *) ARR_DATA_PTR(block);
	list->count = ARR_DIMS(block)[0];
	if (list->keys != NULL)
		pfree(list->keys);
	list->keys = palloc(list->count * sizeof(int64));
	for (int i = 0; i < list->count; i++)
		list->keys[i] = candidates->sign > 0 ? positions[i] : -positions[list->count - 1 - i];
	pfree(block);
}

/* The list's first key at or beyond "from". */
static int64
seek_in_list(Candidates *candidates, const Term *term, KeyList *list, int64 from)
{
	while (from <= candidates->last_key)
	{
		CHECK_FOR_INTERRUPTS();
		for (; list->next < list->count; list->next++)
			if (list->keys[list->next] >= from)
				return list->keys[list->next];
		if (list->is_last_batch)
			break;

		list->count = list->next = 0;
		if (term->item != NULL)
			fetch_tag_batch(candidates, list, term->item->types, from);
		else
			fetch_type_batch(candidates, list, from);
	}
	return NO_KEY;
}

static void
advance_term(Candidates *candidates, Term *term)
{
	int agreeing = 0;

	term->key = candidates->next_key;
	for (int i = 0; agreeing < term->list_count; i = (i + 1) % term->list_count)
	{
		int64 found = seek_in_list(candidates, term, &term->lists[i], term->key);

		agreeing = found == term->key ? agreeing + 1 : 1;
		term->key = found;
	}
}

/* A binaryheap keeps its greatest element on top, so that must be the one with the lowest key. */
static int
compare_terms(Datum a, Datum b, void *arg)
{
	int64 left = ((Term *) DatumGetPointer(a))->key;
	int64 right = ((Term *) DatumGetPointer(b))->key;

	return (left < right) - (left > right);
}

static void
add_term(Candidates *candidates, const QueryItem *item, text *const *names, int count)
{
	Term *term = palloc(sizeof(Term));

	*term = (Term){.item = item, .lists = palloc0(count * sizeof(KeyList)), .list_count = count};
	for (int i = 0; i < count; i++)
		term->lists[i].name = names[i];
	advance_term(candidates, term);
	binaryheap_add(candidates->merge, PointerGetDatum(term));
}

/* The query must have items.  Allocates in the current memory context, here and when advancing. */
Candidates *
candidates_open(const TagQuery *query, bool with_bare_types, int64 after, int64 through,
				ScanDirection direction, Snapshot snapshot)
{
	Candidates *candidates = palloc(sizeof(Candidates));
	int type_count = with_bare_types ? query->bare_types->count : 0;
	bool forward = ScanDirectionIsForward(direction);

	*candidates = (Candidates){
		.direction = direction,
		.sign = forward ? 1 : -1,
		.next_key = forward ? after + 1 : -through,
		.last_key = forward ? through : -(after + 1),
		.snapshot = snapshot,
		.merge = binaryheap_allocate(query->count + type_count, compare_terms, NULL),
	};
	store_table_open(&candidates->tags, &stored_tags, AccessShareLock);
	candidates->entries = tag_entries_open(&candidates->tags, snapshot);
	if (type_count > 0)
		store_table_open(&candidates->blocks, &type_blocks, AccessShareLock);

	for (int i = 0; i < query->count; i++)
		if (query->items[i].tag_count > 0)
			add_term(candidates, &query->items[i], query->items[i].tags, query->items[i].tag_count);
	for (int i = 0; i < type_count; i++)
	{
		const HashedName *name = &query->bare_types->names[i];
		text *type = cstring_to_text_with_len(name->bytes, name->length);

		add_term(candidates, NULL, &type, 1);
	}
	return candidates;
}

/* 0 at the end. */
int64
candidates_next(Candidates *candidates)
{
	while (!binaryheap_empty(candidates->merge))
	{
		Term *first = (Term *) DatumGetPointer(binaryheap_first(candidates->merge));

		if (first->key > candidates->last_key)
			break;
		if (first->key >= candidates->next_key)
		{
			candidates->next_key = first->key + 1;
			return first->key * candidates->sign;
		}
		advance_term(candidates, first);
		binaryheap_replace_first(candidates->merge, PointerGetDatum(first));
	}
	return 0;
}

/* Where the last candidate's event may be in the events table, or NULL. */
ItemPointer
candidates_row_hint(Candidates *candidates)
{
	const Term *term = (Term *) DatumGetPointer(binaryheap_first(candidates->merge));

	return term->item != NULL ? &term->lists[0].row_hints[term->lists[0].next] : NULL;
}

/* Says that the last candidate had no event, so that later queries may be spared it. */
void
candidates_report_miss(Candidates *candidates)
{
	const Term *term = (Term *) DatumGetPointer(binaryheap_first(candidates->merge));

	for (int i = 0; term->item != NULL && i < term->list_count; i++)
		tag_entry_drop_if_dead(&candidates->tags, term->lists[i].name, term->key * candidates->sign,
							   candidates->snapshot);
}

void
candidates_close(Candidates *candidates)
{
	if (candidates->blocks.relation != NULL)
		store_table_close(&candidates->blocks);
	index_endscan(candidates->entries);
	store_table_close(&candidates->tags);
}
