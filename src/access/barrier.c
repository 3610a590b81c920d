/*
 * barrier.c
 *		Planning the views that hide rows from a limited role.
 *
 * Such a view is a security barrier, and its whole condition is "is_unlimited() OR ...".  That alone
 * keeps rows apart.  Before a query is planned, the barrier is fitted to the role:
 *
 * - For an unlimited role it is taken away, since it keeps joins from using the view's indexes.
 * - For a limited role it is raised.  PostgreSQL lets comparisons through a barrier, and then EXPLAIN
 *   ANALYZE, estimates and statistics count the hidden rows that match, which spells out their names
 *   letter by letter.  So only "stream = value" goes through, and only if the role has that stream.
 */
#include "postgres.h"

#include "catalog/pg_collation.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "optimizer/paths.h"
#include "optimizer/planner.h"
#include "parser/parsetree.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "access/barrier.h"
#include "access/rights.h"
#include "core/compat.h"
#include "core/extension.h"

typedef struct Fitted
{
	bool any;
	bool any_removed;
} Fitted;

static planner_hook_type next_planner;
static set_rel_pathlist_hook_type next_paths_hook;

static bool
is_scoped_view(const RangeTblEntry *entry)
{
	const Node *condition;
	const FuncExpr *first;

	if (entry->rtekind != RTE_SUBQUERY || !entry->security_barrier)
		return false;
	condition = entry->subquery->jointree->quals;
	if (!is_orclause(condition))
		return false;
	first = linitial(((const BoolExpr *) condition)->args);
	return IsA(first, FuncExpr) && first->args == NIL &&
		   get_func_namespace(first->funcid) == extension_schema() &&
		   strcmp(get_func_name(first->funcid), "is_unlimited") == 0;
}

/* The view's own expression, if the node is its column "stream". */
static Expr *
stream_column(const Node *node, const Query *view, int view_number)
{
	const Var *column = (const Var *) node;
	const TargetEntry *target;

	if (!IsA(node, Var) || column->varno != view_number || column->varlevelsup != 0)
		return NULL;
	target = get_tle_by_resno(view->targetList, column->varattno);
	return target != NULL && target->resname != NULL && strcmp(target->resname, "stream") == 0 &&
				   IsA(target->expr, Var)
			   ? target->expr
			   : NULL;
}

static bool
is_given_value(const Node *node)
{
	if (IsA(node, RelabelType))
		node = (const Node *) ((const RelabelType *) node)->arg;
	return IsA(node, Const) || (IsA(node, Param) && ((Param *) node)->paramkind == PARAM_EXTERN);
}

/* The condition stays where it is too.  A row that fails it has no effect on the outer query. */
static void
copy_stream_conditions(Node *condition, Query *view, int view_number)
{
	const OpExpr *test = (const OpExpr *) condition;
	ListCell *cell;

	check_stack_depth();
	if (is_andclause(condition))
		foreach(cell, ((BoolExpr *) condition)->args)
			copy_stream_conditions(lfirst(cell), view, view_number);
	if (!is_opclause(condition) || get_opcode(test->opno) != F_TEXTEQ ||
		!OidIsValid(test->inputcollid) || !get_collation_isdeterministic(test->inputcollid))
		return;

	for (int side = 0; side < 2; side++)
	{
		Expr *column = stream_column(list_nth(test->args, side), view, view_number);
		Node *value = list_nth(test->args, 1 - side);
		Expr *checked;

		if (column == NULL || !is_given_value(value))
			continue;
		checked = (Expr *) makeFuncExpr(extension_function("if_in_scope"), TEXTOID,
										list_make1(copyObjectImpl(value)), C_COLLATION_OID,
										C_COLLATION_OID, COERCE_EXPLICIT_CALL);
		view->jointree->quals =
			make_and_qual(view->jointree->quals,
						  (Node *) make_opclause(test->opno, BOOLOID, false, copyObjectImpl(column),
												 checked, InvalidOid, C_COLLATION_OID));
	}
}

static void
fit_barrier(Query *outer, RangeTblEntry *entry, int number, Fitted *fitted)
{
	Query *view = entry->subquery;

	rights_watch_plans();
	fitted->any = true;
	if (!caller_is_limited())
	{
		fitted->any_removed = true;
		entry->security_barrier = false;
		view->jointree->quals = NULL;
		return;
	}

	/* The planner moves no condition into a query with OFFSET 0. */
	view->limitOffset = (Node *) makeConst(INT8OID, -1, InvalidOid, sizeof(int64), Int64GetDatum(0),
										   false, FLOAT8PASSBYVAL);
	view->limitOption = LIMIT_OPTION_COUNT;
	if (outer->jointree != NULL)
		copy_stream_conditions(outer->jointree->quals, view, number);
}

/* This runs for every query of the server, so it looks into expressions only if they hold queries. */
static bool
fit_barriers(Node *node, void *fitted)
{
	Query *query = (Query *) node;
	ListCell *cell;

	if (node == NULL || !IsA(node, Query))
		return expression_tree_walker(node, fit_barriers, fitted);

	check_stack_depth();
	foreach(cell, query->rtable)
	{
		RangeTblEntry *entry = lfirst(cell);

		if (is_scoped_view(entry))
			fit_barrier(query, entry, foreach_current_index(cell) + 1, fitted);
		else if (entry->rtekind == RTE_SUBQUERY)
			(void) fit_barriers((Node *) entry->subquery, fitted);
	}
	if (query->hasSubLinks || query->cteList != NIL)
		(void) query_tree_walker(query, fit_barriers, fitted, QTW_IGNORE_RT_SUBQUERIES);
	return false;
}

static PlannedStmt *
plan_query(Query *query, const char *text, int options, ParamListInfo parameters)
{
	PlannedStmt *plan;
	Fitted fitted = {};

	(void) fit_barriers((Node *) query, &fitted);
	plan = next_planner(query, text, options, parameters);
	plan->dependsOnRole |= fitted.any;

	/* The privileges on the view are checked after the fitting, and may have come with a limit. */
	if (fitted.any_removed && caller_is_limited())
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				errmsg("role was limited while its query was being planned"),
				errhint("The transaction might succeed if retried."));
	return plan;
}

/* A view within a function that the planner has inlined comes too late to be fitted. */
static void
check_paths(PlannerInfo *root, RelOptInfo *relation, Index number, RangeTblEntry *entry)
{
	if (is_scoped_view(entry) && entry->subquery->limitOffset == NULL &&
		relation->subroot != NULL &&
		list_length((List *) relation->subroot->parse->jointree->quals) > 1 && caller_is_limited())
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("a limited role cannot search this view through an inlined function"),
				errhint("Declare the function VOLATILE, or give it a SET clause."));
	if (next_paths_hook != NULL)
		next_paths_hook(root, relation, number, entry);
}

void
barrier_install(void)
{
	next_planner = planner_hook ? planner_hook : standard_planner;
	planner_hook = plan_query;
	next_paths_hook = set_rel_pathlist_hook;
	set_rel_pathlist_hook = check_paths;
}
