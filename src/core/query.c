/*
 * query.c
 *		SQL on the store's own tables, for whatever is not hot.
 *
 * A query runs as the store's owner with a safe search path, and sees all that has committed
 * whatever the isolation level, as a catalog look-up does.  Callers serialize writes with locks.
 */
#include "postgres.h"

#include "access/heaptoast.h"
#include "access/xact.h"
#include "executor/spi.h"
#include "utils/hsearch.h"
#include "utils/snapmgr.h"

#include "core/query.h"
#include "core/role.h"

#define MAX_QUERY_ARGUMENTS 24

typedef struct SavedPlan
{
	const char *sql;
	SPIPlanPtr plan;
} SavedPlan;

static SPIPlanPtr
saved_plan(const char *sql, int count, Oid *types)
{
	static HTAB *plans;
	SavedPlan *saved;

	if (plans == NULL)
	{
		HASHCTL options = {.keysize = sizeof(const char *), .entrysize = sizeof(SavedPlan)};

		plans = hash_create("event_store plans", 32, &options, HASH_ELEM | HASH_BLOBS);
	}
	saved = hash_search(plans, &sql, HASH_FIND, NULL);
	if (saved == NULL)
	{
		SPIPlanPtr plan = SPI_prepare(sql, count, types);

		if (plan == NULL || SPI_keepplan(plan) != 0)
			elog(ERROR, "could not prepare \"%s\": %s", sql, SPI_result_code_string(SPI_result));
		saved = hash_search(plans, &sql, HASH_ENTER, NULL);
		saved->plan = plan;
	}
	return saved->plan;
}

static QueryResult
copy_result(MemoryContext context)
{
	QueryResult result = {.count = SPI_processed};
	MemoryContext spi_context;

	if (SPI_tuptable == NULL)
		return result;
	spi_context = MemoryContextSwitchTo(context);
	result.columns = CreateTupleDescCopy(SPI_tuptable->tupdesc);
	result.rows = palloc(result.count * sizeof(HeapTuple));
	for (uint64 i = 0; i < result.count; i++)
	{
		HeapTuple row = SPI_tuptable->vals[i];

		result.rows[i] = HeapTupleHasExternal(row) ? toast_flatten_tuple(row, result.columns)
												   : heap_copytuple(row);
	}
	MemoryContextSwitchTo(spi_context);
	return result;
}

/* With no snapshot, it takes the latest. */
QueryResult
store_query_as_of(Snapshot snapshot, const char *sql, int count, const QueryArgument *arguments)
{
	MemoryContext caller = CurrentMemoryContext;
	RoleSwitch previous = role_become_store_owner();
	Oid types[MAX_QUERY_ARGUMENTS];
	Datum values[MAX_QUERY_ARGUMENTS];
	char nulls[MAX_QUERY_ARGUMENTS];
	QueryResult result;
	SPIPlanPtr plan;
	int status;

	if (count > MAX_QUERY_ARGUMENTS)
		elog(ERROR, "too many arguments for \"%s\"", sql);
	for (int i = 0; i < count; i++)
	{
		types[i] = arguments[i].type;
		values[i] = arguments[i].value;
		nulls[i] = arguments[i].isnull ? 'n' : ' ';
	}

	SPI_connect();
	plan = saved_plan(sql, count, types);
	PushCopiedSnapshot(snapshot != NULL ? snapshot : GetLatestSnapshot());
	status = SPI_execute_snapshot(plan, values, nulls, GetActiveSnapshot(), InvalidSnapshot, false,
								  true, 0);
	if (status < 0)
		elog(ERROR, "could not run \"%s\": %s", sql, SPI_result_code_string(status));
	result = copy_result(caller);
	PopActiveSnapshot();
	SPI_finish();
	role_restore(previous);
	return result;
}

Datum
query_value(QueryResult result, uint64 row, int column)
{
	bool isnull;
	Datum value;

	if (row >= result.count)
		elog(ERROR, "query returned too few rows");
	value = heap_getattr(result.rows[row], column + 1, result.columns, &isnull);
	return isnull ? (Datum) 0 : value;
}
