/*
 * tag_query.c
 *		What a query by type and tag means.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "index/tag_query.h"

/* The query points to the items. */
TagQuery
tag_query(QueryItem *items, int count)
{
	List *bare_types = NIL;

	for (int i = 0; i < count; i++)
		if (items[i].tag_count == 0)
			bare_types = lappend(bare_types, unconstify(NameSet *, items[i].types));

	return (TagQuery){.items = items,
					  .count = count,
					  .needs_tags = count > 0 && bare_types == NIL,
					  .bare_types = count > 0 ? set_union(bare_types) : NULL};
}

static bool
item_matches(const QueryItem *item, const Event *event, const Tags *tags)
{
	for (int i = 0; i < item->tag_count; i++)
		if (!tags_contain(tags, item->tags[i]))
			return false;
	return set_has_name(item->types, event->type);
}

/* May allocate in the current memory context. */
bool
tag_query_matches(const TagQuery *query, const Event *event)
{
	Tags tags;

	if (set_has_name(query->bare_types, event->type))
		return true;
	event_tags(event, &tags);
	for (int i = 0; tags.count > 0 && i < query->count; i++)
		if (item_matches(&query->items[i], event, &tags))
			return true;
	return false;
}

Candidates *
tag_query_candidates(Finder *finder, const TagQuery *query, bool is_live_only)
{
	List *alternatives = NIL;

	Assert(query->count > 0);
	for (const QueryItem *item = query->items; item < query->items + query->count; item++)
	{
		List *tags = NIL;

		for (int i = 0; i < item->tag_count; i++)
			tags = lappend(tags, (is_live_only ? find_live_tag : find_tag)(finder, item->tags[i],
																		   item->types));
		if (tags != NIL)
			alternatives = lappend(alternatives, all_of(finder, tags));
	}
	if (!is_live_only && !query->needs_tags)
		alternatives = lappend(alternatives, find_types(finder, query->bare_types));
	return any_of(finder, alternatives);
}
