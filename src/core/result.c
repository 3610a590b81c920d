/*
 * result.c
 *		Sending a function's rows to the client as they are made.
 *
 * PostgreSQL collects all the rows of a function in FROM, on disk once they exceed work_mem, and only
 * then passes them on.  If the statement does nothing but hand them to its client, that copy serves
 * nobody, so the rows go straight there and the function's own result stays empty.  README.md argues
 * that nothing else changes.
 */
#include "postgres.h"

#include "executor/executor.h"

#include "core/compat.h"
#include "core/result.h"

static ExecutorRun_hook_type next_executor_run;

/* The running query, if all it does is send out a function's rows. */
static QueryDesc *direct_query;

static bool
selects_only_columns(const Plan *plan)
{
	ListCell *cell;

	foreach(cell, plan->targetlist)
	{
		TargetEntry *output = lfirst(cell);

		if (output->resjunk || !IsA(output->expr, Var) || ((Var *) output->expr)->varattno <= 0)
			return false;
	}
	return true;
}

static bool
only_sends_function_rows(const QueryDesc *query)
{
	const PlanState *node = query->planstate;
	CommandDest client = query->dest->mydest;

	return IsA(node, FunctionScanState) && ((FunctionScanState *) node)->simple &&
		   (client == DestRemote || client == DestRemoteExecute || client == DestCopyOut) &&
		   !(query->estate->es_top_eflags & (EXEC_FLAG_BACKWARD | EXEC_FLAG_REWIND)) &&
		   node->instrument == NULL && node->qual == NULL && selects_only_columns(node->plan);
}

static void
run_executor(COMPAT_RUN_PARAMETERS)
{
	QueryDesc *outer = direct_query;

	if (count != 0 || !only_sends_function_rows(query))
	{
		next_executor_run(COMPAT_RUN_ARGUMENTS);
		return;
	}

	direct_query = query;
	PG_TRY();
	{
		next_executor_run(COMPAT_RUN_ARGUMENTS);
	}
	PG_FINALLY();
	{
		direct_query = outer;
	}
	PG_END_TRY();
}

void
result_install(void)
{
	next_executor_run = ExecutorRun_hook ? ExecutorRun_hook : standard_ExecutorRun;
	ExecutorRun_hook = run_executor;
}

static void
send_row(QueryDesc *query, const Datum *values, const bool *nulls)
{
	ScanState *scan = (ScanState *) query->planstate;
	TupleTableSlot *row = ExecClearTuple(scan->ss_ScanTupleSlot);
	int count = row->tts_tupleDescriptor->natts;

	/* At its first row, the receiver allocates what it needs for the rest. */
	MemoryContext caller = MemoryContextSwitchTo(query->estate->es_query_cxt);

	memcpy(row->tts_values, values, count * sizeof(Datum));
	memcpy(row->tts_isnull, nulls, count * sizeof(bool));
	scan->ps.ps_ExprContext->ecxt_scantuple = ExecStoreVirtualTuple(row);
	if (scan->ps.ps_ProjInfo != NULL)
		row = ExecProject(scan->ps.ps_ProjInfo);
	(void) query->dest->receiveSlot(row, query->dest);
	query->estate->es_processed++;
	MemoryContextSwitchTo(caller);
}

void
result_send(FunctionCallInfo fcinfo, Datum *values, bool *nulls)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;

	/* A call from within that function has another context.  No row may overtake a collected one. */
	if (direct_query != NULL && result->econtext == direct_query->planstate->ps_ExprContext &&
		tuplestore_tuple_count(result->setResult) == 0)
		send_row(direct_query, values, nulls);
	else
		result_add(fcinfo, values, nulls);
}
