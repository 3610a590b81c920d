/*
 * candidates.h
 *		Sorted sets of positions that are worked out as they are read, and combining them.
 *
 * A candidate is a position at which an event may match.  The reader fetches it and checks.
 */
#ifndef INDEX_CANDIDATES_H
#define INDEX_CANDIDATES_H

#include "index/list.h"
#include "log/names.h"

/* A rank is a position, negated if the search runs backward, so that ranks always rise. */
#define NO_RANK PG_INT64_MAX

/* What the sets of one search share.  They all last until it is closed. */
typedef struct Finder
{
	ScanDirection direction;
	int64 first_rank;
	int64 last_rank;
	Snapshot snapshot;
	MemoryContext memory;
	List *lists; /* those that have been opened, as OpenList */
	Table tags;
	IndexScanDesc tag_entries; /* NULL until that table is open */
} Finder;

typedef struct OpenList
{
	PositionList *list;
	Chunks chunks;
	bool has_chunks;
} OpenList;

/* Searches (after, through].  The snapshot must be an MVCC one. */
extern Finder *finder_open(int64 after, int64 through, ScanDirection direction, Snapshot snapshot);
extern OpenList *finder_list(Finder *finder, int32 id);
extern Chunks *finder_chunks(Finder *finder, OpenList *open);
extern void finder_close(Finder *finder);

typedef struct Candidates
{
	int64 (*advance)(struct Candidates *candidates, int64 from);
	Finder *finder;
	int64 rank;				   /* the last answer */
	struct Candidates *origin; /* the set, itself or one within, that proposed it */
} Candidates;

/* Allocates a struct that starts with these fields. */
extern void *candidates_new(Finder *finder, Size size, int64 (*advance)(Candidates *, int64));

/* The first candidate's rank at or beyond "from", which must never go down; or NO_RANK. */
static inline int64
candidates_seek(Candidates *candidates, int64 from)
{
	if (candidates->rank < from)
	{
		int64 last = candidates->finder->last_rank;
		int64 rank = from <= last ? candidates->advance(candidates, from) : NO_RANK;

		candidates->rank = rank <= last ? rank : NO_RANK;
	}
	return candidates->rank;
}

/* The position after the last answer, or 0 at the end. */
extern int64 candidates_next(Candidates *candidates);

extern Candidates *any_of(Finder *finder, List *sets);
extern Candidates *all_of(Finder *finder, List *sets);

/* spans.c: sets that are held in memory. */
typedef struct Spans Spans;

extern Spans *spans_new(Finder *finder);
extern void spans_add(Spans *spans, int64 first_position, int64 last_position);
extern Candidates *spans_finish(Spans *spans);
extern void spans_free(Spans *spans);
extern Candidates *positions_beyond(Finder *finder, int64 position);

#endif
