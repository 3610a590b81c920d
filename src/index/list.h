/*
 * list.h
 *		A position list: for each key, the positions of the events that have it.
 */
#ifndef INDEX_LIST_H
#define INDEX_LIST_H

#include "index/chunk.h"

/* These numbers are stored. */
enum
{
	LIST_ARCHIVED_TAGS = 1,
	LIST_ARCHIVED_IDS,
	LIST_TYPES,
	LIST_TIMES,
	LIST_SCHEMA_VERSIONS,
	LIST_CORRELATIONS,
	LIST_TENANTS,
	FIRST_LIST_OF_AN_INDEX = 100
};

#define MAX_KEY ((INT64CONST(1) << 54) - 1)

/* One sorted run of entries.  Removing entries leaves these figures as upper bounds. */
typedef struct ListBlock
{
	int32 number;
	int32 reach_bits; /* the keys of one chunk differ by less than 2 to this power */
	int64 first_position;
	int64 last_position;
	int64 first_key; /* these two are 0 and MAX_KEY where keys are hashes */
	int64 last_key;
	int64 entry_count;
	int64 key_count;
	int64 bytes;
} ListBlock;

typedef struct PositionList
{
	int32 id;
	ItemPointerData row; /* invalid if it has never been saved */
	int encoding;
	int64 position;
	int32 last_block; /* numbers are never used again */
	int block_count;
	ListBlock *blocks; /* oldest first */
} PositionList;

/* Its blocks overlap, where those of the workers' lists follow each other in the log. */
static inline bool
list_is_archived(const PositionList *list)
{
	return list->id == LIST_ARCHIVED_TAGS || list->id == LIST_ARCHIVED_IDS;
}

/*
 * Changing a list that workers build takes this lock, to the end of the transaction.  Changing an
 * archived one takes the archive lock, which comes first.  Either's holder may use SnapshotSelf.
 */
extern void lists_lock(void);
extern bool lists_try_lock(void);

/* A list that has never been saved is empty, and at position 0. */
extern PositionList *list_read(int32 id, Snapshot snapshot);
extern void list_save(PositionList *list);
extern void list_clear(PositionList *list);

extern void list_open_chunks(const PositionList *list, Chunks *chunks, LOCKMODE lock,
							 Snapshot snapshot);

/* Moves the scan to the first chunk that ends at or beyond the entry, if it may have that key. */
extern bool block_seek(Chunks *chunks, const ListBlock *block, int64 key, int64 position);

/* The same, without passing the key's earlier chunks, of which removals leave many old versions. */
extern bool block_seek_from_position(Chunks *chunks, const ListBlock *block, int64 key,
									 int64 position);

/* Passes on all entries with keys in the range, some at a time. */
typedef void (*EntryVisitor)(const ListEntry *entries, int count, void *arg);
extern void block_visit(Chunks *chunks, const ListBlock *block, int64 first_key, int64 last_key,
						EntryVisitor visit, void *arg);

#endif
