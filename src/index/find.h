/*
 * find.h
 *		The candidates that the indexes have for a value.
 */
#ifndef INDEX_FIND_H
#define INDEX_FIND_H

#include "datatype/timestamp.h"

#include "index/candidates.h"

/* Which notes an entry may have. */
typedef struct NoteSet
{
	uint64 words[4];
} NoteSet;

/* find_keys.c.  This has only what the list has reached.  The notes may be NULL, for any. */
extern Candidates *find_listed(Finder *finder, OpenList *open, int64 key, const NoteSet *notes);

/* These include every position that their list has yet to reach. */
extern Candidates *find_any_key(Finder *finder, OpenList *open, const int64 *keys, int count);
extern Candidates *find_types(Finder *finder, const NameSet *types);
extern Candidates *find_tenants(Finder *finder, const NameSet *tenants);
extern Candidates *find_correlated(Finder *finder, const text *category, const text *correlation);

/* find_times.c.  The range includes both ends. */
extern Candidates *find_times(Finder *finder, TimestampTz earliest, TimestampTz latest);

/* find_tags.c.  The types, if any, only make the set smaller. */
extern Candidates *find_live_tag(Finder *finder, const text *tag, const NameSet *types);
extern Candidates *find_tag(Finder *finder, const text *tag, const NameSet *types);

/* Where the last candidate's event may be in the events table, or NULL. */
extern ItemPointer candidates_row_hint(Candidates *candidates);

/* Says that the last candidate had no event, so that later searches may be spared it. */
extern void candidates_report_miss(Candidates *candidates);

#endif
