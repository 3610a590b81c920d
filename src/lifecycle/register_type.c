/*
 * register_type.c
 *		Registering the versions of an event type.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/jsonpath.h"

#include "append/append.h"
#include "consumer/consumer.h"
#include "core/arguments.h"
#include "core/owner.h"
#include "core/query.h"
#include "core/role.h"
#include "lifecycle/binding.h"
#include "lifecycle/consumers.h"
#include "lifecycle/protect.h"
#include "read/cursor.h"
#include "state/saved_snapshots.h"
#include "types/predicate.h"
#include "types/upcast.h"

typedef struct Registration
{
	text *type;
	int32 version;
	JsonPath *validate; /* or NULL */
	Oid upcaster;		/* invalid for the first version */
} Registration;

typedef enum Change
{
	CHANGES_NOTHING,
	CHANGES_APPENDS,
	CHANGES_READS,
} Change;

/* The registration as a row of stored_event_types, named n. */
#define WITH_NEW_ROW \
	"WITH n AS (SELECT $1 AS type, $2 AS schema_version, $3 AS validate, s.nspname, p.proname," \
	"  CASE WHEN p.oid IS NOT NULL THEN pg_get_userbyid($5) END AS owner," \
	"  CASE WHEN p.oid IS NOT NULL THEN $6 END AS settings," \
	"  event_store.fingerprint(ARRAY[p.oid::regprocedure::text]) AS digest," \
	"  CASE WHEN p.oid IS NOT NULL THEN ARRAY[pg_get_userbyid(p.proowner)] END AS trusted," \
	"  pg_get_functiondef(p.oid) AS source" \
	" FROM (SELECT) one LEFT JOIN pg_proc p ON p.oid = $4" \
	" LEFT JOIN pg_namespace s ON s.oid = p.pronamespace) "

static QueryResult
query_with_row(const char *sql, const Registration *registration)
{
	ArrayType *settings = role_capture_settings();

	return store_query(sql, ARG_TEXT(registration->type), ARG_INT4(registration->version),
					   ARG_POINTER(JSONPATHOID, registration->validate),
					   {OIDOID, ObjectIdGetDatum(registration->upcaster)},
					   {OIDOID, ObjectIdGetDatum(GetUserId())},
					   ARG_POINTER(TEXTARRAYOID, settings));
}

static Change
change_made_by(const Registration *registration)
{
	QueryResult same = query_with_row(
		WITH_NEW_ROW "SELECT n.digest IS NOT DISTINCT FROM t.upcast_digest,"
					 " (n.type, n.validate::text, n.owner, n.nspname, n.proname, n.trusted)"
					 "  IS NOT DISTINCT FROM (t.type, t.validate::text, t.upcast_owner,"
					 "   t.upcast_schema, t.upcast_name, t.trusted_owners)"
					 " FROM n LEFT JOIN event_store.stored_event_types t"
					 "  ON t.type = n.type AND t.schema_version = n.schema_version",
		registration);

	if (!DatumGetBool(query_value(same, 0, 0)))
		return CHANGES_READS;
	return DatumGetBool(query_value(same, 0, 1)) ? CHANGES_NOTHING : CHANGES_APPENDS;
}

static void
store_registration(const Registration *registration)
{
	query_with_row(WITH_NEW_ROW
				   "INSERT INTO event_store.stored_event_types SELECT * FROM n"
				   " ON CONFLICT (type, schema_version) DO UPDATE SET"
				   " (validate, upcast_schema, upcast_name, upcast_owner,"
				   "  upcast_settings, upcast_digest, trusted_owners, upcast_source) ="
				   " (SELECT validate, nspname, proname, owner, settings, digest, trusted, source"
				   "  FROM n)",
				   registration);
}

static void
require_no_gap(const Registration *registration)
{
	const char *type = text_to_cstring(registration->type);
	int32 version = registration->version;

	if (version == 1 && OidIsValid(registration->upcaster))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("schema version 1 of event type \"%s\" cannot have an upcaster", type),
				errhint("Register an upcaster with the version that it produces."));
	if (version > 1 && !OidIsValid(registration->upcaster))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("schema version %d of event type \"%s\" needs an upcaster", version, type),
				errhint("Give upcast, a function that turns the data of version %d into this "
						"one's. It may return its argument.",
						version - 1));
	if (version > 2 && store_query("SELECT FROM event_store.stored_event_types"
								   " WHERE type = $1 AND schema_version = $2",
								   ARG_TEXT(registration->type), ARG_INT4(version - 1))
							   .count == 0)
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("event type \"%s\" has no schema version %d to upcast from", type, version - 1),
			errhint("Register its versions in order."));
}

static bool
has_older_event(const EventFilter *filter, int32 schema_version)
{
	EventCursor *cursor = cursor_open(filter, LATEST_ROWS);
	const Event *event;

	do
		event = cursor_next(cursor);
	while (event != NULL && event->schema_version >= schema_version);
	cursor_close(cursor);
	return event != NULL;
}

/* The streams that have a snapshot of an event which the upcaster changes. */
static List *
streams_with_void_snapshots(const Registration *registration)
{
	QueryResult saved =
		store_query_plain("SELECT stream, max(version)"
						  " FROM event_store.saved_snapshots GROUP BY 1 ORDER BY 1");
	EventFilter filter = ALL_EVENTS;
	List *streams = NIL;

	filter.types = set_of_names(&registration->type, 1);
	filter.as_stored = true;
	for (uint64 i = 0; i < saved.count; i++)
	{
		filter.stream = DatumGetTextPP(query_value(saved, i, 0));
		filter.to_version = DatumGetInt64(query_value(saved, i, 1));
		if (has_older_event(&filter, registration->version))
			streams = lappend(streams, filter.stream);
	}
	return streams;
}

/* The caller has locked appends out. */
static void
outdate_what_was_read(const Registration *registration, List *streams_with_snapshots)
{
	ListCell *cell;

	store_query("UPDATE event_store.stored_event_types SET upcast_changed_at = clock_timestamp()"
				" WHERE type = $1 AND schema_version = $2",
				ARG_TEXT(registration->type), ARG_INT4(registration->version));
	foreach(cell, streams_with_snapshots)
		saved_snapshots_remove(lfirst(cell));
	consumers_note_upcaster(registration->type);
}

/* Its function has been replaced in place, or created again.  That is as good as registering it. */
void
upcaster_may_have_changed(text *type, int32 schema_version)
{
	Registration registration = {type, schema_version};
	QueryResult changed =
		store_query("SELECT digest, pg_get_functiondef(b.object) FROM event_store.bindings b"
					" JOIN event_store.stored_event_types t"
					"  ON t.type = b.type AND t.schema_version = b.schema_version,"
					" event_store.fingerprint(ARRAY[b.name]) digest"
					" WHERE t.type = $1 AND t.schema_version = $2 AND digest <> t.upcast_digest",
					ARG_TEXT(type), ARG_INT4(schema_version));
	List *voided;

	if (changed.count == 0)
		return;
	voided = streams_with_void_snapshots(&registration);
	definitions_wait_out();
	log_lock_out_appends();
	store_query("UPDATE event_store.stored_event_types SET upcast_digest = $3, upcast_source = $4"
				" WHERE type = $1 AND schema_version = $2",
				ARG_TEXT(type), ARG_INT4(schema_version), {BYTEAOID, query_value(changed, 0, 0)},
				{TEXTOID, query_value(changed, 0, 1)});
	outdate_what_was_read(&registration, voided);
}

static Registration
registration_from(FunctionCallInfo fcinfo)
{
	Event example = {.type = REQUIRED_TEXT(0, "type"),
					 .schema_version = REQUIRED_INT32(1, "schema_version")};

	validate_type(&example);
	if (!PG_ARGISNULL(2))
		require_predicate(PG_GETARG_JSONPATH_P(2));
	return (Registration){example.type, example.schema_version,
						  PG_ARGISNULL(2) ? NULL : PG_GETARG_JSONPATH_P(2),
						  PG_ARGISNULL(3) ? InvalidOid : upcaster_named(PG_GETARG_TEXT_PP(3))};
}

PG_FUNCTION_INFO_V1(es_register_event_type);
Datum
es_register_event_type(PG_FUNCTION_ARGS)
{
	Registration registration = registration_from(fcinfo);
	List *voided = NIL;
	Change change;

	PreventCommandIfReadOnly("register_event_type()");
	log_lock_first();
	require_no_gap(&registration);
	bindings_complete();

	/* Appends wait neither for a migration that is run again, nor for the search. */
	change = change_made_by(&registration);
	if (change == CHANGES_NOTHING)
		PG_RETURN_VOID();
	if (change == CHANGES_READS)
	{
		protections_require_after_upcast(registration.type, registration.version,
										 registration.upcaster);
		voided = streams_with_void_snapshots(&registration);
	}

	definitions_wait_out();
	log_lock_out_appends();
	change = change_made_by(&registration);
	store_registration(&registration);
	if (OidIsValid(registration.upcaster))
		owner_record(GetUserId());
	if (change == CHANGES_READS)
		outdate_what_was_read(&registration, voided);
	PG_RETURN_VOID();
}
