/*
 * event.h
 *		An event in memory, and the table that stores it.
 */
#ifndef LOG_EVENT_H
#define LOG_EVENT_H

#include "datatype/timestamp.h"
#include "utils/uuid.h"

#include "core/table.h"

#define MAX_POSITION ((INT64CONST(1) << 48) - 1)

/* Together these tell an exact retry from a call that only overlaps an earlier one. */
#define EVENT_ID_GIVEN 0x01
#define EVENT_FIRST_OF_APPEND 0x02
#define EVENT_LAST_OF_APPEND 0x04

/* Some of its values are kept outside the log, or were until they were forgotten. */
#define EVENT_HAS_PROTECTED 0x08

typedef struct Event
{
	int64 position;
	int64 stream_key;
	int64 version;
	TimestampTz recorded_at;
	pg_uuid_t id;
	int32 schema_version;
	int16 flags;
	text *stream;
	text *type;
	struct varlena *data;	  /* jsonb; this and the next two may be toasted */
	struct varlena *metadata; /* jsonb, or NULL */
	struct varlena *tags;	  /* text[], or NULL */
} Event;

/* The columns of the SQL type event_store.event. */
typedef enum EventField
{
	FIELD_POSITION,
	FIELD_STREAM,
	FIELD_VERSION,
	FIELD_TYPE,
	FIELD_DATA,
	FIELD_METADATA,
	FIELD_ID,
	FIELD_RECORDED_AT,
	FIELD_SCHEMA_VERSION,
	FIELD_TAGS,
	EVENT_FIELD_COUNT
} EventField;

#define STORED_EVENT_COLUMN_COUNT 12

typedef enum EventIndex
{
	EVENTS_BY_POSITION,
	EVENTS_BY_STREAM,
	EVENTS_BY_CATEGORY,
	EVENTS_BY_GIVEN_ID,
} EventIndex;

extern TableSpec stored_events;

extern void event_from_row(Event *event, const TupleTableSlot *slot);
extern void event_to_row(const Event *event, Datum *values);
extern void event_to_fields(const Event *event, Datum *values, bool *nulls);
extern Event *event_flat_copy(const Event *event);
extern Oid event_type_oid(void);

extern void event_generate_id(Event *event);
extern int64 position_in_id(const pg_uuid_t *id);
extern char *id_to_cstring(const pg_uuid_t *id);

/* Set only while the store itself updates an event. */
extern bool history_may_change;
extern void refuse_change_of_history(const char *command, const char *relation);

#endif
