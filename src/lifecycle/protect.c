/*
 * protect.c
 *		Declaring which fields of an event type are personal.
 *
 * Calls add up, so that an old migration which is run again cannot put a field back in the clear.
 */
#include "postgres.h"

#include "lifecycle/protect.h"
#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "append/append.h"
#include "core/arguments.h"
#include "core/query.h"
#include "lifecycle/indexes.h"
#include "read/cursor.h"
#include "core/fields.h"
#include "types/values_in_log.h"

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

/* Goes from *after to the end of the settled log, and moves *after there. */
static void
note_earlier_values(text *type, const List *protections, int64 *after)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "event tree", ALLOCSET_DEFAULT_SIZES);
	Feed feed = feed_open(NULL, *after, FEED_LATEST_WITH_OWN);
	EventFilter filter = ALL_EVENTS;
	EventCursor *cursor;
	const Event *event;

	filter.after = *after;
	filter.through = feed.bound;
	filter.types = set_of_names(&type, 1);
	filter.as_stored = true;
	cursor = cursor_open(&filter, feed.snapshot);
	while ((event = cursor_next(cursor)) != NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(scratch);

		values_in_log_note(event, protections);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
	}
	*after = cursor_last_scanned(cursor);
	cursor_close(cursor);
	feed_close(&feed);
	MemoryContextDelete(scratch);
}

/* For the rules that 0.1.0 has stored, which did not look at earlier events. */
void
protections_cover_earlier_events(void)
{
	QueryResult types = store_query_plain("SELECT DISTINCT type FROM event_store.stored_protections"
										  " WHERE NOT covers_earlier");

	if (types.count == 0)
		return;
	PreventCommandIfReadOnly("the first search for a subject since the update");
	for (uint64 i = 0; i < types.count; i++)
	{
		text *type = DatumGetTextPP(query_value(types, i, 0));
		int64 after = 0;

		note_earlier_values(type, rules_of(&catalog_get()->protections, type), &after);
		store_query(
			"UPDATE event_store.stored_protections SET covers_earlier = true WHERE type = $1",
			ARG_TEXT(type));
	}
}

static List *
protections_of(const Fields *fields, text *subject_path)
{
	List *subject_keys = subject_path != NULL ? path_keys(subject_path, "subject_path") : NIL;
	List *protections = NIL;
	ListCell *cell;

	foreach(cell, fields->paths)
	{
		Protection *protection = palloc(sizeof(Protection));

		*protection = (Protection){lfirst(cell), subject_path, subject_keys};
		protections = lappend(protections, protection);
	}
	return protections;
}

static void
warn_of_truncated_events(const text *type)
{
	if (store_query("SELECT FROM event_store.truncated_types WHERE type = $1"
					" AND (EXISTS (TABLE event_store.kept_states)"
					"  OR EXISTS (TABLE event_store.saved_snapshots))",
					ARG_TEXT(type))
			.count > 0)
		ereport(WARNING, errmsg("events of type \"%s\" have been truncated", text_to_cstring(type)),
				errdetail("Nothing says any more whose values states have taken from them."),
				errhint("If a reducer has kept such values, call rebuild with partial => true. "
						"If a saved snapshot has, call prune_snapshots."));
}

PG_FUNCTION_INFO_V1(es_protect);
Datum
es_protect(PG_FUNCTION_ARGS)
{
	Fields fields = fields_from(fcinfo);
	text *subject_path = OPTIONAL_TEXT(2);
	List *protections = protections_of(&fields, subject_path);
	int64 noted_through = 0;

	PreventCommandIfReadOnly("protect()");
	log_lock_first();
	if (is_protected_already(&fields, subject_path))
		PG_RETURN_VOID();

	/* Appends wait only for the search of what they wrote during the first one. */
	note_earlier_values(fields.type, protections, &noted_through);
	log_lock_out_appends();
	note_earlier_values(fields.type, protections, &noted_through);

	store_query("INSERT INTO event_store.stored_protections"
				" SELECT DISTINCT $1, unnest($2), $3, true"
				" ON CONFLICT (type, field) DO UPDATE SET subject_path = $3, covers_earlier = true",
				ARG_TEXT(fields.type), ARG_POINTER(TEXTARRAYOID, fields.array),
				ARG_TEXT(subject_path));
	require_separate_fields(fields.type);
	require_no_protected_index();
	warn_of_truncated_events(fields.type);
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
