/*
 * protection_checks.c
 *		Noticing protections that miss their field, because it has moved or was misspelled.
 */
#include "postgres.h"

#include "catalog/pg_collation.h"
#include "funcapi.h"
#include "utils/fmgrprotos.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "consumer/failure.h"
#include "core/fields.h"
#include "core/query.h"
#include "core/result.h"
#include "core/subtransaction.h"
#include "lifecycle/protect.h"
#include "read/cursor.h"
#include "types/personal.h"

/* How many events of a type are looked at, at each end of the log, and among how many in all. */
#define SAMPLE_EVENTS 200
#define SAMPLE_SCAN_LIMIT 100000

typedef struct Trial
{
	Oid upcaster;
	Jsonb *before;
	Jsonb *after; /* or NULL */
} Trial;

static EventCursor *
open_sample(text *type, bool backward)
{
	EventFilter filter = ALL_EVENTS;

	filter.types = set_of_names(&type, 1);
	filter.raw = true;
	filter.backward = backward;
	filter.scan_limit = SAMPLE_SCAN_LIMIT;
	return cursor_open(&filter, LATEST_ROWS);
}

static bool
has_field(Jsonb *data, const List *field)
{
	return tree_has(json_tree(data), field);
}

/* Returns NULL if the data has no value there. */
static Jsonb *
without_field(Jsonb *data, const List *field)
{
	JsonbValue *tree = json_tree(data);
	JsonbParseState *taken = NULL;

	tree_take(tree, field, &taken);
	return taken != NULL ? JsonbValueToJsonb(tree) : NULL;
}

/* Data of that version with a value in the field: a recent event's, or else one with nothing more. */
static Jsonb *
example_with_field(text *type, int32 schema_version, const List *field)
{
	EventCursor *cursor = open_sample(type, true);
	Datum made_up = DirectFunctionCall1(jsonb_in, CStringGetDatum("\"value\""));
	Jsonb *found = NULL;
	const Event *event;

	for (int i = 0; i < SAMPLE_EVENTS && found == NULL && (event = cursor_next(cursor)) != NULL;
		 i++)
		if (event->schema_version == schema_version &&
			tree_has_value(json_tree(DatumGetJsonbP(PointerGetDatum(event->data))), field))
			found = DatumGetJsonbPCopy(PointerGetDatum(event->data));
	cursor_close(cursor);

	for (int i = list_length(field) - 1; found == NULL && i >= 0; i--)
		made_up = query_value(store_query("SELECT jsonb_build_object($1, $2)",
										  ARG_TEXT(list_nth(field, i)), {JSONBOID, made_up}),
							  0, 0);
	return found != NULL ? found : DatumGetJsonbP(made_up);
}

static void
run_trial(void *arg)
{
	LOCAL_FCINFO(call, 1);
	Trial *trial = arg;
	FmgrInfo function;
	Datum result;

	fmgr_info(trial->upcaster, &function);
	InitFunctionCallInfoData(*call, &function, 1, DEFAULT_COLLATION_OID, NULL, NULL);
	call->args[0] = (NullableDatum){PointerGetDatum(trial->before)};
	result = FunctionCallInvoke(call);
	trial->after = call->isnull ? NULL : DatumGetJsonbPCopy(result);
}

/* Returns NULL if the upcaster fails on this data, which then shows nothing. */
static Jsonb *
try_upcaster(Oid upcaster, Jsonb *data)
{
	Trial trial = {upcaster, data};
	ErrorData *error = attempt(run_trial, &trial, CurrentMemoryContext);

	rethrow_if_passing(error);
	return error == NULL && trial.after != NULL && JB_ROOT_IS_OBJECT(trial.after) ? trial.after
																				  : NULL;
}

static Datum
unprotected_part(Jsonb *data, const List *protections)
{
	JsonbValue *tree = json_tree(data);
	JsonbParseState *taken = NULL;
	ListCell *cell;

	foreach(cell, protections)
		tree_take(tree, ((Protection *) lfirst(cell))->field, &taken);
	return DirectFunctionCall1(jsonb_strip_nulls, PointerGetDatum(JsonbValueToJsonb(tree)));
}

/* An upcaster is any code, so it is tried with the value and without: what differs came from there. */
void
protections_require_after_upcast(text *type, int32 schema_version, Oid upcaster)
{
	const List *protections = rules_of(&catalog_get()->protections, type);
	ListCell *cell;

	foreach(cell, protections)
	{
		const List *field = ((Protection *) lfirst(cell))->field;
		Jsonb *example = example_with_field(type, schema_version - 1, field);
		Jsonb *with = try_upcaster(upcaster, example);
		Jsonb *without = try_upcaster(upcaster, without_field(example, field));

		if (with != NULL && without != NULL && !has_field(with, field) &&
			!DatumGetBool(DirectFunctionCall2(jsonb_eq, unprotected_part(with, protections),
											  unprotected_part(without, protections))))
			ereport(
				ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg(
					"schema version %d of event type \"%s\" moves protected field \"%s\" to one that is not protected",
					schema_version, text_to_cstring(type),
					text_to_cstring(path_text("data", field))),
				errhint("First call protect with the field's new path."));
	}
}

/* Does the type have events of its newest version, while none that was looked at has the field? */
static bool
matches_nothing(text *type, const List *field)
{
	const List *chain = rules_of(&catalog_get()->upcasters, type);
	int32 newest = chain != NIL ? ((TypeVersion *) llast(chain))->number : 1;
	bool has_events = false;
	bool is_found = false;

	for (int backward = 1; backward >= 0 && !is_found; backward--)
	{
		EventCursor *cursor = open_sample(type, backward);
		const Event *event;

		for (int i = 0; i < SAMPLE_EVENTS && !is_found && (event = cursor_next(cursor)) != NULL;
			 i++)
		{
			has_events |= event->schema_version >= newest;
			is_found = has_field(DatumGetJsonbP(PointerGetDatum(event->data)), field);
		}
		cursor_close(cursor);
	}
	return has_events && !is_found;
}

PG_FUNCTION_INFO_V1(es_unmatched_protections);
Datum
es_unmatched_protections(PG_FUNCTION_ARGS)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "sample", ALLOCSET_DEFAULT_SIZES);
	QueryResult rules;

	InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
	log_lock_first();
	rules =
		store_query_plain("SELECT type, field FROM event_store.stored_protections ORDER BY 1, 2");
	for (uint64 i = 0; i < rules.count; i++)
	{
		MemoryContext caller = MemoryContextSwitchTo(scratch);
		Datum values[] = {query_value(rules, i, 0), query_value(rules, i, 1)};

		if (matches_nothing(DatumGetTextPP(values[0]),
							path_keys(DatumGetTextPP(values[1]), "field")))
			result_add(fcinfo, values, (bool[2]){});
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
	}
	return (Datum) 0;
}
