/*
 * statement.c
 *		Sleeping without holding vacuum back.
 *
 * A statement keeps its snapshot while one of our functions waits, and no row that dies meanwhile
 * can be pruned, in any table.  A consumer that long-polls would do that all day.  If the statement
 * is nothing but the call, it has no use for the snapshot, and can do without for the sleep.
 * README.md argues that this is safe.
 */
#include "postgres.h"

#include "access/xact.h"
#include "tcop/pquery.h"
#include "utils/snapmgr.h"

#include "core/statement.h"

/* The one expression of SELECT f(...) or SELECT ... FROM f(...), or else NULL. */
static Node *
sole_call(const PlannedStmt *statement)
{
	Plan *plan = statement->planTree;

	if (statement->subplans != NIL || plan->lefttree != NULL)
		return NULL;
	if (IsA(plan, Result) && list_length(plan->targetlist) == 1)
		return (Node *) linitial_node(TargetEntry, plan->targetlist)->expr;
	if (IsA(plan, FunctionScan) && list_length(((FunctionScan *) plan)->functions) == 1)
		return linitial_node(RangeTblFunction, ((FunctionScan *) plan)->functions)->funcexpr;
	return NULL;
}

/*
 * If it returns true, call statement_renew_snapshot before reading anything.  Any other snapshot,
 * such as a cursor's, stays as it is and goes on protecting its rows.
 */
bool
statement_release_snapshot(FunctionCallInfo fcinfo)
{
	QueryDesc *query = ActivePortal != NULL ? ActivePortal->queryDesc : NULL;

	if (IsolationUsesXactSnapshot() || query == NULL || fcinfo->flinfo == NULL ||
		fcinfo->flinfo->fn_expr == NULL ||
		sole_call(query->plannedstmt) != fcinfo->flinfo->fn_expr ||
		CurrentResourceOwner != ActivePortal->resowner ||
		ActivePortal->cursorOptions & CURSOR_OPT_HOLD || !ActiveSnapshotSet() ||
		GetActiveSnapshot() != query->snapshot || query->estate->es_snapshot != query->snapshot)
		return false;

	UnregisterSnapshot(query->estate->es_snapshot);
	UnregisterSnapshot(query->snapshot);
	query->snapshot = query->estate->es_snapshot = InvalidSnapshot;
	InvalidateCatalogSnapshot();
	PopActiveSnapshot();
	return true;
}

void
statement_renew_snapshot(void)
{
	QueryDesc *query = ActivePortal->queryDesc;

	Assert(query->snapshot == InvalidSnapshot && query->estate->es_snapshot == InvalidSnapshot);
	Assert(CurrentResourceOwner == ActivePortal->resowner);
	PushActiveSnapshot(GetTransactionSnapshot());
	query->snapshot = RegisterSnapshot(GetActiveSnapshot());
	query->estate->es_snapshot = RegisterSnapshot(GetActiveSnapshot());
}
