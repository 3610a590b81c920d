/*
 * erasure_counts.c
 *		Counting how often values have been erased from each stream.
 *
 * An application can load a stream, and save a snapshot of it long after a forget has come and
 * gone.  No lock prevents that.  So erasures are counted by stream, and a snapshot is kept only if
 * its maker says that it was read after the last.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/snapmgr.h"

#include "access/scope.h"
#include "core/arguments.h"
#include "core/table.h"
#include "log/tables.h"
#include "state/erasure_counts.h"

enum
{
	COLUMN_ERASURES,
	COLUMN_STREAM,
	COLUMN_COUNT
};

static TableSpec erasure_counts = {
	.name = "erasure_counts",
	.column_count = COLUMN_COUNT,
	.index_names = {"erasure_counts_by_stream"},
};

static RowCopy
read_erasures(text *stream, Snapshot snapshot)
{
	return store_table_fetch(&erasure_counts, 0, snapshot, ForwardScanDirection,
							 BOUND_EQUAL(0, PointerGetDatum(stream)));
}

int64
erasure_count(text *stream, Snapshot snapshot)
{
	return DatumGetInt64(read_erasures(stream, snapshot).values[COLUMN_ERASURES]);
}

PG_FUNCTION_INFO_V1(es_stream_erasures);
Datum
es_stream_erasures(PG_FUNCTION_ARGS)
{
	text *stream = STREAM_TO_READ(0, "stream");

	log_lock_first();
	PG_RETURN_INT64(erasure_count(stream, GetActiveSnapshot()));
}

bool
state_outlives_erasures(text *stream, int64 erasures)
{
	if (erasures == erasure_count(stream, LATEST_ROWS))
		return true;
	ereport(WARNING,
			errmsg("snapshot of stream \"%s\" is not kept, as it may hold forgotten values",
				   text_to_cstring(stream)),
			errhint("Call stream_erasures before reading the events, and give save_snapshot the "
					"result."));
	return false;
}

void
erasure_count_raise(text *stream)
{
	RowCopy row = read_erasures(stream, LATEST_ROWS);

	row.values[COLUMN_ERASURES] = Int64GetDatum(DatumGetInt64(row.values[COLUMN_ERASURES]) + 1);
	row.values[COLUMN_STREAM] = PointerGetDatum(stream);
	store_table_save(&erasure_counts, &row.tid, row.values);
}
