/*
 * saved_snapshots.c
 *		The snapshots that applications save and load.
 *
 * Saving locks the stream's row as a foreign key would.  That holds up no append, and keeps a
 * snapshot from slipping in behind the deletion of its stream.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/jsonb.h"
#include "utils/snapmgr.h"

#include "append/append.h"
#include "core/arguments.h"
#include "core/errors.h"
#include "core/query.h"
#include "core/result.h"
#include "read/functions.h"
#include "state/erasure_counts.h"
#include "state/saved_snapshots.h"
#include "types/upcast.h"

enum
{
	COLUMN_VERSION,
	COLUMN_SAVED_AT,
	COLUMN_REVISION,
	COLUMN_STREAM,
	COLUMN_NAME,
	COLUMN_STATE,
	COLUMN_COUNT
};

static TableSpec saved_snapshots = {
	.name = "saved_snapshots",
	.column_count = COLUMN_COUNT,
	.index_names = {"saved_snapshots_by_stream"},
};

static int32
revision_argument(FunctionCallInfo fcinfo, int number)
{
	int32 revision = REQUIRED_INT32(number, "revision");

	if (revision < 1)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("revision must be at least 1, but is %d", revision),
				errhint("Leave it out to get 1, and raise it when the state's meaning changes."));
	return revision;
}

static void
require_version_exists(Log *log, text *stream, int64 version)
{
	Snapshot snapshot = RegisterSnapshot(GetTransactionSnapshot());
	int64 current = stream_version(log, stream, snapshot);

	UnregisterSnapshot(snapshot);
	if (version < 1 || version > current)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("stream \"%s\" has no version %lld", text_to_cstring(stream),
					   (long long) version),
				errdetail("It is at version %lld.", (long long) current),
				errhint("Give the version of the last event that the state includes."));
}

static void
keep_from_deletion(Log *log, text *stream)
{
	store_query("SELECT FROM event_store.stored_streams WHERE name = $1 FOR KEY SHARE",
				ARG_TEXT(stream));
	if (stream_find(log, stream, LATEST_ROWS).status == STREAM_DELETED)
		ereport(ERROR, errcode(ERRCODE_STREAM_CLOSED),
				errmsg("stream \"%s\" is deleted", text_to_cstring(stream)),
				errhint("A deleted stream can have no snapshot."));
}

/* Had this session read those events since their upcaster changed, it would have run the new one. */
static bool
state_outlives_upcasters(text *stream, int64 version)
{
	const RuleIndex *chains = &catalog_get()->upcasters;
	EventFilter filter = ALL_EVENTS;
	bool is_outdated = false;
	EventCursor *cursor;
	const Event *event;

	if (!rules_any(chains, chain_has_news))
		return true;
	filter.stream = stream;
	filter.to_version = version;
	filter.as_stored = true;
	cursor = cursor_open(&filter, LATEST_ROWS);
	while (!is_outdated && (event = cursor_next(cursor)) != NULL)
	{
		const List *chain = rules_of(chains, event->type);

		is_outdated =
			chain_has_news(chain) && event->schema_version < ((TypeVersion *) llast(chain))->number;
	}
	cursor_close(cursor);
	if (is_outdated)
		ereport(
			WARNING,
			errmsg("snapshot of stream \"%s\" is not kept, as an upcaster has changed its events",
				   text_to_cstring(stream)),
			errhint("Read the stream again."));
	return !is_outdated;
}

PG_FUNCTION_INFO_V1(es_save_snapshot);
Datum
es_save_snapshot(PG_FUNCTION_ARGS)
{
	text *stream = STREAM_TO_WRITE(0, "stream");
	int64 version = REQUIRED_COUNT(1, "version");
	Jsonb *state = DatumGetJsonbP(required_argument(fcinfo, 2, "state"));
	text *name = REQUIRED_NAME(3, "name");
	int32 revision = revision_argument(fcinfo, 4);
	int64 erasures = REQUIRED_COUNT(5, "erasures");
	Log log;

	require_small_enough("state", VARSIZE(state));
	PreventCommandIfReadOnly("save_snapshot()");

	log_open(&log, AccessShareLock);
	require_version_exists(&log, stream, version);
	keep_from_deletion(&log, stream);
	log_close(&log);
	if (!state_outlives_erasures(stream, erasures) || !state_outlives_upcasters(stream, version))
		PG_RETURN_VOID();

	store_query("INSERT INTO event_store.saved_snapshots AS s"
				" VALUES ($1, clock_timestamp(), $2, $3, $4, $5)"
				" ON CONFLICT (stream, name, revision) DO UPDATE"
				" SET version = $1, saved_at = excluded.saved_at, state = $5 WHERE s.version <= $1",
				ARG_INT8(version), ARG_INT4(revision), ARG_TEXT(stream), ARG_TEXT(name),
				ARG_POINTER(JSONBOID, state));
	PG_RETURN_VOID();
}

static void
lock_out_savers(text *stream)
{
	store_query("SELECT FROM event_store.stored_streams WHERE name = $1 FOR UPDATE",
				ARG_TEXT(stream));
}

int64
saved_snapshots_lock(text *stream)
{
	lock_out_savers(stream);
	return DatumGetInt64(query_value(
		store_query("SELECT max(version) FROM event_store.saved_snapshots WHERE stream = $1",
					ARG_TEXT(stream)),
		0, 0));
}

void
saved_snapshots_remove(text *stream)
{
	lock_out_savers(stream);
	store_query("DELETE FROM event_store.saved_snapshots WHERE stream = $1", ARG_TEXT(stream));
}

static void
return_snapshot(FunctionCallInfo fcinfo, const Datum *saved)
{
	Datum values[EVENT_FIELD_COUNT] = {
		[FIELD_STREAM] = saved[COLUMN_STREAM],
		[FIELD_VERSION] = saved[COLUMN_VERSION],
		[FIELD_TYPE] = CStringGetTextDatum("$snapshot"),
		[FIELD_DATA] = saved[COLUMN_STATE],
		[FIELD_RECORDED_AT] = saved[COLUMN_SAVED_AT],
		[FIELD_SCHEMA_VERSION] = saved[COLUMN_REVISION],
	};
	bool nulls[EVENT_FIELD_COUNT] = {
		[FIELD_POSITION] = true, [FIELD_METADATA] = true, [FIELD_ID] = true, [FIELD_TAGS] = true};

	result_send(fcinfo, values, nulls);
}

static void
require_not_truncated(text *stream, int64 version)
{
	int64 first_version = stream_first_version_by_name(stream, GetActiveSnapshot());

	if (first_version > version)
		ereport(
			ERROR, errcode(ERRCODE_EVENTS_TRUNCATED),
			errmsg("stream \"%s\" has been truncated beyond its snapshot", text_to_cstring(stream)),
			errhint("Save a snapshot at version %lld or later. read_stream returns what is left.",
					(long long) first_version - 1));
}

PG_FUNCTION_INFO_V1(es_load);
Datum
es_load(PG_FUNCTION_ARGS)
{
	EventFilter filter = ALL_EVENTS;
	text *stream = STREAM_TO_READ(0, "stream");
	text *name = REQUIRED_NAME(1, "name");
	int32 revision = revision_argument(fcinfo, 2);
	EventCursor *cursor;
	const Event *first;
	RowCopy saved;

	InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
	log_lock_first();
	saved = store_table_fetch(&saved_snapshots, 0, GetActiveSnapshot(), ForwardScanDirection,
							  BOUND_EQUAL(0, PointerGetDatum(stream)),
							  BOUND_EQUAL(1, PointerGetDatum(name)),
							  BOUND_EQUAL(2, Int32GetDatum(revision)));

	filter.from_version = DatumGetInt64(saved.values[COLUMN_VERSION]) + 1;
	filter.stream = stream;
	cursor = cursor_open(&filter, GetActiveSnapshot());
	first = cursor_next(cursor);
	if (first == NULL || first->version > filter.from_version)
		require_not_truncated(stream, filter.from_version);
	if (saved.exists)
		return_snapshot(fcinfo, saved.values);
	if (first != NULL)
	{
		return_event(fcinfo, first);
		(void) return_events(fcinfo, cursor, PG_INT64_MAX);
	}
	cursor_close(cursor);
	return (Datum) 0;
}
