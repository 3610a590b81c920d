/*
 * predicate.c
 *		Checking new events against their registered types.
 *
 * No message quotes the data, which may be personal and would reach the server's log.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/memutils.h"

#include "core/errors.h"
#include "types/predicate.h"
#include "types/upcast.h"

static char *
predicate_text(const struct varlena *path)
{
	return DatumGetCString(DirectFunctionCall1(jsonpath_out, PointerGetDatum(path)));
}

/* data @@ predicate, with unknown taken as false. */
static bool
data_matches(const Event *event, const struct varlena *predicate)
{
	LOCAL_FCINFO(call, 2);
	Datum result;

	InitFunctionCallInfoData(*call, NULL, 2, InvalidOid, NULL, NULL);
	call->args[0] = (NullableDatum){PointerGetDatum(event->data)};
	call->args[1] = (NullableDatum){PointerGetDatum(predicate)};
	result = jsonb_path_match_opr(call);
	return !call->isnull && DatumGetBool(result);
}

/* Items that give a set of values, or one of some other type, where @@ needs true or false. */
static bool
cannot_be_boolean(JsonPathItemType type)
{
	static const JsonPathItemType types[] = {
		jpiFilter, jpiRoot, jpiVariable, jpiNull,	 jpiString, jpiNumeric,	 jpiAdd,
		jpiSub,	   jpiMul,	jpiDiv,		 jpiMod,	 jpiPlus,	jpiMinus,	 jpiType,
		jpiSize,   jpiAbs,	jpiFloor,	 jpiCeiling, jpiDouble, jpiDatetime, jpiKeyValue};

	for (size_t i = 0; i < lengthof(types); i++)
		if (types[i] == type)
			return true;
	return false;
}

/* The last step of a path decides what it gives. */
void
require_predicate(JsonPath *path)
{
	JsonPathItem last;
	JsonPathItem next;

	jspInit(&last, path);
	while (jspGetNext(&last, &next))
		last = next;
	if (cannot_be_boolean(last.type))
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("validate must be a predicate, but is %s",
				   predicate_text((struct varlena *) path)),
			errdetail(
				"It gives values where true or false is needed, and would refuse every event."),
			errhint("Write a comparison such as $.amount > 0, or put a filter inside exists()."));
}

/*
 * Readers get the event in its newest shape.  A writer that sends that shape and omits
 * schema_version has it upcast as if it were old, which the last predicate of the chain is there to
 * catch.
 */
static void
check_upcast_event(const Event *written, const List *versions, const List *chain,
				   Upcasters *upcasters)
{
	const TypeVersion *checked = NULL;
	Event event = *written;
	List *steps = NIL;
	ListCell *cell;

	foreach(cell, versions)
		if (((TypeVersion *) lfirst(cell))->validate != NULL)
			checked = lfirst(cell);
	if (checked == NULL || checked->number <= written->schema_version)
		return;
	foreach(cell, chain)
		if (((TypeVersion *) lfirst(cell))->number <= checked->number)
			steps = lappend(steps, lfirst(cell));

	upcast_event(upcasters, &event, steps);
	if (!data_matches(&event, checked->validate))
		ereport(
			ERROR, errcode(ERRCODE_INVALID_EVENT_DATA),
			errmsg(
				"data of event type \"%s\" is not valid once upcast from schema version %d to %d",
				text_to_cstring(event.type), written->schema_version, checked->number),
			errdetail("It must then satisfy %s.", predicate_text(checked->validate)),
			errhint("Give the schema_version that the data is written in, or correct the data."));
}

static void
check_event(const Event *event, const List *versions)
{
	int32 first = ((TypeVersion *) linitial(versions))->number;
	int32 newest = ((TypeVersion *) llast(versions))->number;
	const TypeVersion *version;

	/* Version 1 need not be registered, and then has no predicate. */
	if (event->schema_version < first)
		return;
	if (event->schema_version - first >= list_length(versions))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("event type \"%s\" has no schema version %d", text_to_cstring(event->type),
					   event->schema_version),
				errdetail("Its newest is %d.", newest),
				errhint("Register the version before appending events of it."));

	version = list_nth(versions, event->schema_version - first);
	if (version->validate != NULL && !data_matches(event, version->validate))
		ereport(ERROR, errcode(ERRCODE_INVALID_EVENT_DATA),
				errmsg("data is not valid for schema version %d of event type \"%s\"",
					   version->number, text_to_cstring(event->type)),
				errdetail("It must satisfy %s.", predicate_text(version->validate)),
				errhint("Correct the data, or give the schema_version that it is written in."));
}

void
require_valid_data(const Catalog *catalog, const Event *events, int count)
{
	Upcasters upcasters = {CurrentMemoryContext};
	MemoryContext scratch = NULL; /* jsonpath frees nothing, and a batch may be long */

	for (int i = 0; catalog->versions.types != NIL && i < count; i++)
	{
		const List *versions = rules_of(&catalog->versions, events[i].type);
		MemoryContext caller;

		if (versions == NIL)
			continue;
		if (scratch == NULL)
			scratch =
				AllocSetContextCreate(CurrentMemoryContext, "predicate", ALLOCSET_DEFAULT_SIZES);
		caller = MemoryContextSwitchTo(scratch);
		check_event(&events[i], versions);
		check_upcast_event(&events[i], versions, rules_of(&catalog->upcasters, events[i].type),
						   &upcasters);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
	}
	if (scratch != NULL)
		MemoryContextDelete(scratch);
}
