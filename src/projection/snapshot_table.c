/*
 * snapshot_table.c
 *		The stored states that state() starts from.
 *
 * Nobody tells us when a reducer is replaced or its table altered.  Snapshots therefore belong to a
 * series, which has the fingerprint of the code that made them, and every use compares that first.
 */
#include "postgres.h"

#include "core/query.h"
#include "core/text.h"
#include "projection/snapshot_table.h"

enum
{
	COLUMN_VERSION,
	COLUMN_RECORDED_AT,
	COLUMN_SERIES,
	COLUMN_SPARE_BYTES,
	COLUMN_UNCLAIMED_BYTES,
	COLUMN_SKIP_COUNT,
	COLUMN_CONSUMER,
	COLUMN_STREAM,
	COLUMN_STATE,
	COLUMN_COUNT
};

enum
{
	SNAPSHOTS_BY_VERSION,
	SNAPSHOTS_BY_TIME
};

static TableSpec projection_snapshots = {
	.name = "projection_snapshots",
	.column_count = COLUMN_COUNT,
	.nullable_columns = COLUMN_BIT(COLUMN_STATE),
	.index_names = {"projection_snapshots_by_version", "projection_snapshots_by_time"},
};

enum
{
	SERIES_STARTED_AT,
	SERIES_POSITION,
	SERIES_FINGERPRINT,
	SERIES_CONSUMER,
	SERIES_COLUMN_COUNT
};

static TableSpec snapshot_series = {
	.name = "snapshot_series",
	.column_count = SERIES_COLUMN_COUNT,
	.index_names = {"snapshot_series_by_consumer"},
};

/* The latest, whatever the isolation level, like the code that it is compared with. */
Series
series_read(int32 consumer)
{
	RowCopy row = store_table_fetch(&snapshot_series, 0, LATEST_ROWS, ForwardScanDirection,
									BOUND_EQUAL(0, Int32GetDatum(consumer)));

	return (Series){consumer, DatumGetTimestampTz(row.values[SERIES_STARTED_AT]),
					DatumGetInt64(row.values[SERIES_POSITION]),
					DatumGetInt64(row.values[SERIES_FINGERPRINT]), row.tid};
}

void
series_save(Series *series)
{
	Datum values[] = {TimestampTzGetDatum(series->started_at), Int64GetDatum(series->position),
					  Int64GetDatum(series->fingerprint), Int32GetDatum(series->consumer)};

	store_table_save(&snapshot_series, &series->row, values);
}

/* Both indexes have the consumer, the stream, and then what they are named after. */
static TableScan
scan_back_from(Table *table, int index, const StateSnapshot *sought, Datum limit, Snapshot snapshot)
{
	return table_scan_open(table, index, snapshot, BackwardScanDirection,
						   BOUND_EQUAL(0, Int32GetDatum(sought->consumer)),
						   BOUND_EQUAL(1, PointerGetDatum(sought->stream)), BOUND_TO(2, limit));
}

static int64
last_version_by(Table *table, const StateSnapshot *sought, TimestampTz as_of, Snapshot snapshot)
{
	TableScan scan =
		scan_back_from(table, SNAPSHOTS_BY_TIME, sought, TimestampTzGetDatum(as_of), snapshot);
	int64 version =
		table_scan_next(&scan) ? DatumGetInt64(scan.row->tts_values[COLUMN_VERSION]) : 0;

	table_scan_close(&scan);
	return version;
}

static bool
take_if_valid(StateSnapshot *sought, const TupleTableSlot *row)
{
	const Datum *values = row->tts_values;

	if (DatumGetTimestampTz(values[COLUMN_SERIES]) != sought->series ||
		DatumGetInt32(values[COLUMN_SKIP_COUNT]) != sought->skip_count)
		return false;
	sought->version = DatumGetInt64(values[COLUMN_VERSION]);
	sought->recorded_at = DatumGetTimestampTz(values[COLUMN_RECORDED_AT]);
	sought->spare_bytes = DatumGetInt64(values[COLUMN_SPARE_BYTES]);
	sought->unclaimed_bytes = DatumGetInt64(values[COLUMN_UNCLAIMED_BYTES]);
	sought->state = row_copy_of(row, COLUMN_STATE);
	sought->row = row->tts_tid;
	return true;
}

/*
 * Takes the fields up to skip_count, and fills in the rest from the newest snapshot within both
 * limits.  A stream's snapshots are all valid or all void, so only that one is looked at.
 */
bool
state_snapshot_find(StateSnapshot *sought, int64 at_version, TimestampTz as_of, Snapshot snapshot)
{
	Table table;
	TableScan scan;
	bool found;

	store_table_open(&table, &projection_snapshots, AccessShareLock);
	if (as_of != DT_NOEND)
	{
		int64 by_time = last_version_by(&table, sought, as_of, snapshot);

		at_version = Min(at_version, by_time);
	}
	scan =
		scan_back_from(&table, SNAPSHOTS_BY_VERSION, sought, Int64GetDatum(at_version), snapshot);
	found = table_scan_next(&scan) && take_if_valid(sought, scan.row);
	table_scan_close(&scan);
	store_table_close(&table);
	return found;
}

/* Replaces the row that it has, if any. */
void
state_snapshot_save(StateSnapshot *saved)
{
	Datum values[COLUMN_COUNT] = {
		[COLUMN_VERSION] = Int64GetDatum(saved->version),
		[COLUMN_RECORDED_AT] = TimestampTzGetDatum(saved->recorded_at),
		[COLUMN_SERIES] = TimestampTzGetDatum(saved->series),
		[COLUMN_SPARE_BYTES] = Int64GetDatum(saved->spare_bytes),
		[COLUMN_UNCLAIMED_BYTES] = Int64GetDatum(saved->unclaimed_bytes),
		[COLUMN_SKIP_COUNT] = Int32GetDatum(saved->skip_count),
		[COLUMN_CONSUMER] = Int32GetDatum(saved->consumer),
		[COLUMN_STREAM] = PointerGetDatum(saved->stream),
		[COLUMN_STATE] = PointerGetDatum(saved->state),
	};

	store_table_save(&projection_snapshots, &saved->row, values);
}

void
state_snapshots_request(int32 consumer, const text *stream)
{
	store_query("INSERT INTO event_store.snapshot_requests VALUES ($1, $2) ON CONFLICT DO NOTHING",
				ARG_INT4(consumer), ARG_TEXT(stream));
}

void
state_snapshots_remove(int32 consumer, const text *stream)
{
	store_query("DELETE FROM event_store.projection_snapshots WHERE consumer = $1 AND stream = $2",
				ARG_INT4(consumer), ARG_TEXT(stream));
}

/* Removes a stream's snapshots, and has them made again. */
void
state_snapshots_void(const Projection *projection, const text *stream)
{
	if (projection->snapshot_every == 0 || VARSIZE_ANY_EXHDR(stream) == 0 ||
		VARSIZE_ANY_EXHDR(stream) > MAX_NAME_BYTES)
		return;
	state_snapshots_remove(projection->consumer->id, stream);
	state_snapshots_request(projection->consumer->id, stream);
}

/* If the projection is still to have snapshots, its task starts a new series. */
void
state_snapshots_remove_all(int32 consumer)
{
	store_query("WITH a AS (DELETE FROM event_store.projection_snapshots WHERE consumer = $1),"
				" b AS (DELETE FROM event_store.snapshot_requests WHERE consumer = $1)"
				" DELETE FROM event_store.snapshot_series WHERE consumer = $1",
				ARG_INT4(consumer));
}

/* The same, but leaves the deleting to the projection's task, if it still has one. */
void
state_snapshots_outdate(const Projection *projection)
{
	if (projection->snapshot_every == 0)
		state_snapshots_remove_all(projection->consumer->id);
	else
		store_query("DELETE FROM event_store.snapshot_series WHERE consumer = $1",
					ARG_INT4(projection->consumer->id));
}
