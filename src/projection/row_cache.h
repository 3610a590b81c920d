/*
 * row_cache.h
 *		The rows that a fold has touched, held in memory until they are flushed.
 */
#ifndef PROJECTION_ROW_CACHE_H
#define PROJECTION_ROW_CACHE_H

#include "consumer/parking.h"
#include "model/code.h"
#include "projection/staging.h"

/* Where a key's row is read from and written to. */
typedef enum RowHome
{
	HOME_TABLE,	  /* the read model, where readers see it */
	HOME_STAGING, /* staged_rows, during a rebuild */
	HOME_MEMORY,  /* nowhere: the caller sets the first row, and takes the last */
} RowHome;

typedef struct CachedRow
{
	text *key;
	ParkedKey *parked; /* NULL if the key is not parked */
	bool held_events_changed;

	RowHome home;
	bool loaded;
	bool changed;
	Row row; /* NULL if the key has none */
	Size row_capacity;
	RowPlace place;	  /* of which only the key's values are used outside HOME_TABLE */
	StagedRow staged; /* for HOME_STAGING */
} CachedRow;

typedef struct RowCache RowCache;

extern RowCache *row_cache_open(Code *code, Parking *parking, RowHome home);
extern CachedRow *row_cache_find(RowCache *cache, const text *key, uint32 hash);
extern bool row_cache_is_full(const RowCache *cache);
extern void row_cache_flush(RowCache *cache);
extern void row_cache_close(RowCache *cache);

extern void cached_row_parse_key(RowCache *cache, CachedRow *cached);
extern void cached_row_load(RowCache *cache, CachedRow *cached);
extern void cached_row_set(RowCache *cache, CachedRow *cached, Row row, int64 position);
extern void cached_row_write(RowCache *cache, CachedRow *cached);

/* For undoing one event, along with its subtransaction. */
extern CachedRow cached_row_copy(const CachedRow *cached);
extern void cached_row_restore(RowCache *cache, CachedRow *cached, const CachedRow *copy);
extern void cached_row_note_parked(RowCache *cache, CachedRow *cached, int64 position);

#endif
