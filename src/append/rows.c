/*
 * rows.c
 *		Appending the rows of an INSERT or a COPY, each as an append of its own.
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
#include "utils/timestamp.h"

#include "append/append.h"
#include "append/rows.h"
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

typedef struct Statement
{
	MemoryContext memory;
	HTAB *streams;
	CommandId since;   /* from this command on, none but we have written */
	CommandId through; /* the command that we left current */
} Statement;

static TimestampTz
imported_time(Datum value)
{
	if (!caller_is_admin())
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
append_from_row(StreamAppend *append, const Datum *values, const bool *nulls)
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
		event->recorded_at = imported_time(values[FIELD_RECORDED_AT]);
	if (!nulls[FIELD_SCHEMA_VERSION])
		event->schema_version = DatumGetInt32(values[FIELD_SCHEMA_VERSION]);
}

static void
forget_streams(Statement *statement)
{
	HASHCTL options = {.keysize = sizeof(uint64),
					   .entrysize = sizeof(RememberedStream),
					   .hcxt = statement->memory};

	MemoryContextReset(statement->memory);
	statement->streams =
		hash_create("written streams", 256, &options, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
}

/* Returns NULL for a name whose hash another has taken. */
static Stream *
remembered_stream(Statement *statement, const text *name)
{
	uint64 key = name_key(name);
	RememberedStream *entry;
	bool found;

	if (statement->streams == NULL ||
		MemoryContextMemAllocated(statement->memory, true) > MAX_REMEMBERED_BYTES)
		forget_streams(statement);
	if (GetCurrentCommandId(false) != statement->through)
		statement->since = GetCurrentCommandId(false);

	entry = hash_search(statement->streams, &key, HASH_ENTER, &found);
	if (!found)
	{
		MemoryContext caller = MemoryContextSwitchTo(statement->memory);

		entry->stream = (Stream){.name = text_copy(name)};
		MemoryContextSwitchTo(caller);
	}
	else if (entry->since != statement->since)
		entry->stream.exists = false;
	entry->since = statement->since;
	return text_equal(entry->stream.name, name) ? &entry->stream : NULL;
}

static Statement *
begin_statement(FmgrInfo *trigger)
{
	Statement *statement = MemoryContextAllocZero(trigger->fn_mcxt, sizeof(Statement));

	statement->memory = AllocSetContextCreate(trigger->fn_mcxt, "rows", ALLOCSET_DEFAULT_SIZES);
	return trigger->fn_extra = statement;
}

/* Appends an event with these fields, and returns it as stored. */
Event
append_row(FmgrInfo *trigger, const Datum *values, const bool *nulls)
{
	Event event = NEW_EVENT;
	StreamAppend append = {.expected_version = ANY_VERSION, .events = &event, .count = 1};
	Statement *statement = trigger->fn_extra;
	const Scope *scope = caller_scope(LEVEL_WRITE);
	StreamAppend **written;

	append_from_row(&append, values, nulls);

	/* Most statements have one row, and remembering it would only cost. */
	if (statement == NULL)
		statement = begin_statement(trigger);
	else
		append.known = remembered_stream(statement, append.stream);

	/* A claim keeps the name that it is given, so that must be the one that lasts. */
	if (append.known != NULL)
		append.stream = append.known->name;
	written = append_write(&append, 1, POSITIONS_BY_STREAM, scope);
	statement->through = GetCurrentCommandId(false);
	append_finish(written, 1);
	return event;
}

/* The right to insert into the view is the right to append, so no other relation will do. */
TriggerData *
require_row_trigger(FunctionCallInfo fcinfo, const char *view)
{
	TriggerData *trigger = (TriggerData *) fcinfo->context;

	if (!CALLED_AS_TRIGGER(fcinfo) || trigger->tg_trigslot == NULL ||
		(no_row_appended_yet(fcinfo->flinfo) &&
		 RelationGetRelid(trigger->tg_relation) != extension_relation(view)))
		ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
				errmsg("function must be called as a row trigger on the %s view", view));
	slot_getallattrs(trigger->tg_trigslot);
	return trigger;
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
	TriggerData *trigger = require_row_trigger(fcinfo, "events");
	TupleTableSlot *row = trigger->tg_trigslot;
	Event event = append_row(fcinfo->flinfo, row->tts_values, row->tts_isnull);
	Datum values[EVENT_FIELD_COUNT];
	bool nulls[EVENT_FIELD_COUNT];

	event_to_fields(&event, values, nulls);
	return PointerGetDatum(heap_form_tuple(RelationGetDescr(trigger->tg_relation), values, nulls));
}
