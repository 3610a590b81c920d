/*
 * view_lookups.c
 *		Turning conditions on the events view into the candidates of a cursor.
 *
 * Which index serves is decided here, under the scan's snapshot, so a plan cannot rely on one that has
 * gone.  A condition that nothing serves is left to the executor.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/date.h"
#include "utils/timestamp.h"

#include "index/field_index.h"
#include "index/find.h"
#include "index/keys.h"
#include "read/stream_prefix.h"
#include "read/view_lookups.h"

struct Indexes
{
	MemoryContext memory;
	bool is_read;
	List *all;
};

Indexes *
indexes_unread(void)
{
	Indexes *indexes = palloc0(sizeof(Indexes));

	indexes->memory = CurrentMemoryContext;
	return indexes;
}

/* Of those that have every event which the filter lets through, the one that has come furthest. */
static OpenList *
best_index(Finder *finder, Indexes *indexes, const EventFilter *filter, const Lookup *lookup)
{
	OpenList *best = NULL;
	ListCell *cell;

	if (!indexes->is_read)
	{
		MemoryContext caller = MemoryContextSwitchTo(indexes->memory);

		indexes->all = field_indexes(finder->snapshot);
		indexes->is_read = true;
		MemoryContextSwitchTo(caller);
	}
	foreach(cell, indexes->all)
	{
		const FieldIndex *index = lfirst(cell);

		if (index->column == (lookup->subject == SUBJECT_DATA ? FIELD_DATA : FIELD_METADATA) &&
			equal(index->keys, lookup->keys) &&
			field_index_covers(index, filter->categories, filter->types))
		{
			OpenList *open = finder_list(finder, index->list);

			if (best == NULL || open->list->position > best->list->position)
				best = open;
		}
	}
	return best;
}

/* Adds one or two.  Returns false for JSON null, which no list has. */
static bool
add_keys_of_value(const PositionList *list, Datum value, Oid type, int64 *keys, int *count)
{
	if (type == JSONBOID)
	{
		Jsonb *document = DatumGetJsonbP(value);
		JsonbValue json;

		if (!JsonbExtractScalar(&document->root, &json))
			JsonbToJsonbValue(document, &json);
		if (json.type == jbvNull)
			return false;
		keys[(*count)++] = key_of_json(list, &json);
	}
	else
	{
		const text *printed = DatumGetTextPP(value);
		const char *bytes = VARDATA_ANY(printed);
		int length = (int) VARSIZE_ANY_EXHDR(printed);

		keys[(*count)++] = key_of_json_text(list, bytes, length);
		if (length > 0 && (bytes[0] == '{' || bytes[0] == '['))
			keys[(*count)++] = KEY_OF_CONTAINER;
	}
	return true;
}

/* The events whose data the cursor is going to upcast, to who knows what. */
static List *
find_upcast(Finder *finder, const RuleIndex *upcasters, const NameSet *types)
{
	List *sets = NIL;
	ListCell *cell;

	foreach(cell, upcasters != NULL ? upcasters->types : NIL)
	{
		const TypeRules *chain = lfirst(cell);
		int count =
			Min(((TypeVersion *) llast(chain->rules))->number - 1, MAX_LISTED_SCHEMA_VERSION);
		int64 keys[MAX_LISTED_SCHEMA_VERSION];
		OpenList *open;

		if (!set_has_name(types, chain->type))
			continue;
		open = finder_list(finder, LIST_SCHEMA_VERSIONS);
		for (int i = 0; i < count; i++)
			keys[i] = key_of_schema_version(open->list, chain->type, i + 1);
		sets = lappend(sets, find_any_key(finder, open, keys, count));
	}
	return sets;
}

static Candidates *
find_field(EventCursor *cursor, const EventFilter *filter, const Lookup *lookup, Indexes *indexes)
{
	Finder *finder = cursor_finder(cursor);
	OpenList *open = best_index(finder, indexes, filter, lookup);
	List *sets = NIL;
	int count = 0;
	int64 *keys;

	if (open == NULL)
		return NULL;
	keys = palloc_extended((2 * (Size) lookup->count + 1) * sizeof(int64), MCXT_ALLOC_HUGE);
	for (int i = 0; i < lookup->count; i++)
		if (!add_keys_of_value(open->list, lookup->values[i], lookup->type, keys, &count))
			return NULL;
	if (lookup->subject == SUBJECT_DATA)
	{
		keys[count++] = KEY_OF_UNKNOWN;
		sets = find_upcast(finder, cursor_upcasters(cursor), filter->types);
	}
	return any_of(finder, lappend(sets, find_any_key(finder, open, keys, count)));
}

static Candidates *
find_tags(Finder *finder, const EventFilter *filter, const Lookup *lookup)
{
	List *sets = NIL;

	for (int i = 0; i < lookup->count; i++)
		sets = lappend(sets, find_tag(finder, DatumGetTextPCopy(lookup->values[i]), filter->types));
	if (lookup->strategy != STRATEGY_ALL)
		return any_of(finder, sets);
	return sets != NIL ? all_of(finder, sets) : NULL;
}

static Candidates *
find_tenant_values(Finder *finder, const Lookup *lookup)
{
	text **names = palloc(lookup->count * sizeof(text *));

	for (int i = 0; i < lookup->count; i++)
		names[i] = DatumGetTextPP(lookup->values[i]);
	return find_tenants(finder, set_of_names(names, lookup->count));
}

/* As the operators that compare it with a timestamptz see it.  What is out of range is infinite. */
static TimestampTz
time_of(Datum value, Oid type)
{
	int overflow;

	if (type == DATEOID)
		return date2timestamptz_opt_overflow(DatumGetDateADT(value), &overflow);
	if (type == TIMESTAMPOID)
		return timestamp2timestamptz_opt_overflow(DatumGetTimestamp(value), &overflow);
	return DatumGetTimestampTz(value);
}

/* All bounds make one range, which costs what lies within it and not what each leaves. */
static Candidates *
find_recorded(Finder *finder, List *lookups)
{
	TimestampTz earliest = DT_NOBEGIN;
	TimestampTz latest = DT_NOEND;
	ListCell *cell;

	foreach(cell, lookups)
	{
		const Lookup *lookup = lfirst(cell);
		TimestampTz time;

		if (lookup->subject != SUBJECT_RECORDED_AT)
			continue;
		time = time_of(lookup->values[0], lookup->type);
		if (lookup->strategy >= BTEqualStrategyNumber)
			earliest = Max(earliest, time);
		if (lookup->strategy <= BTEqualStrategyNumber)
			latest = Min(latest, time);
	}
	return earliest != DT_NOBEGIN || latest != DT_NOEND ? find_times(finder, earliest, latest)
														: NULL;
}

void
narrow_by_lookups(EventCursor *cursor, const EventFilter *filter, List *lookups, Indexes *indexes)
{
	Finder *finder = cursor_finder(cursor);
	List *sets = list_make1(find_recorded(finder, lookups));
	ListCell *cell;

	foreach(cell, lookups)
	{
		const Lookup *lookup = lfirst(cell);

		if (lookup->subject == SUBJECT_TAGS)
			sets = lappend(sets, find_tags(finder, filter, lookup));
		else if (lookup->subject == SUBJECT_TENANT)
			sets = lappend(sets, find_tenant_values(finder, lookup));
		else if (lookup->subject == SUBJECT_STREAM_PREFIX)
			sets = lappend(sets, find_prefixed(finder, DatumGetTextPCopy(lookup->values[0])));
		else if (lookup->subject != SUBJECT_RECORDED_AT)
			sets = lappend(sets, find_field(cursor, filter, lookup, indexes));
	}
	for (int i = list_length(sets) - 1; i >= 0; i--)
		if (list_nth(sets, i) == NULL)
			sets = list_delete_nth_cell(sets, i);
	if (sets != NIL)
		cursor_narrow(cursor, all_of(finder, sets));
}
