/*
 * staging.c
 *		Rows that are being rebuilt, out of readers' sight.
 *
 * They are kept as text in one table of the store's, so a rebuild creates no objects, and survives
 * a dump.  That text depends on settings such as DateStyle, so the projection's own are in force
 * whenever it is read or written.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "core/query.h"
#include "projection/kept_states.h"
#include "projection/staging.h"

enum
{
	COLUMN_POSITION,
	COLUMN_CONSUMER,
	COLUMN_KEY,
	COLUMN_STATE,
	COLUMN_COUNT
};

static TableSpec staged_rows = {
	.name = "staged_rows",
	.column_count = COLUMN_COUNT,
	.index_names = {"staged_rows_by_key"},
};

void
staging_open(Staging *staging, const Projection *projection)
{
	staging->consumer = projection->consumer->id;
	staging->row_type = get_rel_type_id(projection->table);
	fmgr_info(F_RECORD_IN, &staging->input);
	fmgr_info(F_RECORD_OUT, &staging->output);
	store_table_open(&staging->table, &staged_rows, RowExclusiveLock);

	/* An index that a subtransaction opened could not stay open after it. */
	(void) store_table_index(&staging->table, 0);
}

void
staging_close(Staging *staging)
{
	store_table_close(&staging->table);
}

static TableScan
scan_key(Staging *staging, const text *key)
{
	return table_scan_open(&staging->table, 0, LATEST_ROWS, ForwardScanDirection,
						   BOUND_EQUAL(0, Int32GetDatum(staging->consumer)),
						   BOUND_EQUAL(1, PointerGetDatum(key)));
}

static void
describe_reading(void *arg)
{
	errcontext(
		"reading a row of a rebuild; if its table has been altered since, call rebuild again");
}

StagedRow
staged_row_at(Staging *staging, TableScan *scan)
{
	ErrorContextCallback context = {error_context_stack, describe_reading};
	const Datum *values = scan->row->tts_values;
	text *state = DatumGetTextPP(values[COLUMN_STATE]);
	StagedRow staged = {.changed_by = DatumGetInt64(values[COLUMN_POSITION]),
						.tid = scan->row->tts_tid};

	error_context_stack = &context;
	if (*VARDATA_ANY(state) == '{')
		staged.row = kept_text_to_row(get_typ_typrelid(staging->row_type), state);
	else
		staged.row = DatumGetHeapTupleHeader(
			InputFunctionCall(&staging->input, text_to_cstring(state), staging->row_type, -1));
	error_context_stack = context.previous;
	return staged;
}

StagedRow
staging_fetch(Staging *staging, const text *key)
{
	TableScan scan = scan_key(staging, key);
	StagedRow staged = {};

	if (table_scan_next(&scan))
		staged = staged_row_at(staging, &scan);
	table_scan_close(&scan);
	return staged;
}

bool
staging_has(Staging *staging, const text *key)
{
	return table_scan_finds_row(scan_key(staging, key));
}

/* Writing the same key again needs a CommandCounterIncrement in between. */
void
staging_write(Staging *staging, const text *key, StagedRow *staged)
{
	Datum values[] = {Int64GetDatum(staged->changed_by), Int32GetDatum(staging->consumer),
					  PointerGetDatum(key), (Datum) 0};

	if (staged->row == NULL)
	{
		if (ItemPointerIsValid(&staged->tid))
			store_table_delete(&staging->table, &staged->tid);
		ItemPointerSetInvalid(&staged->tid);
		return;
	}

	values[COLUMN_STATE] =
		PointerGetDatum(exact_text(&staging->output, PointerGetDatum(staged->row)));
	store_table_write(&staging->table, &staged->tid, values);
}

void
staging_remove(Staging *staging, const text *key)
{
	TableScan scan = scan_key(staging, key);

	if (table_scan_next(&scan))
		store_table_delete(&staging->table, &scan.row->tts_tid);
	table_scan_close(&scan);
	CommandCounterIncrement();
}

/* In order, from beyond the given key unless that is NULL. */
TableScan
staged_keys_open(Staging *staging, const text *after)
{
	IndexBound bounds[] = {BOUND_EQUAL(0, Int32GetDatum(staging->consumer)),
						   {1, BTGreaterStrategyNumber, PointerGetDatum(after)}};

	return table_scan_open_with(&staging->table, 0, LATEST_ROWS, ForwardScanDirection,
								after != NULL ? 2 : 1, bounds);
}

text *
staged_keys_next(TableScan *scan)
{
	return table_scan_next(scan) ? DatumGetTextPP(scan->row->tts_values[COLUMN_KEY]) : NULL;
}

void
staging_remove_all(int32 consumer)
{
	store_query("DELETE FROM event_store.staged_rows WHERE consumer = $1", ARG_INT4(consumer));
}
