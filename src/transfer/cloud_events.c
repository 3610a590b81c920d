/*
 * cloud_events.c
 *		The trigger that appends CloudEvents, and chooses their ids.
 *
 * CloudEvents are the same only if both source and id are, while ids here are unique in the store.
 * The first source to use a UUID keeps it, and any other gets an id derived from both attributes.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "append/append.h"
#include "core/json_argument.h"
#include "core/text.h"
#include "read/cursor.h"
#include "transfer/cloud_format.h"
#include "transfer/files.h"

static bool
has_attribute(const JsonbValue *attributes, const char *name, const text *wanted)
{
	const JsonbValue *value = json_member(attributes, name);

	return value != NULL && value->type == jbvString &&
		   text_equal(json_require_text(value, name), wanted);
}

/* An event that did not come as a CloudEvent has no source, and so no other one. */
static bool
is_another_cloud_event(int64 position, const CloudEvent *cloud, Snapshot snapshot)
{
	EventCursor *cursor = cursor_open_stored_range(position - 1, position, snapshot);
	const Event *event = cursor_next(cursor);
	const JsonbValue *kept = NULL;
	bool is_another;

	if (event != NULL && event->metadata != NULL)
	{
		JsonbValue metadata = json_root(DatumGetJsonbP(PointerGetDatum(event->metadata)));

		kept = json_member(&metadata, KEPT_ATTRIBUTES_KEY);
	}
	is_another = kept != NULL && !(has_attribute(kept, "source", cloud->source) &&
								   has_attribute(kept, "id", cloud->id));
	cursor_close(cursor);
	return is_another;
}

/* It looks at the latest snapshot, as the append does when it tells whether it is a retry. */
static pg_uuid_t *
choose_id(const CloudEvent *cloud)
{
	const Scope *scope = caller_scope(LEVEL_READ);
	Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
	const Event *use;
	bool needs_derived;
	Log log;

	/* The derived id is asked for too, since the event that had taken the UUID may be deleted. */
	log_open(&log, AccessShareLock);
	use = event_with_id(&log, cloud->own_id, snapshot);
	needs_derived = event_with_id(&log, cloud->derived_id, snapshot) != NULL ||
					(use != NULL && (!scope_has(scope, use->stream) ||
									 is_another_cloud_event(use->position, cloud, snapshot)));
	log_close(&log);
	UnregisterSnapshot(snapshot);
	return needs_derived ? cloud->derived_id : cloud->own_id;
}

static bool
append_with_id(Loader *loader, FileRow row, const pg_uuid_t *id)
{
	row.values[FIELD_ID] = UUIDPGetDatum(id);
	return append_file_row(loader, row);
}

static void
append_cloud_event(Loader *loader, const JsonbValue *json)
{
	CloudEvent cloud = cloud_event_read(json, loader_may_set_times(loader));
	FileRow row = row_from_json(cloud.line);
	const pg_uuid_t *chosen;

	if (cloud.own_id == NULL)
	{
		(void) append_file_row(loader, row);
		return;
	}

	/*
	 * If another source takes the UUID while we wait for the stream, our append passes for a retry
	 * of that one.  So after a retry the id is chosen again.
	 */
	chosen = choose_id(&cloud);
	if (!append_with_id(loader, row, chosen) && chosen == cloud.own_id &&
		choose_id(&cloud) == cloud.derived_id)
		(void) append_with_id(loader, row, cloud.derived_id);
}

static void
append_cloud_batch(Loader *loader, JsonbContainer *batch)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "CloudEvent", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);

	for (uint32 i = 0; i < JsonContainerSize(batch); i++)
	{
		CHECK_FOR_INTERRUPTS();
		append_cloud_event(loader, getIthJsonbValueFromContainer(batch, i));
		MemoryContextReset(scratch);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
}

PG_FUNCTION_INFO_V1(es_append_cloud_events);
Datum
es_append_cloud_events(PG_FUNCTION_ARGS)
{
	Loader *loader = begin_row_trigger(fcinfo, "cloud_events");
	Jsonb *line = json_in_line(trigger_row(fcinfo));
	JsonbValue json;

	if (line == NULL)
		return PointerGetDatum(NULL);
	json = json_root(line);
	if (json.type == jbvBinary && JsonContainerIsArray(json.val.binary.data))
		append_cloud_batch(loader, json.val.binary.data);
	else
		append_cloud_event(loader, &json);
	RETURN_ROW_AS_GIVEN();
}
