/*
 * protect.c
 *		Declaring which fields of an event type are personal.
 *
 * Calls add up, so that an old migration which is run again cannot put a field back in the clear.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "append/append.h"
#include "core/arguments.h"
#include "core/query.h"
#include "lifecycle/indexes.h"
#include "read/cursor.h"
#include "types/fields.h"

#define MAX_PROTECTED_FIELDS 256

typedef struct Fields
{
	text *type;
	ArrayType *array;
	List *paths; /* each a list of keys */
} Fields;

static void
require_few_fields(int64 count)
{
	if (count > MAX_PROTECTED_FIELDS)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("event type has too many protected fields: %lld", (long long) count),
				errhint("Use at most %d. Protecting an object covers all that is in it.",
						MAX_PROTECTED_FIELDS));
}

static Fields
fields_from(FunctionCallInfo fcinfo)
{
	Fields fields = {REQUIRED_TEXT(0, "type"),
					 DatumGetArrayTypeP(required_argument(fcinfo, 1, "fields"))};
	int count;
	Datum *names = text_array_elements(fields.array, "fields", &count);

	validate_type(&(Event){.type = fields.type, .schema_version = 1});
	if (count == 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("fields must not be empty"),
				errhint("Name them by dotted paths, as in '{name, address.street}'."));
	require_few_fields(count);
	for (int i = 0; i < count; i++)
		fields.paths = lappend(fields.paths, path_keys(DatumGetTextPP(names[i]), "field"));
	return fields;
}

static bool
is_protected_already(const Fields *fields, const text *subject_path)
{
	return store_query("SELECT unnest($2) COLLATE \"C\" EXCEPT"
					   " SELECT field FROM event_store.stored_protections"
					   " WHERE type = $1 AND subject_path IS NOT DISTINCT FROM $3",
					   ARG_TEXT(fields->type), ARG_POINTER(TEXTARRAYOID, fields->array),
					   ARG_TEXT(subject_path))
			   .count == 0;
}

/* Nested fields could belong to two subjects at once. */
static void
require_separate_fields(const text *type)
{
	QueryResult all = store_query("SELECT a.field, (SELECT min(b.field)"
								  "  FROM event_store.stored_protections b"
								  "  WHERE b.type = $1 AND starts_with(b.field, a.field || '.'))"
								  " FROM event_store.stored_protections a WHERE a.type = $1"
								  " ORDER BY 2",
								  ARG_TEXT(type));

	require_few_fields((int64) all.count);
	if (query_value(all, 0, 1) != (Datum) 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("cannot protect both \"%s\" and \"%s\", which lies within it",
					   TextDatumGetCString(query_value(all, 0, 0)),
					   TextDatumGetCString(query_value(all, 0, 1))),
				errhint("Keep one of them. To change from one to the other, call unprotect and "
						"protect in one transaction."));
}

static bool
has_field_in_clear(const Event *event, const Fields *fields)
{
	JsonbValue *tree = json_tree(DatumGetJsonbP(PointerGetDatum(event->data)));
	JsonbParseState *taken = NULL;
	ListCell *cell;

	foreach(cell, fields->paths)
		tree_take(tree, lfirst(cell), &taken);
	return taken != NULL;
}

/* Counts from *after to the end of the settled log, and moves *after there. */
static int64
count_in_clear(const Fields *fields, int64 *after)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "event tree", ALLOCSET_DEFAULT_SIZES);
	Feed feed = feed_open(NULL, *after, FEED_LATEST_WITH_OWN);
	EventFilter filter = ALL_EVENTS;
	EventCursor *cursor;
	const Event *event;
	int64 count = 0;

	filter.after = *after;
	filter.through = feed.bound;
	filter.types = set_of_names(&fields->type, 1);
	filter.as_stored = true;
	cursor = cursor_open(&filter, feed.snapshot);
	while ((event = cursor_next(cursor)) != NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(scratch);

		count += has_field_in_clear(event, fields);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
	}
	*after = cursor_last_scanned(cursor);
	cursor_close(cursor);
	feed_close(&feed);
	MemoryContextDelete(scratch);
	return count;
}

PG_FUNCTION_INFO_V1(es_protect);
Datum
es_protect(PG_FUNCTION_ARGS)
{
	Fields fields = fields_from(fcinfo);
	text *subject_path = OPTIONAL_TEXT(2);
	int64 counted_through = 0;
	int64 in_clear;

	if (subject_path != NULL)
		(void) path_keys(subject_path, "subject_path");
	PreventCommandIfReadOnly("protect()");
	log_lock_first();
	if (is_protected_already(&fields, subject_path))
		PG_RETURN_VOID();

	/* Appends wait only for the count of what they wrote during the first one. */
	in_clear = count_in_clear(&fields, &counted_through);
	log_lock_out_appends();
	in_clear += count_in_clear(&fields, &counted_through);

	store_query("INSERT INTO event_store.stored_protections"
				" SELECT DISTINCT $1, unnest($2), $3"
				" ON CONFLICT (type, field) DO UPDATE SET subject_path = $3",
				ARG_TEXT(fields.type), ARG_POINTER(TEXTARRAYOID, fields.array),
				ARG_TEXT(subject_path));
	require_separate_fields(fields.type);
	require_no_protected_index();
	if (in_clear > 0)
		ereport(WARNING,
				errmsg_plural("%lld event of type \"%s\" has such a field in the clear",
							  "%lld events of type \"%s\" have such a field in the clear", in_clear,
							  (long long) in_clear, text_to_cstring(fields.type)),
				errdetail("Events are never rewritten, so forget cannot erase it there."),
				errhint("Only delete_stream removes them."));
	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(es_unprotect);
Datum
es_unprotect(PG_FUNCTION_ARGS)
{
	Fields fields = fields_from(fcinfo);

	PreventCommandIfReadOnly("unprotect()");
	log_lock_out_appends();
	store_query("DELETE FROM event_store.stored_protections WHERE type = $1 AND field = ANY ($2)",
				ARG_TEXT(fields.type), ARG_POINTER(TEXTARRAYOID, fields.array));
	PG_RETURN_VOID();
}
