/*
 * unsealed.c
 *		The events that a retention policy keeps out of seals.
 *
 * They are ranges of one category's positions.  A range begins and ends while appends are locked out,
 * so whoever sees an event also sees whether it is sealed, and no digest changes afterwards.
 */
#include "postgres.h"

#include "append/activation.h"
#include "audit/unsealed.h"
#include "core/query.h"
#include "log/names.h"
#include "log/position_counter.h"

typedef struct Range
{
	NameSet *category;
	int64 after;
	int64 through;
} Range;

struct Unsealed
{
	NameSet *categories;
	int count;
	Range ranges[FLEXIBLE_ARRAY_MEMBER];
};

Unsealed *
unsealed_read(Snapshot snapshot)
{
	QueryResult found = store_query_as_of(
		snapshot, "SELECT category, after, through FROM event_store.unsealed_ranges", 0, NULL);
	List *categories = NIL;
	Unsealed *unsealed;

	if (found.count == 0)
		return NULL;
	unsealed = palloc(offsetof(Unsealed, ranges) + found.count * sizeof(Range));
	unsealed->count = (int) found.count;
	for (int i = 0; i < unsealed->count; i++)
	{
		text *category = DatumGetTextPP(query_value(found, i, 0));

		unsealed->ranges[i] =
			(Range){set_of_names(&category, 1), DatumGetInt64(query_value(found, i, 1)),
					DatumGetInt64(query_value(found, i, 2))};
		categories = lappend(categories, unsealed->ranges[i].category);
	}
	unsealed->categories = set_union(categories);
	return unsealed;
}

bool
unsealed_has_category_of(const Unsealed *unsealed, const text *stream)
{
	return unsealed != NULL && set_has_category_of(unsealed->categories, stream);
}

bool
unsealed_has_event(const Unsealed *unsealed, const text *stream, int64 position)
{
	if (!unsealed_has_category_of(unsealed, stream))
		return false;
	for (const Range *range = unsealed->ranges; range < unsealed->ranges + unsealed->count; range++)
		if (position > range->after && position <= range->through &&
			set_has_category_of(range->category, stream))
			return true;
	return false;
}

static bool
is_sealed(text *category)
{
	return store_query(
			   "SELECT FROM event_store.unsealed_ranges WHERE category = $1 AND through = $2",
			   ARG_TEXT(category), ARG_INT8(MAX_POSITION))
			   .count == 0;
}

void
category_set_sealed(text *category, bool sealed)
{
	if (is_sealed(category) == sealed)
		return;
	store_wake();
	log_lock_out_appends();
	if (is_sealed(category) == sealed)
		return;
	store_query(sealed ? "UPDATE event_store.unsealed_ranges SET through = $2"
						 " WHERE category = $1 AND through = $3"
					   : "INSERT INTO event_store.unsealed_ranges VALUES ($2, $3, $1)"
						 " ON CONFLICT (category, after) DO UPDATE SET through = $3",
				ARG_TEXT(category), ARG_INT8(counter_last_drawn()), ARG_INT8(MAX_POSITION));
}
