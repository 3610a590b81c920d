/*
 * event.c
 *		An event in memory, and the table that stores it.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "commands/trigger.h"
#include "common/pg_prng.h"
#include "port/pg_bswap.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "core/errors.h"
#include "core/extension.h"
#include "log/event.h"
#include "log/id.h"

enum
{
	COLUMN_POSITION,
	COLUMN_STREAM_KEY,
	COLUMN_VERSION,
	COLUMN_RECORDED_AT,
	COLUMN_ID,
	COLUMN_SCHEMA_VERSION,
	COLUMN_FLAGS,
	COLUMN_STREAM,
	COLUMN_TYPE,
	COLUMN_DATA,
	COLUMN_METADATA,
	COLUMN_TAGS,
};

bool history_may_change;

TableSpec stored_events = {
	.name = "stored_events",
	.column_count = STORED_EVENT_COLUMN_COUNT,
	.nullable_columns = COLUMN_BIT(COLUMN_METADATA) | COLUMN_BIT(COLUMN_TAGS),
	.index_names = {"stored_events_by_position", "stored_events_by_stream",
					"stored_events_by_category", "stored_events_by_given_id"},
};

/* How a row starts.  As with a system catalog, these columns have a fixed width and no NULLs. */
typedef struct FormData_event
{
	int64 position;
	int64 stream_key;
	int64 version;
	TimestampTz recorded_at;
	pg_uuid_t id;
	int32 schema_version;
	int16 flags;
} FormData_event;

static inline bool
has_column(HeapTupleHeader row, int column)
{
	return column < HeapTupleHeaderGetNatts(row) &&
		   !((row->t_infomask & HEAP_HASNULL) && att_isnull(column, row->t_bits));
}

static inline struct varlena *
next_varlena(HeapTupleHeader row, int column, char **next)
{
	char *value = *next;

	if (!has_column(row, column))
		return NULL;
	value = (char *) att_align_pointer((uintptr_t) value, TYPALIGN_INT, -1, value);
	*next = value + VARSIZE_ANY(value);
	return (struct varlena *) value;
}

/* A page fills from its end, so a scan's next row mostly lies just below this one. */
static inline void
prefetch_next_row(HeapTupleHeader row)
{
#ifdef __GNUC__
	for (int distance = 64; distance <= 256; distance += 64)
		__builtin_prefetch((void *) ((uintptr_t) row - distance));
#endif
}

/* The event points into the row.  Deforming that column by column would be a quarter of a scan. */
void
event_from_row(Event *event, const TupleTableSlot *slot)
{
	HeapTupleHeader row = ((const HeapTupleTableSlot *) slot)->tuple->t_data;
	const FormData_event *fixed = (FormData_event *) ((char *) row + row->t_hoff);
	char *next = (char *) (&fixed->flags + 1);

	for (int column = row->t_infomask & HEAP_HASNULL ? 0 : COLUMN_DATA; column <= COLUMN_DATA;
		 column++)
		if (unlikely(!has_column(row, column)))
			ereport(
				ERROR, errcode(ERRCODE_DATA_CORRUPTED),
				errmsg("a row of \"%s\" has a null in column %d", stored_events.name, column + 1),
				errhint("Restore the table from a backup."));

	prefetch_next_row(row);
	event->position = fixed->position;
	event->stream_key = fixed->stream_key;
	event->version = fixed->version;
	event->recorded_at = fixed->recorded_at;
	event->id = fixed->id;
	event->schema_version = fixed->schema_version;
	event->flags = fixed->flags;
	event->stream = pg_detoast_datum_packed(next_varlena(row, COLUMN_STREAM, &next));
	event->type = pg_detoast_datum_packed(next_varlena(row, COLUMN_TYPE, &next));
	event->data = next_varlena(row, COLUMN_DATA, &next);
	event->metadata = next_varlena(row, COLUMN_METADATA, &next);
	event->tags = next_varlena(row, COLUMN_TAGS, &next);
}

void
event_to_row(const Event *event, Datum *values)
{
	values[COLUMN_POSITION] = Int64GetDatum(event->position);
	values[COLUMN_STREAM_KEY] = Int64GetDatum(event->stream_key);
	values[COLUMN_VERSION] = Int64GetDatum(event->version);
	values[COLUMN_RECORDED_AT] = TimestampTzGetDatum(event->recorded_at);
	values[COLUMN_ID] = UUIDPGetDatum(&event->id);
	values[COLUMN_SCHEMA_VERSION] = Int32GetDatum(event->schema_version);
	values[COLUMN_FLAGS] = Int16GetDatum(event->flags);
	values[COLUMN_STREAM] = PointerGetDatum(event->stream);
	values[COLUMN_TYPE] = PointerGetDatum(event->type);
	values[COLUMN_DATA] = PointerGetDatum(event->data);
	values[COLUMN_METADATA] = PointerGetDatum(event->metadata);
	values[COLUMN_TAGS] = PointerGetDatum(event->tags);
}

void
event_to_fields(const Event *event, Datum *values, bool *nulls)
{
	values[FIELD_POSITION] = Int64GetDatum(event->position);
	values[FIELD_STREAM] = PointerGetDatum(event->stream);
	values[FIELD_VERSION] = Int64GetDatum(event->version);
	values[FIELD_TYPE] = PointerGetDatum(event->type);
	values[FIELD_DATA] = PointerGetDatum(event->data);
	values[FIELD_METADATA] = PointerGetDatum(event->metadata);
	values[FIELD_ID] = UUIDPGetDatum(&event->id);
	values[FIELD_RECORDED_AT] = TimestampTzGetDatum(event->recorded_at);
	values[FIELD_SCHEMA_VERSION] = Int32GetDatum(event->schema_version);
	values[FIELD_TAGS] = PointerGetDatum(event->tags);

	memset(nulls, false, EVENT_FIELD_COUNT);
	nulls[FIELD_METADATA] = event->metadata == NULL;
	nulls[FIELD_TAGS] = event->tags == NULL;
}

/* In one piece of memory, and detoasted. */
Event *
event_flat_copy(const Event *event)
{
	struct varlena *stored[] = {event->stream, event->type, event->data, event->metadata,
								event->tags};
	struct varlena *values[lengthof(stored)] = {};
	Size size = sizeof(Event);
	Event *copy;
	char *free_space;

	for (size_t i = 0; i < lengthof(stored); i++)
		if (stored[i] != NULL)
		{
			values[i] = pg_detoast_datum_packed(stored[i]);
			size += INTALIGN(VARSIZE_ANY(values[i]));
		}

	copy = palloc(size);
	free_space = (char *) (copy + 1);
	for (size_t i = 0; i < lengthof(stored); i++)
		if (stored[i] != NULL)
		{
			memcpy(free_space, values[i], VARSIZE_ANY(values[i]));
			if (values[i] != stored[i])
				pfree(values[i]);
			values[i] = (struct varlena *) free_space;
			free_space += INTALIGN(VARSIZE_ANY(values[i]));
		}

	*copy = *event;
	copy->stream = values[0];
	copy->type = values[1];
	copy->data = values[2];
	copy->metadata = values[3];
	copy->tags = values[4];
	return copy;
}

Oid
event_type_oid(void)
{
	return get_rel_type_id(extension_relation("event"));
}

void
event_generate_id(Event *event)
{
	event->id =
		id_from_parts(event->position, event->recorded_at, pg_prng_uint64(&pg_global_prng_state));
}

/* The position at which this id would have been generated, or 0 if it cannot have been. */
int64
position_in_id(const pg_uuid_t *id)
{
	uint64 halves[2];
	uint64 high;
	uint64 low;

	memcpy(halves, id->data, UUID_LEN);
	high = pg_ntoh64(halves[0]);
	low = pg_ntoh64(halves[1]);
	if ((high & 0xF000) != 0x7000 || low >> 62 != 2)
		return 0;
	return (int64) (LOW_BITS(high, 12) << ID_LOW_POSITION_BITS |
					LOW_BITS(low >> ID_RANDOM_BITS, ID_LOW_POSITION_BITS));
}

char *
id_to_cstring(const pg_uuid_t *id)
{
	return DatumGetCString(DirectFunctionCall1(uuid_out, UUIDPGetDatum(id)));
}

void
refuse_change_of_history(const char *command, const char *relation)
{
	ereport(ERROR, errcode(ERRCODE_APPEND_ONLY),
			errmsg("cannot %s \"%s\": history is append-only", command, relation),
			errhint("Append an event that corrects the earlier one."));
}

PG_FUNCTION_INFO_V1(es_refuse_change);
Datum
es_refuse_change(PG_FUNCTION_ARGS)
{
	TriggerData *trigger = (TriggerData *) fcinfo->context;

	if (!CALLED_AS_TRIGGER(fcinfo))
		ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
				errmsg("function must be called as a trigger"));
	if (!history_may_change)
		refuse_change_of_history(TRIGGER_FIRED_BY_UPDATE(trigger->tg_event)	  ? "update"
								 : TRIGGER_FIRED_BY_DELETE(trigger->tg_event) ? "delete from"
																			  : "truncate",
								 RelationGetRelationName(trigger->tg_relation));
	PG_RETURN_VOID();
}
