/*
 * row_cache.c
 *		The rows that a pass has touched, held in memory until it writes them.
 *
 * Temporary results go into the code's scratch context, which the pass resets for each event.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "core/text.h"
#include "model/watchdog.h"
#include "projection/row_cache.h"

#define MAX_STATES_BYTES ((Size) 48 * 1024 * 1024)

typedef struct Entry
{
	const text *key;
	CachedRow *state;
	uint32 hash;
	char status;
} Entry;

#define SH_PREFIX entries
#define SH_ELEMENT_TYPE Entry
#define SH_KEY_TYPE const text *
#define SH_KEY key
#define SH_HASH_KEY(table, key) key_hash(key)
#define SH_EQUAL(table, a, b) text_equal(a, b)
#define SH_STORE_HASH
#define SH_GET_HASH(table, entry) ((entry)->hash)
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

struct RowCache
{
	Code *code;
	Parking *parking; /* or NULL */
	bool stage_all;
	bool staging_is_open;
	Staging staging;

	MemoryContext context;
	entries_hash *entries;
	List *in_order; /* as first touched, which is about the order that the rows were created in */
};

RowCache *
row_cache_open(Code *code, Parking *parking, bool stage_all)
{
	RowCache *states = palloc0(sizeof(RowCache));

	states->code = code;
	states->parking = parking;
	states->stage_all = stage_all;
	states->staging_is_open =
		code->model != NULL && (stage_all || (parking != NULL && parking->any_parked));
	if (states->staging_is_open)
		staging_open(&states->staging, code->projection);
	states->context = AllocSetContextCreate(CurrentMemoryContext, "states", ALLOCSET_DEFAULT_SIZES);
	states->entries = entries_create(states->context, 16, NULL);
	return states;
}

/* What has not been flushed is lost. */
void
row_cache_close(RowCache *states)
{
	if (states->staging_is_open)
		staging_close(&states->staging);
	MemoryContextDelete(states->context);
}

/* The state holds until the next flush.  Its row is not loaded yet. */
CachedRow *
row_cache_find(RowCache *states, const text *key, uint32 hash)
{
	bool found;
	Entry *entry = entries_insert_hash(states->entries, key, hash, &found);
	MemoryContext caller;
	CachedRow *state;

	if (found)
		return entry->state;

	caller = MemoryContextSwitchTo(states->context);
	entry->state = state = palloc0(sizeof(CachedRow));
	entry->key = state->key = text_copy(key);
	state->parked = states->parking != NULL ? parking_find(states->parking, key) : NULL;
	state->is_staged = states->stage_all || (state->parked != NULL && key_is_staged(state->parked));
	states->in_order = lappend(states->in_order, state);
	MemoryContextSwitchTo(caller);
	return state;
}

/* Can fail for one key alone, as for a stream's name that is too long for its column. */
void
cached_row_parse_key(RowCache *states, CachedRow *state)
{
	MemoryContext caller;

	if (state->place.key_values != NULL)
		return;
	caller = MemoryContextSwitchTo(states->context);
	state->place.key_values = key_to_values(states->code->model->key, state->key);
	MemoryContextSwitchTo(caller);
}

static void
keep_row(RowCache *states, CachedRow *state, Row row)
{
	Size size = row != NULL ? HeapTupleHeaderGetDatumLength(row) : 0;

	if (row == state->row)
		return;
	if (state->row != NULL && (row == NULL || size > state->row_capacity))
	{
		pfree(state->row);
		state->row = NULL;
	}
	if (row == NULL)
		return;
	if (state->row == NULL)
	{
		state->row = MemoryContextAlloc(states->context, size);
		state->row_capacity = size;
	}
	memmove(state->row, row, size);
}

void
cached_row_load(RowCache *states, CachedRow *state)
{
	Code *code = states->code;
	MemoryContext caller;

	/* Where triggers run, writing one row may have changed any other. */
	if (state->loaded && (state->is_staged || !code->model->needs_sql))
		return;

	caller = MemoryContextSwitchTo(code->scratch);
	if (state->is_staged)
	{
		state->staged = staging_fetch(&states->staging, state->key);
		keep_row(states, state, state->staged.row);
	}
	else
		keep_row(states, state, model_fetch(code->model, &state->place));
	state->loaded = true;
	MemoryContextSwitchTo(caller);
}

/* May take equal rows for different ones, which only costs a write. */
static bool
same_bytes(Row a, Row b)
{
	Size header = offsetof(HeapTupleHeaderData, t_infomask2);

	if (a == NULL || b == NULL)
		return a == b;
	return HeapTupleHeaderGetDatumLength(a) == HeapTupleHeaderGetDatumLength(b) &&
		   memcmp((char *) a + header, (char *) b + header,
				  HeapTupleHeaderGetDatumLength(a) - header) == 0;
}

/* Takes what the event at that position made of the row. */
void
cached_row_set(RowCache *states, CachedRow *state, Row row, int64 position)
{
	Model *model = states->code->model;

	if (state->is_staged && row != NULL &&
		(state->row == NULL || model->unique_columns == NULL ||
		 !model_same_columns(model, state->row, row, model->unique_columns)))
		state->staged.blame = position;
	state->changed = state->changed || !same_bytes(state->row, row);
	keep_row(states, state, row);
}

void
cached_row_write(RowCache *states, CachedRow *state)
{
	MemoryContext caller;

	if (!state->changed)
		return;
	caller = MemoryContextSwitchTo(states->code->scratch);
	if (state->is_staged)
	{
		state->staged.row = state->row;
		staging_write(&states->staging, state->key, &state->staged);
	}
	else
		model_write(states->code->model, &state->place, state->row);
	state->changed = false;
	MemoryContextSwitchTo(caller);
}

bool
row_cache_is_full(const RowCache *states)
{
	return states->context->mem_allocated > MAX_STATES_BYTES;
}

/* The row is read again, since a handler that erases may have scrubbed or removed it meanwhile. */
static void
save_held_events(const ParkedKey *counted)
{
	ParkedKey *parked = parked_key_get(counted->consumer, counted->key);

	parked->held_events = counted->held_events;
	if (parked->state != KEY_NOT_PARKED)
		parked_key_save(parked);
}

/* Writes all that has changed, and forgets every state. */
void
row_cache_flush(RowCache *states)
{
	ListCell *cell;

	foreach(cell, states->in_order)
	{
		CachedRow *state = lfirst(cell);

		CHECK_FOR_INTERRUPTS();
		watchdog_note_progress();
		code_reset(states->code);
		cached_row_write(states, state);
		if (state->parked_changed)
			save_held_events(state->parked);
	}
	CommandCounterIncrement();

	MemoryContextReset(states->context);
	states->entries = entries_create(states->context, 16, NULL);
	states->in_order = NIL;
}
