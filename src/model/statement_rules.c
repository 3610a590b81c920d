/*
 * statement_rules.c
 *		The rules for statements that a projection's code runs.
 *
 * A reducer or a key function may not write, because state(), rebuilds and snapshots call it again
 * for the same event.  Making the transaction read-only would not do: that lets temporary tables be
 * written, and forbids nextval().
 *
 * Other code may write, but no check of what it writes is deferred.  At the commit there would be no
 * event to blame, and the owner's triggers would run with the rights of whoever commits.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "tcop/utility.h"

#include "consumer/running.h"
#include "model/statement_rules.h"

static ExecutorStart_hook_type next_executor_start;
static ProcessUtility_hook_type next_process_utility;

static void
refuse_forbidden_write(PlannedStmt *statement)
{
	if (running_code == NULL || running_code->may_write)
		return;

	/* Every lower level of log_statement stands for a change of data or of definitions. */
	if (statement->hasModifyingCTE || GetCommandLogLevel((Node *) statement) != LOGSTMT_ALL)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("cannot write to a table from a reducer, a key function or a child function"),
			errdetail("Replaying the events would write again."),
			errhint("Write from a handler, or from a trigger on the read model."));
}

/*
 * SET CONSTRAINTS would last until the end of the caller's transaction, and would run the checks that
 * the caller has put off.  Each statement has its own copy of a table's triggers, so we change that.
 */
static void
make_triggers_immediate(const EState *estate)
{
	ListCell *cell;

	foreach(cell, estate->es_opened_result_relations)
	{
		TriggerDesc *triggers = lfirst_node(ResultRelInfo, cell)->ri_TrigDesc;

		for (int i = 0; triggers != NULL && i < triggers->numtriggers; i++)
			triggers->triggers[i].tgdeferrable = triggers->triggers[i].tginitdeferred = false;
	}
}

static void
start_executor(QueryDesc *query, int flags)
{
	refuse_forbidden_write(query->plannedstmt);
	next_executor_start(query, flags);
	if (running_code != NULL)
		make_triggers_immediate(query->estate);
}

static void
process_utility(PlannedStmt *statement, const char *source, bool is_read_only_tree,
				ProcessUtilityContext context, ParamListInfo parameters,
				QueryEnvironment *environment, DestReceiver *destination,
				QueryCompletion *completion)
{
	refuse_forbidden_write(statement);
	next_process_utility(statement, source, is_read_only_tree, context, parameters, environment,
						 destination, completion);
}

void
statement_rules_install(void)
{
	next_executor_start = ExecutorStart_hook ? ExecutorStart_hook : standard_ExecutorStart;
	ExecutorStart_hook = start_executor;
	next_process_utility = ProcessUtility_hook ? ProcessUtility_hook : standard_ProcessUtility;
	ProcessUtility_hook = process_utility;
}
