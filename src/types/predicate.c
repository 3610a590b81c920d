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

static void
check_event(const Event *event, const List *versions)
{
	int32 first = ((TypeVersion *) linitial(versions))->number;
	int32 newest = ((TypeVersion *) llast(versions))->number;
	const TypeVersion *version;

	/* Only version 1 can be left unregistered, and then anything goes. */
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
				errdetail("It must satisfy %s.",
						  DatumGetCString(DirectFunctionCall1(jsonpath_out,
															  PointerGetDatum(version->validate)))),
				errhint("Correct the data, or give the schema_version that it is written in."));
}

void
require_valid_data(const Catalog *catalog, const Event *events, int count)
{
	static MemoryContext scratch; /* jsonpath frees nothing, and a batch may be long */

	for (int i = 0; catalog->versions.types != NIL && i < count; i++)
	{
		const List *versions = rules_of(&catalog->versions, events[i].type);
		MemoryContext caller;

		if (versions == NIL)
			continue;
		if (scratch == NULL)
			scratch = AllocSetContextCreate(TopMemoryContext, "predicate", ALLOCSET_DEFAULT_SIZES);
		caller = MemoryContextSwitchTo(scratch);
		check_event(&events[i], versions);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
	}
}
