/*
 * view_plan.c
 *		Planning the foreign scan behind the events view.
 *
 * Conditions narrow the cursor, which may return too much but never too little, and the executor
 * checks them again.  The exception is a bound on the position that a function gives: the cursor
 * keeps to it exactly, and to call the function for each row could cost more than the scan.
 */
#include "postgres.h"

#include "catalog/pg_operator.h"
#include "catalog/pg_opfamily.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/plancat.h"
#include "optimizer/planmain.h"
#include "optimizer/restrictinfo.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/selfuncs.h"
#include "utils/snapmgr.h"

#include "archive/directory.h"
#include "core/compat.h"
#include "core/extension.h"
#include "log/stream.h"
#include "read/view_scan.h"

/* The share of the log that a bound on the position, or a category, is taken to leave. */
#define NARROWED_SHARE 0.2

typedef struct Condition
{
	RestrictInfo *clause;
	Subject subject;
	int strategy;
	Expr *value;
} Condition;

typedef struct LogSize
{
	double events;
	double streams;
} LogSize;

static bool
is_field(const Node *node, const RelOptInfo *relation, EventField field)
{
	const Var *var = (const Var *) node;

	return IsA(node, Var) && var->varno == (int) relation->relid && var->varlevelsup == 0 &&
		   var->varattno == field + 1;
}

static bool
is_call_of(const Node *node, const char *own_function)
{
	const FuncExpr *call = (const FuncExpr *) node;

	return IsA(node, FuncExpr) &&
		   get_func_namespace(call->funcid) == get_rel_namespace(extension_relation("events")) &&
		   strcmp(get_func_name(call->funcid), own_function) == 0;
}

static bool
is_category_of_stream(const Node *node, const RelOptInfo *relation)
{
	const FuncExpr *call = (const FuncExpr *) node;

	return is_call_of(node, "category") && list_length(call->args) == 1 &&
		   is_field(linitial(call->args), relation, FIELD_STREAM);
}

static Subject
subject_of(const Node *node, const RelOptInfo *relation)
{
	return is_field(node, relation, FIELD_POSITION)	 ? SUBJECT_POSITION
		   : is_field(node, relation, FIELD_VERSION) ? SUBJECT_VERSION
		   : is_field(node, relation, FIELD_STREAM)	 ? SUBJECT_STREAM
		   : is_field(node, relation, FIELD_TYPE)	 ? SUBJECT_TYPE
		   : is_field(node, relation, FIELD_ID)		 ? SUBJECT_ID
		   : is_category_of_stream(node, relation)	 ? SUBJECT_CATEGORY
													 : SUBJECT_COUNT;
}

/* The strategy by which the cursor can stand in for the operator, or InvalidStrategy. */
static int
strategy_of(Subject subject, Oid comparison, Oid collation)
{
	if (!OidIsValid(comparison))
		return InvalidStrategy;
	if (subject == SUBJECT_POSITION || subject == SUBJECT_VERSION)
		return get_op_opfamily_strategy(comparison, INTEGER_BTREE_FAM_OID);
	if (subject == SUBJECT_ID)
		return get_opcode(comparison) == F_UUID_EQ ? BTEqualStrategyNumber : InvalidStrategy;
	if (subject != SUBJECT_COUNT && comparison == TextEqualOperator && OidIsValid(collation) &&
		get_collation_isdeterministic(collation))
		return BTEqualStrategyNumber;
	return InvalidStrategy;
}

static bool
match_clause(const Expr *clause, const RelOptInfo *relation, Condition *condition)
{
	if (IsA(clause, OpExpr) && list_length(((const OpExpr *) clause)->args) == 2)
	{
		const OpExpr *test = (const OpExpr *) clause;
		bool is_reversed = subject_of(linitial(test->args), relation) == SUBJECT_COUNT;

		condition->subject = subject_of(list_nth(test->args, is_reversed ? 1 : 0), relation);
		condition->value = list_nth(test->args, is_reversed ? 0 : 1);
		condition->strategy =
			strategy_of(condition->subject, is_reversed ? get_commutator(test->opno) : test->opno,
						test->inputcollid);
		return condition->strategy != InvalidStrategy;
	}
	if (IsA(clause, ScalarArrayOpExpr))
	{
		const ScalarArrayOpExpr *test = (const ScalarArrayOpExpr *) clause;

		condition->subject = subject_of(linitial(test->args), relation);
		condition->value = lsecond(test->args);
		condition->strategy = STRATEGY_ANY;
		return test->useOr && condition->subject != SUBJECT_VERSION &&
			   strategy_of(condition->subject, test->opno, test->inputcollid) ==
				   BTEqualStrategyNumber;
	}
	return false;
}

/* Puts their arguments in the place of the calls that ask the feed for a position. */
static Node *
without_feed_calls(Node *node, void *context)
{
	if (node != NULL && (is_call_of(node, "head") || is_call_of(node, "position_at")))
		return without_feed_calls((Node *) ((FuncExpr *) node)->args, context);
	return expression_tree_mutator(node, without_feed_calls, context);
}

static bool
is_bound_on_position(const Condition *condition)
{
	return condition->subject == SUBJECT_POSITION && condition->strategy != STRATEGY_ANY;
}

/*
 * head and position_at are volatile only because they take a snapshot of their own.  Asking them
 * once is what the query means, provided that the executor does not ask again.
 */
static bool
has_one_value_for_scan(const Condition *condition)
{
	Node *value = (Node *) condition->value;

	return !contain_volatile_functions(value) ||
		   (is_bound_on_position(condition) &&
			!contain_volatile_functions(without_feed_calls(value, NULL)));
}

static List *
find_conditions(PlannerInfo *root, RelOptInfo *relation, List *clauses)
{
	List *conditions = NIL;
	ListCell *cell;

	foreach(cell, clauses)
	{
		Condition *condition = palloc(sizeof(Condition));
		RestrictInfo *clause = condition->clause = lfirst(cell);

		if (!clause->pseudoconstant && restriction_is_securely_promotable(clause, relation) &&
			match_clause(clause->clause, relation, condition) &&
			!bms_is_member((int) relation->relid, pull_varnos(root, (Node *) condition->value)) &&
			has_one_value_for_scan(condition))
			conditions = lappend(conditions, condition);
	}
	return conditions;
}

static bool
has_condition(List *conditions, Subject subject, int strategy)
{
	ListCell *cell;

	foreach(cell, conditions)
		if (((Condition *) lfirst(cell))->subject == subject &&
			((Condition *) lfirst(cell))->strategy == strategy)
			return true;
	return false;
}

/* Returns the rows that the scan gives, and sets the number of events that it looks at. */
static double
estimate_rows(PlannerInfo *root, RelOptInfo *relation, List *clauses, double *scanned)
{
	const LogSize *size = relation->fdw_private;
	List *filters = list_copy(clauses);
	double by_position = size->events;
	double by_stream = size->events;
	double share = 1;
	ListCell *cell;

	foreach(cell, find_conditions(root, relation, clauses))
	{
		Condition *condition = lfirst(cell);
		bool is_list = condition->strategy == STRATEGY_ANY;
		bool is_exact = is_list || condition->strategy == BTEqualStrategyNumber;
		double values = is_list ? compat_array_length(root, (Node *) condition->value) : 1;

		if (condition->subject == SUBJECT_ID ||
			(condition->subject == SUBJECT_POSITION && is_exact))
			by_position = Min(by_position, values);
		else if (condition->subject == SUBJECT_STREAM)
			by_stream = Min(by_stream, values * size->events / size->streams);
		else if (condition->subject == SUBJECT_POSITION || condition->subject == SUBJECT_CATEGORY)
			share *= NARROWED_SHARE;
		else
			continue;
		filters = list_delete_ptr(filters, condition->clause);
	}
	*scanned = clamp_row_est(Min(by_position, Min(by_stream, size->events * share)));
	return clamp_row_est(
		*scanned * clauselist_selectivity(root, filters, (int) relation->relid, JOIN_INNER, NULL));
}

static double
table_rows(const Table *table)
{
	BlockNumber pages;
	double all_visible;
	double rows;

	estimate_rel_size(table->relation, NULL, &pages, &rows, &all_visible);
	return rows;
}

static void
estimate_size(PlannerInfo *root, RelOptInfo *relation, Oid table)
{
	LogSize *size = relation->fdw_private = palloc(sizeof(LogSize));
	double scanned;
	Log log;

	log_open(&log, AccessShareLock);
	size->events = table_rows(&log.events) + (double) summary_read(SnapshotSelf).event_count;
	size->streams = Max(1, table_rows(&log.streams));
	log_close(&log);

	relation->tuples = size->events = clamp_row_est(size->events);
	relation->rows = estimate_rows(root, relation, relation->baserestrictinfo, &scanned);
}

/* Does the scan, in one direction or the other, give the order that the query starts with? */
static bool
gives_order(PlannerInfo *root, RelOptInfo *relation, List *conditions)
{
	bool is_one_stream = has_condition(conditions, SUBJECT_STREAM, BTEqualStrategyNumber);
	PathKey *first;
	ListCell *cell;

	/* Several streams are read one after the other. */
	if (root->query_pathkeys == NIL ||
		(!is_one_stream && has_condition(conditions, SUBJECT_STREAM, STRATEGY_ANY)))
		return false;
	first = linitial(root->query_pathkeys);
	if (first->pk_opfamily != INTEGER_BTREE_FAM_OID)
		return false;
	foreach(cell, first->pk_eclass->ec_members)
	{
		Node *member = (Node *) ((EquivalenceMember *) lfirst(cell))->em_expr;

		if (is_field(member, relation, FIELD_POSITION) ||
			(is_one_stream && is_field(member, relation, FIELD_VERSION)))
			return true;
	}
	return false;
}

static void
add_scan_path(PlannerInfo *root, RelOptInfo *relation, Relids outer)
{
	ParamPathInfo *parameters = get_baserel_parampathinfo(root, relation, outer);
	List *clauses =
		list_concat_copy(relation->baserestrictinfo, parameters ? parameters->ppi_clauses : NIL);
	double scanned;
	double rows = estimate_rows(root, relation, clauses, &scanned);
	Cost startup = relation->baserestrictcost.startup + 100 * cpu_operator_cost;
	Cost per_event = 2 * cpu_tuple_cost + relation->baserestrictcost.per_tuple;
	bool is_backward = false;
	List *order = NIL;

	if (parameters != NULL)
		parameters->ppi_rows = rows = Min(rows, relation->rows);
	else if (gives_order(root, relation, find_conditions(root, relation, clauses)))
	{
		order = list_make1(linitial(root->query_pathkeys));
		is_backward = compat_pathkey_is_descending((PathKey *) linitial(order));
	}
	add_path(relation, (Path *) compat_foreign_path(root, relation, rows, startup,
													startup + scanned * per_event, order, outer,
													list_make1_int(is_backward)));
}

static bool
member_is_field(PlannerInfo *root, RelOptInfo *relation, EquivalenceClass *class,
				EquivalenceMember *member, void *field)
{
	return is_field((Node *) member->em_expr, relation, *(EventField *) field);
}

static List *
join_clauses(PlannerInfo *root, RelOptInfo *relation)
{
	EventField fields[] = {FIELD_POSITION, FIELD_STREAM, FIELD_ID};
	List *clauses = NIL;
	ListCell *cell;

	foreach(cell, relation->joininfo)
		if (join_clause_is_movable_to(lfirst(cell), relation))
			clauses = lappend(clauses, lfirst(cell));
	for (size_t i = 0; relation->has_eclass_joins && i < lengthof(fields); i++)
		clauses = list_concat(clauses, generate_implied_equalities_for_column(
										   root, relation, member_is_field, &fields[i],
										   relation->lateral_referencers));
	return clauses;
}

static void
add_paths(PlannerInfo *root, RelOptInfo *relation, Oid table)
{
	ListCell *cell;

	add_scan_path(root, relation, relation->lateral_relids);
	foreach(cell, find_conditions(root, relation, join_clauses(root, relation)))
	{
		Condition *condition = lfirst(cell);
		Relids outer = bms_union(condition->clause->clause_relids, relation->lateral_relids);

		outer = bms_del_member(outer, (int) relation->relid);
		if (!bms_is_empty(outer) &&
			(condition->subject == SUBJECT_POSITION || condition->subject == SUBJECT_STREAM ||
			 condition->subject == SUBJECT_ID))
			add_scan_path(root, relation, outer);
	}
}

static ForeignScan *
make_plan(PlannerInfo *root, RelOptInfo *relation, Oid table, ForeignPath *path, List *targets,
		  List *clauses, Plan *outer)
{
	List *description = list_copy(path->fdw_private);
	List *values = NIL;
	List *settled = NIL;
	ListCell *cell;

	foreach(cell, find_conditions(root, relation, clauses))
	{
		Condition *condition = lfirst(cell);

		values = lappend(values, condition->value);
		description =
			lappend_int(lappend_int(description, condition->subject), condition->strategy);
		if (is_bound_on_position(condition) && contain_mutable_functions((Node *) condition->value))
			settled = lappend(settled, condition->clause);
	}
	clauses = list_difference_ptr(clauses, settled);
	return make_foreignscan(targets, extract_actual_clauses(clauses, false), relation->relid,
							values, description, NIL, extract_actual_clauses(settled, false),
							outer);
}

void
view_scan_set_planning(FdwRoutine *routine)
{
	routine->GetForeignRelSize = estimate_size;
	routine->GetForeignPaths = add_paths;
	routine->GetForeignPlan = make_plan;
}
