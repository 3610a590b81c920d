/*
 * chunk.h
 *		The rows that hold the entries of position lists.
 */
#ifndef INDEX_CHUNK_H
#define INDEX_CHUNK_H

#include "core/packing.h"
#include "core/table.h"

/* A look-up unpacks all the keys of a chunk, so there are fewer of them than of entries. */
#define CHUNK_MAX_ENTRIES MAX_PACKED_VALUES
#define CHUNK_MAX_KEYS 128

/* Entries are in order of key, and then of position. */
typedef struct ListEntry
{
	int64 key;
	int64 position;
	uint8 note; /* whatever spares a reader fetching the event */
} ListEntry;

static inline int
entry_compare(const ListEntry *a, const ListEntry *b)
{
	if (a->key != b->key)
		return a->key < b->key ? -1 : 1;
	return (a->position > b->position) - (a->position < b->position);
}

/* The chunks of one list, and a scan among them. */
typedef struct Chunks
{
	int32 list;
	Snapshot snapshot;
	Table table;
	TableScan scan;
	bool is_scanning;
} Chunks;

extern void chunks_open(Chunks *chunks, int32 list, bool is_archived, LOCKMODE lock,
						Snapshot snapshot);
extern void chunks_close(Chunks *chunks);

/* These start a scan of a block, by the chunks' last entries. */
extern void chunks_ending_in_keys(Chunks *chunks, int32 block, int64 first_key, int64 last_key);
extern void chunks_ending_with_key(Chunks *chunks, int32 block, int64 key, int64 from_position,
								   ScanDirection direction);
extern bool chunks_next(Chunks *chunks);

/* These apply to the chunk that the scan is on.  There must be room for CHUNK_MAX_ENTRIES. */
extern ListEntry chunk_last_entry(const Chunks *chunks);
extern int chunk_read(const Chunks *chunks, int64 first_key, int64 last_key, ListEntry *entries);
extern void chunk_delete(Chunks *chunks);

/* Returns about how much space that takes. */
extern int chunk_insert(Chunks *chunks, int32 block, const ListEntry *entries, int count);

#endif
