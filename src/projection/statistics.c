/*
 * statistics.c
 *		Clearing erased values out of the planner's statistics of read models.
 *
 * ANALYZE leaves a table's statistics as they are if it finds no rows, so they are removed first.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "catalog/heap.h"
#include "catalog/pg_inherits.h"
#include "commands/defrem.h"
#include "executor/spi.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "core/lock.h"
#include "core/query.h"
#include "projection/definition.h"
#include "projection/statistics.h"

#define REST_MS 1000

void
statistics_outdate(int32 consumer)
{
	store_query("INSERT INTO event_store.outdated_statistics VALUES ($1) ON CONFLICT DO NOTHING",
				ARG_INT4(consumer));
}

List *
statistics_tasks(void)
{
	return consumer_tasks(
		store_query_plain("SELECT consumer, 0, '{}'::text[] FROM event_store.outdated_statistics"),
		true);
}

/* An index has statistics of its own if it is on an expression. */
static void
remove_statistics(Oid table)
{
	Relation relation = table_open(table, NoLock);
	ListCell *cell;

	RemoveStatistics(table, 0);
	foreach(cell, RelationGetIndexList(relation))
		RemoveStatistics(lfirst_oid(cell), 0);
	foreach(cell, RelationGetStatExtList(relation))
	{
		RemoveStatisticsDataById(lfirst_oid(cell), true);
		RemoveStatisticsDataById(lfirst_oid(cell), false);
	}
	table_close(relation, NoLock);
}

static void
analyze_anew(const char *name)
{
	Oid table = DatumGetObjectId(
		query_value(store_query("SELECT to_regclass($1)", ARG_CSTRING(name)), 0, 0));
	ListCell *cell;

	if (!OidIsValid(table))
		return;
	LockRelationOid(table, ShareUpdateExclusiveLock);
	if (get_rel_name(table) == NULL)
		return;
	foreach(cell, find_all_inheritors(table, ShareUpdateExclusiveLock, NULL))
		remove_statistics(lfirst_oid(cell));
	CommandCounterIncrement();

	SPI_connect();
	SPI_execute(psprintf("ANALYZE %s",
						 quote_qualified_identifier(get_namespace_name(get_rel_namespace(table)),
													get_rel_name(table))),
				false, 0);
	SPI_finish();
}

TaskOutcome
statistics_run_task(const TaskSpec *task)
{
	Consumer *consumer;
	ListCell *cell;

	/* The lock keeps a new erasure from finding our row, and adding none of its own. */
	if (!store_try_lock(STORE_LOCK_CONSUMER, task->consumer, ShareLock))
		return (TaskOutcome){.again = true, .rest_ms = REST_MS};
	if (store_query(
			"SELECT FROM event_store.erased_keys WHERE consumer = $1 AND NOT row_removed LIMIT 1",
			ARG_INT4(task->consumer))
			.count > 0)
		return (TaskOutcome){.again = true, .rest_ms = REST_MS};
	if (store_query("DELETE FROM event_store.outdated_statistics WHERE consumer = $1",
					ARG_INT4(task->consumer))
			.count == 0)
		return (TaskOutcome){};

	consumer = consumer_with_id(task->consumer);
	if (consumer != NULL)
		foreach(cell, projection_table_names(projection_read(consumer)))
			analyze_anew(lfirst(cell));
	return (TaskOutcome){.rest_ms = REST_MS};
}
