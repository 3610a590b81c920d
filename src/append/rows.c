/*
 * rows.c
 *		Appending the rows of an INSERT, a COPY or an import, each as an append of its own.
 *
 * Finding a stream's version is the dearest step of an append, so a statement remembers the streams
 * that it has written.  They are its transaction's, and nobody else can change them.  The transaction
 * itself can, between two rows, but every such change starts a new command.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "append/append.h"
#include "append/rows.h"
#include "core/arguments.h"
#include "core/extension.h"
#include "core/text.h"

/* Past this, all streams are forgotten.  It is room for some 200,000. */
#define MAX_REMEMBERED_BYTES ((Size) 32 * 1024 * 1024)

/* How far the clock that gave an imported time may be ahead of ours. */
#define MAX_CLOCK_SKEW (5 * USECS_PER_MINUTE)

const char *const event_field_names[EVENT_FIELD_COUNT] = {
	"position", "stream", "version",	 "type",		   "data",
	"metadata", "id",	  "recorded_at", "schema_version", "tags"};

typedef struct RememberedStream
{
	uint64 name_key;
	CommandId since;
	Stream stream;
} RememberedStream;

struct Loader
{
	MemoryContext memory; /* for the streams */
	HTAB *streams;
	CommandId since;   /* from this command on, none but we have written */
	CommandId through; /* the command that we left current */
	bool has_appended;
	bool knows_caller;
	bool caller_is_admin;
};

bool
loader_may_set_times(Loader *loader)
{
	if (!loader->knows_caller)
		loader->caller_is_admin = caller_is_admin();
	loader->knows_caller = true;
	return loader->caller_is_admin;
}

static TimestampTz
imported_time(Loader *loader, Datum value)
{
	if (!loader_may_set_times(loader))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied to set recorded_at"),
				errhint("Leave the column out, or import as a role with admin access."));
	if (TIMESTAMP_NOT_FINITE(DatumGetTimestampTz(value)))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("recorded_at must be finite"),
				errhint("Leave it null to get the current time."));

	/* The store's own times never go back in a stream, so its later events would get this one too. */
	if (DatumGetTimestampTz(value) > GetCurrentTimestamp() + MAX_CLOCK_SKEW)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("recorded_at \"%s\" is in the future",
					   timestamptz_to_str(DatumGetTimestampTz(value))),
				errhint("Check its year and zone. A time at which something is due belongs in the "
						"event's data."));
	return DatumGetTimestampTz(value);
}

static int64
version_before(Datum value)
{
	if (DatumGetInt64(value) < 1)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("version must be at least 1, but is %lld", (long long) DatumGetInt64(value)),
				errhint("Leave it null to get the next one."));
	return DatumGetInt64(value) - 1;
}

static struct varlena *
varlena_field(const Datum *values, const bool *nulls, EventField field, bool required)
{
	if (!nulls[field])
		return (struct varlena *) DatumGetPointer(values[field]);
	if (required)
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("%s must not be null", event_field_names[field]),
				errhint("Every event needs a stream, a type and data."));
	return NULL;
}

static void
append_from_row(Loader *loader, StreamAppend *append, const Datum *values, const bool *nulls)
{
	Event *event = append->events;

	if (!nulls[FIELD_POSITION])
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("position cannot be given"),
				errhint("Leave the column out: the store assigns positions."));
	append->stream = pg_detoast_datum_packed(varlena_field(values, nulls, FIELD_STREAM, true));
	event->type = pg_detoast_datum_packed(varlena_field(values, nulls, FIELD_TYPE, true));
	event->data = varlena_field(values, nulls, FIELD_DATA, true);
	event->metadata = varlena_field(values, nulls, FIELD_METADATA, false);
	event->tags = varlena_field(values, nulls, FIELD_TAGS, false);
	if (!nulls[FIELD_VERSION])
		append->expected_version = version_before(values[FIELD_VERSION]);
	if (!nulls[FIELD_ID])
		event_give_id(event, *DatumGetUUIDP(values[FIELD_ID]));
	if (!nulls[FIELD_RECORDED_AT])
		event->recorded_at = imported_time(loader, values[FIELD_RECORDED_AT]);
	if (!nulls[FIELD_SCHEMA_VERSION])
		event->schema_version = DatumGetInt32(values[FIELD_SCHEMA_VERSION]);
}

static void
forget_streams(Loader *loader)
{
	HASHCTL options = {
		.keysize = sizeof(uint64), .entrysize = sizeof(RememberedStream), .hcxt = loader->memory};

	MemoryContextReset(loader->memory);
	loader->streams =
		hash_create("written streams", 256, &options, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
}

/* Returns NULL for a name whose hash another has taken. */
static Stream *
remembered_stream(Loader *loader, const text *name)
{
	uint64 key = name_key(name);
	RememberedStream *entry;
	bool found;

	if (loader->streams == NULL ||
		MemoryContextMemAllocated(loader->memory, true) > MAX_REMEMBERED_BYTES)
		forget_streams(loader);
	if (GetCurrentCommandId(false) != loader->through)
		loader->since = GetCurrentCommandId(false);

	entry = hash_search(loader->streams, &key, HASH_ENTER, &found);
	if (!found)
	{
		MemoryContext caller = MemoryContextSwitchTo(loader->memory);

		entry->stream = (Stream){.name = text_copy(name)};
		MemoryContextSwitchTo(caller);
	}
	else if (entry->since != loader->since)
		entry->stream.exists = false;
	entry->since = loader->since;
	return text_equal(entry->stream.name, name) ? &entry->stream : NULL;
}

Loader *
loader_create(MemoryContext memory)
{
	Loader *loader = MemoryContextAllocZero(memory, sizeof(Loader));

	loader->memory = AllocSetContextCreate(memory, "written streams", ALLOCSET_DEFAULT_SIZES);
	return loader;
}

/* As stream_version would give it under the active snapshot. */
int64
loader_stream_version(Loader *loader, text *stream)
{
	Stream *known = remembered_stream(loader, checked_name(stream, "stream"));
	int64 version;
	Log log;

	if (known != NULL && known->exists)
		return known->version;
	(void) scope_require(caller_scope(LEVEL_READ), stream);
	log_open(&log, AccessShareLock);
	version = stream_version(&log, stream, GetActiveSnapshot());
	log_close(&log);
	return version;
}

/* Appends an event with these fields, and sets *event to it as stored.  Returns false for a retry. */
bool
loader_append(Loader *loader, const Datum *values, const bool *nulls, Event *event)
{
	StreamAppend append = {.expected_version = ANY_VERSION, .events = event, .count = 1};
	const Scope *scope = caller_scope(LEVEL_WRITE);
	StreamAppend **written;

	*event = NEW_EVENT;
	append_from_row(loader, &append, values, nulls);

	/* Most statements have one row, and remembering it would only cost. */
	if (loader->has_appended)
		append.known = remembered_stream(loader, append.stream);
	loader->has_appended = true;

	/* A claim keeps the name that it is given, so that must be the one that lasts. */
	if (append.known != NULL)
		append.stream = append.known->name;
	written = append_write(&append, 1, POSITIONS_BY_STREAM, scope);
	loader->through = GetCurrentCommandId(false);
	append_finish(written, 1);
	return written != NULL;
}

/* The right to insert into the view is the right to append, so no other relation will do. */
Loader *
begin_row_trigger(FunctionCallInfo fcinfo, const char *view)
{
	TriggerData *trigger = (TriggerData *) fcinfo->context;

	if (!CALLED_AS_TRIGGER(fcinfo) || trigger->tg_trigslot == NULL ||
		(fcinfo->flinfo->fn_extra == NULL &&
		 RelationGetRelid(trigger->tg_relation) != extension_relation(view)))
		ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
				errmsg("function must be called as a row trigger on the %s view", view));
	slot_getallattrs(trigger->tg_trigslot);
	if (fcinfo->flinfo->fn_extra == NULL)
		fcinfo->flinfo->fn_extra = loader_create(fcinfo->flinfo->fn_mcxt);
	return fcinfo->flinfo->fn_extra;
}

/*
 * The default of the view's position column, which every insertion evaluates.  A view's triggers
 * cannot be enabled for replicas, and without its trigger the view discards rows and reports success.
 */
PG_FUNCTION_INFO_V1(es_require_triggers);
Datum
es_require_triggers(PG_FUNCTION_ARGS)
{
	if (SessionReplicationRole == SESSION_REPLICATION_ROLE_REPLICA)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("cannot insert into \"events\" while session_replication_role is \"replica\""),
			errhint("Reset that setting, or call %s.append.", EXTENSION_NAME));
	PG_RETURN_NULL();
}

/* INSTEAD OF INSERT on the events view. */
PG_FUNCTION_INFO_V1(es_append_row);
Datum
es_append_row(PG_FUNCTION_ARGS)
{
	Loader *loader = begin_row_trigger(fcinfo, "events");
	TupleTableSlot *row = trigger_row(fcinfo);
	Datum values[EVENT_FIELD_COUNT];
	bool nulls[EVENT_FIELD_COUNT];
	Event event;

	(void) loader_append(loader, row->tts_values, row->tts_isnull, &event);
	event_to_fields(&event, values, nulls);
	return PointerGetDatum(heap_form_tuple(row->tts_tupleDescriptor, values, nulls));
}
