/*
 * runs.c
 *		The packed lists of each stream's archived positions.
 *
 * They name positions and not segments, so rewriting a segment leaves them alone.  They need no
 * checksum: a reader checks the stream and version of each event that they lead it to.
 */
#include "postgres.h"

#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "archive/directory.h"
#include "archive/runs.h"

static void
report_run(int64 stream_key, const char *problem)
{
	report_damage(
		psprintf("list of archived positions of the stream with key %lld", (long long) stream_key),
		problem);
}

void
run_from_row(Run *run, const TupleTableSlot *row)
{
	const Datum *values = row->tts_values;
	bytea *packed = DatumGetByteaPP(values[RUN_POSITIONS]);
	Unpacker input = unpacker_of(VARDATA_ANY(packed), VARSIZE_ANY_EXHDR(packed));
	int64 last_version = DatumGetInt64(values[RUN_LAST_VERSION]);

	run->row = row->tts_tid;
	run->stream_key = DatumGetInt64(values[RUN_STREAM_KEY]);
	run->first_version = DatumGetInt64(values[RUN_FIRST_VERSION]);
	run->last_recorded_at = DatumGetTimestampTz(values[RUN_LAST_RECORDED_AT]);
	if (run->first_version < 1 || last_version < run->first_version - 1 ||
		last_version - run->first_version >= MAX_PACKED_VALUES)
		report_run(run->stream_key, "Its versions are out of range.");
	run->count = (int) (last_version - run->first_version + 1);

	if (run->count > 0)
		unpack_differences(&input, run->positions, run->count);
	if (input.failed || input.next != input.end)
		report_run(run->stream_key, "Its positions cannot be unpacked.");
	if (PointerGetDatum(packed) != values[RUN_POSITIONS])
		pfree(packed);
}

bool
run_read(Run *run, Table *runs, int64 stream_key, int64 version, Snapshot snapshot)
{
	TableScan scan = table_scan_open(runs, 0, snapshot, BackwardScanDirection,
									 BOUND_EQUAL(0, Int64GetDatum(stream_key)),
									 BOUND_TO(1, Int64GetDatum(version)));
	bool found = table_scan_next(&scan);

	if (found)
		run_from_row(run, scan.row);
	table_scan_close(&scan);
	return found;
}

static void
write_run(Run *run, Table *runs)
{
	Datum values[RUN_COLUMN_COUNT];
	StringInfoData packed;

	initStringInfo(&packed);
	appendStringInfoSpaces(&packed, VARHDRSZ);
	if (run->count > 0)
		pack_differences(&packed, run->positions, run->count);
	SET_VARSIZE(packed.data, packed.len);

	values[RUN_STREAM_KEY] = Int64GetDatum(run->stream_key);
	values[RUN_FIRST_VERSION] = Int64GetDatum(run->first_version);
	values[RUN_LAST_VERSION] = Int64GetDatum(run->first_version + run->count - 1);
	values[RUN_LAST_RECORDED_AT] = TimestampTzGetDatum(run->last_recorded_at);
	values[RUN_POSITIONS] = PointerGetDatum(packed.data);
	store_table_write(runs, &run->row, values);
	pfree(packed.data);
}

void
run_store(Run *run, Table *runs)
{
	if (run->count > 0)
		write_run(run, runs);
}

void
runs_remove_before(Table *runs, int64 stream_key, int64 version, TimestampTz recorded_at)
{
	TableScan scan = table_scan_open(runs, 0, LATEST_ROWS, ForwardScanDirection,
									 BOUND_EQUAL(0, Int64GetDatum(stream_key)),
									 BOUND_TO(1, Int64GetDatum(version)));
	Run rest;

	rest.count = 0;
	while (table_scan_next(&scan))
	{
		if (DatumGetInt64(scan.row->tts_values[RUN_LAST_VERSION]) >= version)
			run_from_row(&rest, scan.row);
		store_table_delete(runs, &scan.row->tts_tid);
	}
	table_scan_close(&scan);
	if (version == PG_INT64_MAX)
		return;

	if (rest.count > 0)
	{
		int gone = (int) (version - rest.first_version);

		rest.count -= gone;
		memmove(rest.positions, rest.positions + gone, rest.count * sizeof(int64));
	}
	else
		rest.last_recorded_at = recorded_at;
	ItemPointerSetInvalid(&rest.row);
	rest.stream_key = stream_key;
	rest.first_version = version;
	write_run(&rest, runs);
}

void
run_add(Run *run, Table *runs, const Event *event)
{
	if (run->stream_key != event->stream_key)
	{
		run_store(run, runs);
		if (event->version == 1 ||
			!run_read(run, runs, event->stream_key, PG_INT64_MAX, SnapshotSelf))
		{
			ItemPointerSetInvalid(&run->row);
			run->stream_key = event->stream_key;
			run->first_version = 1;
			run->count = 0;
		}
	}
	else if (run->count == MAX_PACKED_VALUES)
		run_store(run, runs);

	if (event->version != run->first_version + run->count)
		report_run(run->stream_key, "The stream's live events do not continue it.");
	if (run->count == MAX_PACKED_VALUES)
	{
		ItemPointerSetInvalid(&run->row);
		run->first_version = event->version;
		run->count = 0;
	}
	run->positions[run->count++] = event->position;
	run->last_recorded_at = event->recorded_at;
}
