/*
 * view_plan.c
 *		Planning the foreign scan behind the events view.
 *
 * Conditions narrow the cursor, which may return too much but never too little, and the executor
 * checks them again.  The exception is a bound on the position that a function gives: the cursor
 * keeps to it exactly, and to call the function for each row could cost more than the scan.
 */
#include "postgres.h"

#include "catalog/pg_opfamily.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/plancat.h"
#include "optimizer/planmain.h"
#include "optimizer/restrictinfo.h"
#include "utils/selfuncs.h"
#include "utils/snapmgr.h"

#include "archive/directory.h"
#include "core/compat.h"
#include "index/list.h"
#include "log/stream.h"
#include "read/view_conditions.h"
#include "read/view_plan.h"

/* The share of the log that a bound on the position, or a category, is taken to leave. */
#define NARROWED_SHARE 0.2

/* A look-up in a position list, with the events that no list has yet, costs as much as this many. */
#define LOOKUP_EVENTS 400

typedef struct LogSize
{
	double events;
	double streams;
} LogSize;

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

/* Sets how many events have each value, and returns how many the index has yet to reach. */
static double
estimate_index(const FieldIndex *index, const LogSize *size, double *per_value)
{
	Snapshot snapshot = ActiveSnapshotSet() ? GetActiveSnapshot() : SnapshotSelf;
	const PositionList *list = list_read(index->list, snapshot);
	int64 behind = list_read(LIST_TYPES, snapshot)->position - list->position;
	double entries = 0;
	double keys = 0;

	/* The largest block has the best share of all values. */
	for (int i = 0; i < list->block_count; i++)
		if ((double) list->blocks[i].entry_count > entries)
		{
			entries = (double) list->blocks[i].entry_count;
			keys = (double) list->blocks[i].key_count;
		}
	*per_value = keys > 0 ? entries / keys : size->events * DEFAULT_EQ_SEL;
	return list->position == 0 ? size->events : Min((double) Max(behind, 0), size->events);
}

static double
selectivity(PlannerInfo *root, RelOptInfo *relation, List *clauses)
{
	return clauselist_selectivity(root, clauses, (int) relation->relid, JOIN_INNER, NULL);
}

/* Returns the rows that the scan gives, and sets the number of events that it looks at. */
static double
estimate_rows(PlannerInfo *root, RelOptInfo *relation, List *clauses, double *scanned)
{
	const LogSize *size = relation->fdw_private;
	List *filters = list_copy(clauses);
	List *looked_up = NIL;
	double by_key = size->events;
	double by_field = size->events;
	double unindexed = 0;
	double share = 1;
	ListCell *cell;

	foreach(cell, find_conditions(root, relation, clauses))
	{
		Condition *condition = lfirst(cell);
		bool is_list = condition->strategy == STRATEGY_ANY;
		bool is_exact = is_list || condition->strategy == BTEqualStrategyNumber;
		double values = is_list ? compat_array_length(root, (Node *) condition->value) : 1;
		double per_value;

		if (condition->subject == SUBJECT_ID ||
			(condition->subject == SUBJECT_POSITION && is_exact))
			by_key = Min(by_key, values);
		else if (condition->subject == SUBJECT_STREAM)
			by_key = Min(by_key, values * size->events / size->streams);
		else if (condition->subject == SUBJECT_POSITION || condition->subject == SUBJECT_CATEGORY)
			share *= NARROWED_SHARE;
		else if (condition->index != NULL)
		{
			unindexed += LOOKUP_EVENTS + estimate_index(condition->index, size, &per_value);
			by_field = Min(by_field, values * per_value);
		}
		else
		{
			if (condition->subject != SUBJECT_VERSION)
				looked_up = lappend(looked_up, condition->clause);
			continue;
		}
		filters = list_delete_ptr(filters, condition->clause);
	}

	*scanned = Min(by_key, size->events * share);
	*scanned = Min(*scanned, by_field + unindexed);
	*scanned = clamp_row_est(
		Min(*scanned, size->events * selectivity(root, relation, looked_up) + LOOKUP_EVENTS));
	return clamp_row_est(Min(Min(by_key, by_field), size->events * share) *
						 selectivity(root, relation, filters));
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
													list_make1(makeBoolean(is_backward))));
}

typedef struct MemberSearch
{
	Expr *current; /* or NULL until one is found */
	List *done;
} MemberSearch;

/* Each search picks one subject that no earlier one has. */
static bool
member_is_next_subject(PlannerInfo *root, RelOptInfo *relation, EquivalenceClass *class,
					   EquivalenceMember *member, void *arg)
{
	MemberSearch *search = arg;
	List *keys;

	if (search->current == NULL && !list_member(search->done, member->em_expr) &&
		subject_of((Node *) member->em_expr, relation, &keys) != SUBJECT_COUNT)
		search->current = member->em_expr;
	return equal(search->current, member->em_expr);
}

static List *
join_clauses(PlannerInfo *root, RelOptInfo *relation)
{
	MemberSearch search = {};
	List *clauses = NIL;
	ListCell *cell;

	foreach(cell, relation->joininfo)
		if (join_clause_is_movable_to(lfirst(cell), relation))
			clauses = lappend(clauses, lfirst(cell));
	while (relation->has_eclass_joins)
	{
		clauses = list_concat(clauses, generate_implied_equalities_for_column(
										   root, relation, member_is_next_subject, &search,
										   relation->lateral_referencers));
		if (search.current == NULL)
			break;
		search = (MemberSearch){NULL, lappend(search.done, search.current)};
	}
	return clauses;
}

/* The scan's own conditions are included, as they decide whether an index can serve a join's. */
static void
add_paths(PlannerInfo *root, RelOptInfo *relation, Oid table)
{
	List *clauses = list_concat(join_clauses(root, relation), relation->baserestrictinfo);
	ListCell *cell;

	add_scan_path(root, relation, relation->lateral_relids);
	foreach(cell, find_conditions(root, relation, clauses))
	{
		Condition *condition = lfirst(cell);
		Relids outer =
			bms_del_member(bms_copy(condition->clause->clause_relids), (int) relation->relid);

		if (!bms_is_empty(outer) && condition->subject != SUBJECT_VERSION &&
			condition->subject != SUBJECT_CATEGORY)
			add_scan_path(root, relation, bms_union(outer, relation->lateral_relids));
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
			lappend(description,
					list_make4(makeInteger(condition->subject), makeInteger(condition->strategy),
							   condition->keys, makeString(condition_label(condition))));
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
