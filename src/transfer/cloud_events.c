/*
 * cloud_events.c
 *		Choosing the id of a CloudEvent whose own id is a UUID.
 *
 * CloudEvents are the same only if both source and id are, while ids here are unique in the store.
 * The first source to use a UUID keeps it, and any other gets an id derived from both attributes.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/fmgrprotos.h"
#include "utils/snapmgr.h"

#include "append/append.h"
#include "read/cursor.h"

/* An event that did not come as a CloudEvent has no source, and so no other one. */
static bool
is_another_cloud_event(int64 position, Jsonb *identity, Snapshot snapshot)
{
	static const char key[] = "cloudevent";
	EventCursor *cursor = cursor_open_stored_range(position - 1, position, snapshot);
	const Event *event = cursor_next(cursor);
	JsonbValue *kept = NULL;
	bool is_another;

	if (event != NULL && event->metadata != NULL)
		kept = getKeyJsonValueFromContainer(&DatumGetJsonbP(PointerGetDatum(event->metadata))->root,
											key, sizeof(key) - 1, NULL);
	is_another =
		kept != NULL &&
		!DatumGetBool(DirectFunctionCall2(jsonb_contains, JsonbPGetDatum(JsonbValueToJsonb(kept)),
										  JsonbPGetDatum(identity)));
	cursor_close(cursor);
	return is_another;
}

/* It looks at the latest snapshot, as the append does when it tells whether it is a retry. */
PG_FUNCTION_INFO_V1(es_cloud_event_id);
Datum
es_cloud_event_id(PG_FUNCTION_ARGS)
{
	Jsonb *identity = PG_GETARG_JSONB_P(0);
	pg_uuid_t *own = PG_GETARG_UUID_P(1);
	pg_uuid_t *derived = PG_GETARG_UUID_P(2);
	const Scope *scope = caller_scope(LEVEL_READ);
	Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
	const Event *use;
	bool needs_derived;
	Log log;

	/* The derived id is asked for too, since the event that had taken the UUID may be deleted. */
	log_open(&log, AccessShareLock);
	use = event_with_id(&log, own, snapshot);
	needs_derived = event_with_id(&log, derived, snapshot) != NULL ||
					(use != NULL && (!scope_has(scope, use->stream) ||
									 is_another_cloud_event(use->position, identity, snapshot)));
	log_close(&log);
	UnregisterSnapshot(snapshot);
	PG_RETURN_UUID_P(needs_derived ? derived : own);
}
