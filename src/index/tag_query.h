/*
 * tag_query.h
 *		Queries by type and tag, and finding the positions that may match one.
 */
#ifndef INDEX_TAG_QUERY_H
#define INDEX_TAG_QUERY_H

#include "utils/jsonb.h"

#include "access/scope.h"
#include "index/find.h"
#include "index/tags.h"

/* An event matches if it has one of the types and all of the tags.  Never both are left out. */
typedef struct QueryItem
{
	const NameSet *types; /* or NULL for any */
	text **tags;
	int tag_count;
} QueryItem;

/* An event matches if it matches any item, or if there are none. */
typedef struct TagQuery
{
	QueryItem *items;
	int count;
	bool needs_tags;		   /* every item has some */
	const NameSet *bare_types; /* those that match whatever the tags; NULL if all do */
	const Scope *scope;		   /* no event outside it matches */
} TagQuery;

/* parse_query.c */
extern TagQuery parse_query(Jsonb *query);

/* tag_query.c */
extern TagQuery tag_query(QueryItem *items, int count);
extern bool tag_query_matches(const TagQuery *query, const Event *event);

/* The candidates for its items with tags, and unless only live ones are wanted, its bare types. */
extern Candidates *tag_query_candidates(Finder *finder, const TagQuery *query, bool is_live_only);

/* horizon.c: up to the bound, the snapshot shows every match that there will ever be. */
typedef struct Horizon
{
	int64 bound;
	Snapshot snapshot;
	TransactionId blocker; /* wrote a match just past the bound, and was unseen; or invalid */
} Horizon;

extern Horizon horizon_for_reading(const TagQuery *query, int64 after);
extern Horizon horizon_for_checking(const TagQuery *query, int64 after, int64 through);
extern void horizon_close(Horizon *horizon);

#endif
