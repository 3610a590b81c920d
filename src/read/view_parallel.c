/*
 * view_parallel.c
 *		Keeping users' code out of parallel mode.
 *
 * Only the leader scans the events view, but while any part of a query runs in parallel the leader
 * too may start no subtransaction and change no setting.  The planner cannot see that the scan calls
 * upcasters, which may do both.  So in a store that has any, such a query runs without workers, as
 * it would if none were free.  The same goes for a limited role, whose tenant may come from a function.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "utils/memutils.h"

#include "access/rights.h"
#include "core/extension.h"
#include "log/tables.h"
#include "read/view_parallel.h"
#include "types/catalog.h"

static ExecutorStart_hook_type next_executor_start;

static bool
may_run_users_code(const PlannedStmt *statement)
{
	if (!list_member_oid(statement->relationOids, extension_relation_if_any("event_scan")))
		return false;
	log_lock_first();
	return catalog_get()->upcasters.types != NIL || caller_is_limited();
}

static void
start_executor(QueryDesc *query, int flags)
{
	if (query->plannedstmt->parallelModeNeeded && may_run_users_code(query->plannedstmt))
	{
		/* The original may belong to the plan cache. */
		PlannedStmt *serial = MemoryContextAlloc(GetMemoryChunkContext(query), sizeof(PlannedStmt));

		*serial = *query->plannedstmt;
		serial->parallelModeNeeded = false;
		query->plannedstmt = serial;
	}
	next_executor_start(query, flags);
}

void
view_parallel_install(void)
{
	next_executor_start = ExecutorStart_hook ? ExecutorStart_hook : standard_ExecutorStart;
	ExecutorStart_hook = start_executor;
}
