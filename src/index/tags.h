/*
 * tags.h
 *		The index of live events by tag.
 */
#ifndef INDEX_TAGS_H
#define INDEX_TAGS_H

#include "log/event.h"
#include "log/names.h"

#define MAX_TAGS 64
#define TAGS_BY_TAG 0

extern TableSpec stored_tags;

typedef struct Tags
{
	int count;
	text *names[MAX_TAGS]; /* distinct */
} Tags;

extern void event_tags(const Event *event, Tags *tags);
extern bool tags_contain(const Tags *tags, const text *tag);

extern void tags_insert(Table *table, const Event *event, ItemPointer event_row, List **unindexed);
extern void tags_delete(Table *table, const Event *event);

/* An entry need not have an event: it may be uncommitted, aborted or deleted. */
typedef struct TagEntry
{
	int64 position;
	uint16 type_prefix;
	ItemPointerData row_hint;
} TagEntry;

extern IndexScanDesc tag_entries_open(Table *table, Snapshot snapshot);
extern void tag_entries_seek(IndexScanDesc entries, const text *tag, int64 first, int64 last);
extern bool tag_entries_next(IndexScanDesc entries, ScanDirection direction, TagEntry *entry);
extern void tag_entry_drop_if_dead(Table *table, const text *tag, int64 position,
								   Snapshot snapshot);

#endif
