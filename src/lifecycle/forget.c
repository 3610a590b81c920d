/*
 * forget.c
 *		Finding a subject's protected values, to erase them or to show them.
 */
#include "postgres.h"

#include "funcapi.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "access/tenant.h"
#include "core/arguments.h"
#include "core/durability.h"
#include "core/fields.h"
#include "core/query.h"
#include "core/result.h"
#include "lifecycle/erase.h"
#include "lifecycle/protect.h"
#include "log/redaction.h"
#include "read/functions.h"
#include "timer/erase.h"
#include "types/upcast.h"

/* A subject that is still being written about must not keep the call from ending. */
#define MAX_ROUNDS 3

typedef struct Search
{
	Subject subject;
	bool must_be_one; /* under one subject path, since its name could stand for several people */
	const char *path_met;
	MemoryContext memory; /* of that */
} Search;

static Search
search_from(FunctionCallInfo fcinfo, bool everywhere)
{
	Search search = {{REQUIRED_NAME(0, "subject"), OPTIONAL_TEXT(2), OPTIONAL_TEXT(1)},
					 .memory = CurrentMemoryContext};
	const Subject *subject = &search.subject;
	char *name = text_to_cstring(subject->name);

	if (subject->path != NULL)
		(void) path_keys(subject->path, "subject_path");
	if (everywhere && (subject->tenant != NULL || subject->path != NULL))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("everywhere cannot be given with tenant or subject_path"),
				errhint("Leave one of them out."));
	if (subject->tenant != NULL && !store_has_tenants())
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("the store has no tenants"),
				errhint("Leave tenant out."));
	if (!everywhere && subject->tenant == NULL && store_has_tenants())
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("subject \"%s\" is ambiguous in a store with tenants", name),
				errhint("Pass tenant. For all tenants, forget takes everywhere => true."));
	search.must_be_one =
		!everywhere && subject->path == NULL && name[strspn(name, "0123456789")] == '\0';
	return search;
}

static void
note_path(Search *search, const Protection *protection)
{
	char *path = protection->subject_path != NULL ? text_to_cstring(protection->subject_path)
												  : "the stream's name";

	if (search->path_met == NULL)
		search->path_met = MemoryContextStrdup(search->memory, path);
	else if (strcmp(search->path_met, path) != 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("subject \"%s\" is ambiguous", text_to_cstring(search->subject.name)),
				errdetail("Events have it under both %s and %s.", search->path_met, path),
				errhint("Pass subject_path. For all of them, forget takes everywhere => true."));
}

static ArrayType *
common_fields(ArrayType *a, ArrayType *b)
{
	return a == NULL ? NULL
					 : query_array(
						   store_query("SELECT array_agg(f) FROM unnest($1) f WHERE f = ANY ($2)",
									   ARG_POINTER(TEXTARRAYOID, a), ARG_POINTER(TEXTARRAYOID, b)),
						   0, 0);
}

/* A subject that has itself been erased from the event may have been anybody. */
static bool
may_be_at_path(const Subject *subject, const Event *stored, JsonbValue *tree)
{
	Protection rule = {NIL, subject->path, path_keys(subject->path, "subject_path")};
	const JsonbValue *value = tree_find(tree, rule.subject_keys);

	return (value != NULL && value->type == jbvNull) ||
		   text_equal(personal_subject_in(stored, tree, &rule), subject->name);
}

/* Keeps to the subject path that is asked for.  Returns false if nothing of the event is under it. */
static bool
narrow_to_path(Search *search, Erasure *erasure, const Event *stored, Snapshot snapshot)
{
	const Subject *subject = &search->subject;
	JsonbValue *tree = json_tree(personal_restore(stored, snapshot));
	bool has_values = false;
	bool is_under_others = false;
	List *fields = NIL;
	ListCell *cell;

	foreach(cell, rules_of(&catalog_get()->protections, stored->type))
	{
		const Protection *protection = lfirst(cell);

		if (!text_equal(personal_subject_in(stored, tree, protection), subject->name))
			continue;
		if (search->must_be_one)
			note_path(search, protection);
		if (!protection_is_under(protection, subject->path))
		{
			is_under_others = true;
			continue;
		}
		fields = lappend(fields, path_text("data", protection->field));
		has_values |= tree_has_value(tree, protection->field);
	}

	if (is_under_others)
	{
		erasure->takes_all_protected = false;
		erasure->protected_fields = fields != NIL ? text_array(fields) : NULL;
		erasure->fields_in_log = common_fields(erasure->fields_in_log, erasure->protected_fields);
		return has_values;
	}

	/* Values stay protected when their rule is gone, and then only the event says whose they are. */
	return fields != NIL || subject->path == NULL || may_be_at_path(subject, stored, tree);
}

static ArrayType *
copy_of_fields(ArrayType *fields)
{
	return fields != NULL ? DatumGetArrayTypePCopy(PointerGetDatum(fields)) : NULL;
}

/* The event's trees take several times its size, so only the lists of fields are kept. */
static bool
narrow_in_scratch(Search *search, Erasure *erasure, Snapshot snapshot)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "event tree", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	Event *stored = stored_event_at(erasure->event.position, snapshot);
	bool is_meant = stored != NULL && narrow_to_path(search, erasure, stored, snapshot);

	MemoryContextSwitchTo(caller);
	erasure->protected_fields = copy_of_fields(erasure->protected_fields);
	erasure->fields_in_log = copy_of_fields(erasure->fields_in_log);
	MemoryContextDelete(scratch);
	return is_meant;
}

/* A list of Erasure, in order of stream name and then position. */
static List *
find_values(Search *search, Snapshot snapshot)
{
	const Subject *subject = &search->subject;
	QueryResult found = store_query_as_of(
		snapshot == LATEST_ROWS ? NULL : snapshot,
		"SELECT stream, version, position, array_agg(field) FILTER (WHERE field IS NOT NULL) FROM ("
		"  SELECT stream, version, position, NULL AS field FROM event_store.protected_values"
		"  WHERE subject = $1 UNION ALL"
		"  SELECT stream, version, position, field FROM event_store.values_in_log WHERE subject = $1) v"
		" GROUP BY 1, 3, 2 ORDER BY 1, 3",
		1, &ARG_TEXT(subject->name));
	List *erasures = NIL;

	for (uint64 i = 0; i < found.count; i++)
	{
		Erasure *erasure = palloc(sizeof(Erasure));

		*erasure = (Erasure){{DatumGetTextPP(query_value(found, i, 0)),
							  DatumGetInt64(query_value(found, i, 1)),
							  DatumGetInt64(query_value(found, i, 2))},
							 subject->name,
							 true,
							 NULL,
							 query_array(found, i, 3)};
		if (subject->tenant != NULL && !stream_has_tenant(erasure->event.stream, subject->tenant))
			continue;
		if ((subject->path != NULL || search->must_be_one) &&
			!narrow_in_scratch(search, erasure, snapshot))
			continue;
		erasures = lappend(erasures, erasure);
	}
	return erasures;
}

PG_FUNCTION_INFO_V1(es_forget);
Datum
es_forget(PG_FUNCTION_ARGS)
{
	Search search = search_from(fcinfo, REQUIRED_BOOL(3, "everywhere"));
	int64 total = 0;

	erasures_begin("forget()");
	protections_cover_earlier_events();

	/* Whoever a round has waited for may have copied the values into new events. */
	for (int round = 0; round < MAX_ROUNDS; round++)
	{
		List *erasures;

		personal_wait_for_writers(search.subject.name);

		/* Timers come first, as one may become an event meanwhile. */
		timers_forget(&search.subject);
		erasures = find_values(&search, LATEST_ROWS);
		if (erasures == NIL)
			break;
		erasures_carry_out(erasures);
		total += list_length(erasures);
	}
	commit_as_a_writer();
	PG_RETURN_INT64(total);
}

/* The event with the subject's values, and nulls for everybody else's. */
static Event *
event_of_subject(const Event *stored, const Subject *subject, Snapshot snapshot)
{
	JsonbValue *whole = json_tree(personal_restore(stored, snapshot));
	Event event = *stored;
	List *others = NIL;
	ListCell *cell;

	foreach(cell, rules_of(&catalog_get()->protections, stored->type))
		if (!protection_is_under(lfirst(cell), subject->path) ||
			!text_equal(personal_subject_in(stored, whole, lfirst(cell)), subject->name))
			others = lappend(others, path_text("data", ((Protection *) lfirst(cell))->field));
	event.data = (struct varlena *) personal_restore_subject(stored, subject->name, snapshot);
	return event_with_nulls(&event, others != NIL ? event_paths(text_array(others)) : NIL);
}

static int
compare_positions(const ListCell *a, const ListCell *b)
{
	int64 left = ((Erasure *) lfirst(a))->event.position;
	int64 right = ((Erasure *) lfirst(b))->event.position;

	return (left > right) - (left < right);
}

PG_FUNCTION_INFO_V1(es_read_subject);
Datum
es_read_subject(PG_FUNCTION_ARGS)
{
	Search search = search_from(fcinfo, false);
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "subject's event", ALLOCSET_DEFAULT_SIZES);
	Upcasters upcasters = {CurrentMemoryContext, NIL};
	Snapshot snapshot;
	List *found;
	ListCell *cell;

	InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
	log_lock_first();
	protections_cover_earlier_events();
	snapshot = RegisterSnapshot(GetTransactionSnapshot());
	found = find_values(&search, snapshot);
	list_sort(found, compare_positions);
	foreach(cell, found)
	{
		MemoryContext caller = MemoryContextSwitchTo(scratch);
		Event *event = stored_event_at(((Erasure *) lfirst(cell))->event.position, snapshot);

		if (event != NULL)
		{
			event = event_of_subject(event, &search.subject, snapshot);
			upcast_event(&upcasters, event, rules_of(&catalog_get()->upcasters, event->type));
			return_event(fcinfo, event);
		}
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
	}
	UnregisterSnapshot(snapshot);
	return (Datum) 0;
}
