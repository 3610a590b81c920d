/*
 * row_cache.c
 *		The rows that a fold has touched, held in memory until they are flushed.
 *
 * Temporary results go into the code's scratch context, which is reset for each event.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/datum.h"
#include "utils/memutils.h"

#include "core/text.h"
#include "model/watchdog.h"
#include "projection/differences.h"
#include "projection/row_cache.h"

#define MAX_CACHE_BYTES ((Size) 48 * 1024 * 1024)

typedef struct Entry
{
	const text *key;
	CachedRow *cached;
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
	RowHome home;	  /* except for keys that are being rebuilt by themselves */
	bool staging_is_open;
	Staging staging;

	MemoryContext context;
	entries_hash *entries;
	List *in_order; /* rows are written in the order first touched, as one event at a time would */
};

RowCache *
row_cache_open(Code *code, Parking *parking, RowHome home)
{
	RowCache *cache = palloc0(sizeof(RowCache));

	cache->code = code;
	cache->parking = parking;
	cache->home = home;
	cache->staging_is_open =
		code->model != NULL && (home == HOME_STAGING || (parking != NULL && parking->any_parked));
	if (cache->staging_is_open)
		staging_open(&cache->staging, code->projection);
	cache->context =
		AllocSetContextCreate(CurrentMemoryContext, "row cache", ALLOCSET_DEFAULT_SIZES);
	cache->entries = entries_create(cache->context, 16, NULL);
	return cache;
}

/* What has not been flushed is lost. */
void
row_cache_close(RowCache *cache)
{
	if (cache->staging_is_open)
		staging_close(&cache->staging);
	MemoryContextDelete(cache->context);
}

/* The result holds until the next flush.  A new one has yet to be loaded. */
CachedRow *
row_cache_find(RowCache *cache, const text *key, uint32 hash)
{
	bool found;
	Entry *entry = entries_insert_hash(cache->entries, key, hash, &found);
	MemoryContext caller;
	CachedRow *cached;

	if (found)
		return entry->cached;

	caller = MemoryContextSwitchTo(cache->context);
	entry->cached = cached = palloc0(sizeof(CachedRow));
	entry->key = cached->key = text_copy(key);
	cached->parked = cache->parking != NULL ? parking_find(cache->parking, key) : NULL;
	cached->home =
		cached->parked != NULL && key_is_staged(cached->parked) ? HOME_STAGING : cache->home;
	cached->loaded = cached->home == HOME_MEMORY;
	cache->in_order = lappend(cache->in_order, cached);
	MemoryContextSwitchTo(caller);
	return cached;
}

/* This can fail for one key alone, such as a stream's name that is too long for its column. */
void
cached_row_parse_key(RowCache *cache, CachedRow *cached)
{
	MemoryContext caller;

	if (cached->place.key_values != NULL)
		return;
	caller = MemoryContextSwitchTo(cache->context);
	cached->place.key_values = key_to_values(cache->code->model->key, cached->key);
	MemoryContextSwitchTo(caller);
}

static void
keep_row(RowCache *cache, CachedRow *cached, Row row)
{
	Size size = row != NULL ? HeapTupleHeaderGetDatumLength(row) : 0;

	if (row == cached->row)
		return;
	if (cached->row != NULL && (row == NULL || size > cached->row_capacity))
	{
		pfree(cached->row);
		cached->row = NULL;
	}
	if (row == NULL)
		return;
	if (cached->row == NULL)
	{
		cached->row = MemoryContextAlloc(cache->context, size);
		cached->row_capacity = size;
	}
	memmove(cached->row, row, size);
}

void
cached_row_load(RowCache *cache, CachedRow *cached)
{
	Code *code = cache->code;
	MemoryContext caller;

	/* Where triggers run, writing one row may have changed any other. */
	if (cached->loaded && (cached->home != HOME_TABLE || !code->model->needs_sql))
		return;

	caller = MemoryContextSwitchTo(code->scratch);
	if (cached->home == HOME_STAGING)
	{
		cached->staged = staging_fetch(&cache->staging, cached->key);
		keep_row(cache, cached, cached->staged.row);
	}
	else
		keep_row(cache, cached, model_fetch(code->model, &cached->place));
	cached->loaded = true;
	MemoryContextSwitchTo(caller);
}

/* Equal rows may differ in their bytes, which only costs a needless write. */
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

/* Keeps what the event at that position has made of the row. */
void
cached_row_set(RowCache *cache, CachedRow *cached, Row row, int64 position)
{
	Model *model = cache->code->model;

	if (cached->home == HOME_STAGING && row != NULL &&
		(cached->row == NULL || model->unique_columns == NULL ||
		 !model_same_columns(model, cached->row, row, model->unique_columns)))
		cached->staged.changed_by = position;
	Assert(cached->loaded);
	cached->changed = cached->changed || !same_bytes(cached->row, row);
	keep_row(cache, cached, row);
}

void
cached_row_write(RowCache *cache, CachedRow *cached)
{
	MemoryContext caller;

	Assert(cached->home != HOME_MEMORY);
	if (!cached->changed)
		return;
	caller = MemoryContextSwitchTo(cache->code->scratch);
	if (cached->home == HOME_STAGING)
	{
		cached->staged.row = cached->row;
		staging_write(&cache->staging, cached->key, &cached->staged);
	}
	else
		model_write(cache->code->model, &cached->place, cached->row);
	cached->changed = false;
	MemoryContextSwitchTo(caller);
}

/* In the current memory context. */
CachedRow
cached_row_copy(const CachedRow *cached)
{
	CachedRow copy = *cached;

	if (cached->row != NULL)
		copy.row = (Row) DatumGetPointer(datumCopy(PointerGetDatum(cached->row), false, -1));
	return copy;
}

void
cached_row_restore(RowCache *cache, CachedRow *cached, const CachedRow *copy)
{
	keep_row(cache, cached, copy->row);
	cached->changed = copy->changed;
	cached->place = copy->place;
	cached->staged = copy->staged;
}

/* For a key that has just failed.  Held events that are not saved yet stay counted. */
void
cached_row_note_parked(RowCache *cache, CachedRow *cached, int64 position)
{
	if (cached->parked == NULL)
		cached->parked = MemoryContextAllocZero(cache->context, sizeof(ParkedKey));
	*cached->parked = (ParkedKey){.consumer = cache->parking->consumer,
								  .key = cached->key,
								  .state = KEY_FAILED,
								  .resume_after = position - 1,
								  .held_events = cached->parked->held_events};
}

bool
row_cache_is_full(const RowCache *cache)
{
	return cache->context->mem_allocated > MAX_CACHE_BYTES;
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

/* Writes all that has changed, and empties the cache. */
void
row_cache_flush(RowCache *cache)
{
	const Consumer *consumer = cache->code->projection->consumer;
	bool notes_keys =
		cache->in_order != NIL && cache->code->model != NULL && differences_are_sought(consumer);
	ListCell *cell;

	foreach(cell, cache->in_order)
	{
		CachedRow *cached = lfirst(cell);

		CHECK_FOR_INTERRUPTS();
		watchdog_note_progress();
		code_reset(cache->code);
		cached_row_write(cache, cached);
		if (notes_keys)
			difference_note(consumer, cached->key);
		if (cached->held_events_changed)
			save_held_events(cached->parked);
	}
	CommandCounterIncrement();

	MemoryContextReset(cache->context);
	cache->entries = entries_create(cache->context, 16, NULL);
	cache->in_order = NIL;
}
