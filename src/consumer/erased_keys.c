/*
 * erased_keys.c
 *		Keys that have yet to be rebuilt without the data that was erased from their events.
 */
#include "postgres.h"

#include "access/xact.h"

#include "consumer/erased_keys.h"
#include "core/query.h"
#include "core/table.h"

enum
{
	COLUMN_RETRY_AT,
	COLUMN_CONSUMER,
	COLUMN_ROW_REMOVED,
	COLUMN_KEY,
	COLUMN_COUNT
};

static TableSpec erased_keys = {
	.name = "erased_keys",
	.column_count = COLUMN_COUNT,
	.nullable_columns = COLUMN_BIT(COLUMN_RETRY_AT),
	.index_names = {"erased_keys_by_key"},
};

/* Finds the first row whose key compares so with the given one, or with NULL the first of all. */
static RowCopy
fetch(int32 consumer, const text *key, StrategyNumber strategy)
{
	IndexBound bounds[] = {BOUND_EQUAL(0, Int32GetDatum(consumer)),
						   {1, strategy, PointerGetDatum(key)}};

	return store_table_fetch_with(&erased_keys, 0, LATEST_ROWS, ForwardScanDirection,
								  key != NULL ? 2 : 1, bounds);
}

static ErasureStatus
status_in(RowCopy row)
{
	if (!row.exists)
		return ERASURE_NONE;
	return DatumGetBool(row.values[COLUMN_ROW_REMOVED]) ? ERASURE_ROW_REMOVED : ERASURE_WAITING;
}

/* The status of one key, or with NULL of any one of the consumer's. */
ErasureStatus
erased_key_status(int32 consumer, const text *key)
{
	return status_in(fetch(consumer, key, BTEqualStrategyNumber));
}

/* Returns the first erased key beyond the given one, or with NULL the very first.  NULL if none. */
text *
erased_key_after(int32 consumer, const text *key, TimestampTz *retry_at)
{
	RowCopy row = fetch(consumer, key, BTGreaterStrategyNumber);

	*retry_at = DatumGetTimestampTz(row.values[COLUMN_RETRY_AT]);
	return ROW_POINTER(row, COLUMN_KEY);
}

/*
 * Is there any key that will be finished without a call to retry or skip?  A key that has been
 * replayed counts until its row here is deleted, since the key may itself be erased data.
 */
bool
erased_keys_are_waiting(int32 consumer, const Scope *scope)
{
	QueryResult found;

	if (erased_key_status(consumer, NULL) == ERASURE_NONE)
		return false;
	found = store_query("SELECT (SELECT name FROM event_store.stored_streams WHERE name = e.key)"
						" FROM event_store.erased_keys e WHERE consumer = $1"
						" AND NOT (row_removed AND EXISTS (SELECT FROM event_store.parked_keys p"
						"  WHERE (p.consumer, p.key, p.unkeyed_position) = ($1, e.key, 0)))"
						" LIMIT CASE WHEN $2 THEN 1 END",
						ARG_INT4(consumer), ARG_BOOL(scope == NULL));

	/* A key that is no stream may be anybody's. */
	for (uint64 i = 0; i < found.count; i++)
		if (query_value(found, i, 0) == (Datum) 0 ||
			scope_has(scope, DatumGetTextPP(query_value(found, i, 0))))
			return true;
	return false;
}

/* A retry_at of 0 lets a worker deal with the key at once. */
void
erased_key_set(int32 consumer, const text *key, ErasureStatus status, TimestampTz retry_at)
{
	RowCopy row = fetch(consumer, key, BTEqualStrategyNumber);
	Datum values[] = {TimestampTzGetDatum(retry_at), Int32GetDatum(consumer),
					  BoolGetDatum(status == ERASURE_ROW_REMOVED), PointerGetDatum(key)};
	Table table;

	store_table_open(&table, &erased_keys, RowExclusiveLock);
	if (status != ERASURE_NONE)
		store_table_write(&table, &row.tid, values);
	else if (row.exists)
		store_table_delete(&table, &row.tid);
	store_table_close(&table);
	CommandCounterIncrement();
}
