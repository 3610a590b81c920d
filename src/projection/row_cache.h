/*
 * row_cache.h
 *		The rows that a pass has touched, held in memory until it writes them.
 */
#ifndef PROJECTION_ROW_CACHE_H
#define PROJECTION_ROW_CACHE_H

#include "consumer/parking.h"
#include "model/code.h"
#include "projection/staging.h"

typedef struct CachedRow
{
	text *key;
	ParkedKey *parked; /* or NULL */
	bool parked_changed;

	bool loaded;
	bool changed;
	bool is_staged;
	Row row; /* NULL if the key has none */
	Size row_capacity;
	RowPlace place;	  /* the key's values, and the rest unless it is staged */
	StagedRow staged; /* if it is */
} CachedRow;

typedef struct RowCache RowCache;

extern RowCache *row_cache_open(Code *code, Parking *parking, bool stage_all);
extern CachedRow *row_cache_find(RowCache *states, const text *key, uint32 hash);
extern void cached_row_parse_key(RowCache *states, CachedRow *state);
extern void cached_row_load(RowCache *states, CachedRow *state);
extern void cached_row_set(RowCache *states, CachedRow *state, Row row, int64 position);
extern void cached_row_write(RowCache *states, CachedRow *state);
extern bool row_cache_is_full(const RowCache *states);
extern void row_cache_flush(RowCache *states);
extern void row_cache_close(RowCache *states);

#endif
