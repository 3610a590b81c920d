/*
 * view_scan.c
 *		Running the foreign scan behind the events view.
 *
 * It opens one cursor, or one for each of a list of streams or positions, as rows are asked for.
 * Only a cursor of the whole log is narrowed by the indexes.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "commands/explain.h"
#include "executor/executor.h"
#include "lib/qunique.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/typcache.h"

#include "core/compat.h"
#include "read/by_id.h"
#include "read/stream_prefix.h"
#include "read/view_lookups.h"
#include "read/view_plan.h"

typedef struct ViewScan
{
	List *values; /* of ExprState */
	Indexes *indexes;
	bool knows_scope;
	const Scope *scope;
	MemoryContext memory; /* for the rest, which starts anew with each rescan */
	bool has_started;
	EventFilter filter;
	const NameSet *streams;
	int64 *positions;
	List *lookups;	/* of Lookup */
	int part_count; /* the cursors to open: one for each position, or else for each stream */
	int next_part;
	int position_count;
	EventCursor *cursor;
} ViewScan;

static void
require_event_columns(TupleDesc columns)
{
	TupleDesc event = lookup_rowtype_tupdesc(event_type_oid(), -1);
	bool same = columns->natts == EVENT_FIELD_COUNT && event->natts == EVENT_FIELD_COUNT;

	for (int i = 0; same && i < EVENT_FIELD_COUNT; i++)
		same = TupleDescAttr(columns, i)->atttypid == TupleDescAttr(event, i)->atttypid;
	ReleaseTupleDesc(event);
	if (!same)
		ereport(ERROR, errcode(ERRCODE_FDW_INVALID_DATA_TYPE),
				errmsg("foreign table does not have the columns of an event"),
				errhint("Read view event_store.events instead."));
}

static void
begin_scan(ForeignScanState *node, int flags)
{
	ViewScan *scan = node->fdw_state = palloc0(sizeof(ViewScan));

	require_event_columns(RelationGetDescr(node->ss.ss_currentRelation));
	scan->values = ExecInitExprList(((ForeignScan *) node->ss.ps.plan)->fdw_exprs, &node->ss.ps);
	scan->indexes = indexes_unread();
	scan->memory =
		AllocSetContextCreate(CurrentMemoryContext, "events view", ALLOCSET_DEFAULT_SIZES);
}

/* Beyond these limits all numbers compare alike with positions and versions, and none overflows. */
static int64
number_of(Datum value, Oid type)
{
	int64 number = type == INT2OID	 ? DatumGetInt16(value)
				   : type == INT4OID ? DatumGetInt32(value)
									 : DatumGetInt64(value);

	return Max(0, Min(number, MAX_POSITION + 1));
}

static void
narrow_range(int64 *first, int64 *last, int strategy, int64 number)
{
	if (strategy >= BTEqualStrategyNumber)
		*first = Max(*first, strategy == BTGreaterStrategyNumber ? number + 1 : number);
	if (strategy <= BTEqualStrategyNumber)
		*last = Min(*last, strategy == BTLessStrategyNumber ? number - 1 : number);
}

/* Leaves out NULLs, which equal nothing.  Sets the type to that of the elements. */
static Datum *
elements_of(Datum value, Oid *type, int *count)
{
	ArrayType *array = DatumGetArrayTypePCopy(value);
	Datum *elements;
	bool *nulls;
	int16 length;
	bool by_value;
	char alignment;
	int all;

	*type = ARR_ELEMTYPE(array);
	get_typlenbyvalalign(*type, &length, &by_value, &alignment);
	deconstruct_array(array, *type, length, by_value, alignment, &elements, &nulls, &all);
	*count = 0;
	for (int i = 0; i < all; i++)
		if (!nulls[i])
			elements[(*count)++] = elements[i];
	return elements;
}

static int
compare_positions(const void *a, const void *b)
{
	return (*(const int64 *) a > *(const int64 *) b) - (*(const int64 *) a < *(const int64 *) b);
}

/* Of several lists of positions, the shortest is used. */
static void
list_positions(ViewScan *scan, const Datum *elements, int count, Oid type)
{
	if (scan->positions != NULL && scan->position_count <= count)
		return;
	scan->positions = palloc(count * sizeof(int64));
	for (int i = 0; i < count; i++)
		scan->positions[i] = number_of(elements[i], type);
	qsort(scan->positions, count, sizeof(int64), compare_positions);
	scan->position_count = (int) qunique(scan->positions, count, sizeof(int64), compare_positions);
}

static void
list_positions_of_ids(ViewScan *scan, const Datum *ids, int count, Snapshot snapshot)
{
	Datum *positions = palloc(count * sizeof(Datum));
	Log log;

	log_open(&log, AccessShareLock);
	for (int i = 0; i < count; i++)
	{
		CHECK_FOR_INTERRUPTS();
		positions[i] =
			Int64GetDatum(candidate_position_of_id(&log, DatumGetUUIDP(ids[i]), snapshot));
	}
	log_close(&log);
	list_positions(scan, positions, count, INT8OID);
}

/* Of several conditions on a name, the one with the fewest values is used. */
static void
list_names(const NameSet **set, const Datum *elements, int count)
{
	text **names = palloc(count * sizeof(text *));

	for (int i = 0; i < count; i++)
		names[i] = DatumGetTextPCopy(elements[i]);
	if (*set == NULL || count < (*set)->count)
		*set = set_of_names(names, count);
}

static void
apply_prefix(ViewScan *scan, Lookup *lookup)
{
	text *prefix = prefix_of(DatumGetTextPP(lookup->values[0]), lookup->strategy == STRATEGY_LIKE);
	Datum category = PointerGetDatum(category_of(prefix));

	if (prefix_has_category(prefix))
		list_names(&scan->filter.categories, &category, 1);
	lookup->values[0] = PointerGetDatum(prefix);
	scan->lookups = lappend(scan->lookups, lookup);
}

static void
apply_condition(ViewScan *scan, Lookup *condition, Snapshot snapshot)
{
	EventFilter *filter = &scan->filter;
	const Datum *values = condition->values;
	int64 first = filter->after + 1;

	switch (condition->subject)
	{
		case SUBJECT_STREAM:
			list_names(&scan->streams, values, condition->count);
			break;
		case SUBJECT_CATEGORY:
			list_names(&filter->categories, values, condition->count);
			break;
		case SUBJECT_TYPE:
			list_names(&filter->types, values, condition->count);
			break;
		case SUBJECT_ID:
			list_positions_of_ids(scan, values, condition->count, snapshot);
			break;
		case SUBJECT_VERSION:
			narrow_range(&filter->from_version, &filter->to_version, condition->strategy,
						 number_of(values[0], condition->type));
			break;
		case SUBJECT_POSITION:
			if (condition->strategy == STRATEGY_ANY)
				list_positions(scan, values, condition->count, condition->type);
			else
				narrow_range(&first, &filter->through, condition->strategy,
							 number_of(values[0], condition->type));
			filter->after = first - 1;
			break;
		case SUBJECT_STREAM_PREFIX:
			apply_prefix(scan, condition);
			break;
		default:
			scan->lookups = lappend(scan->lookups, condition);
	}
}

/* NULL if its value is, so that nothing matches. */
static Lookup *
evaluate_condition(ForeignScanState *node, int number)
{
	ForeignScan *plan = (ForeignScan *) node->ss.ps.plan;
	ExprState *expression = list_nth(((ViewScan *) node->fdw_state)->values, number);
	Lookup *condition = palloc(sizeof(Lookup));
	bool isnull;
	Datum value = ExecEvalExprSwitchContext(expression, node->ss.ps.ps_ExprContext, &isnull);

	if (isnull)
		return NULL;
	*condition =
		(Lookup){PLAN_SUBJECT(plan, number), PLAN_STRATEGY(plan, number), PLAN_KEYS(plan, number),
				 getBaseType(exprType((Node *) expression->expr)), .count = 1};
	if (condition->strategy == STRATEGY_ANY || condition->strategy == STRATEGY_ALL)
		condition->values = elements_of(value, &condition->type, &condition->count);
	else
	{
		condition->values = palloc(sizeof(Datum));
		condition->values[0] = value;
	}
	return condition;
}

static void
start_scan(ForeignScanState *node)
{
	ForeignScan *plan = (ForeignScan *) node->ss.ps.plan;
	ViewScan *scan = node->fdw_state;

	if (!scan->knows_scope)
	{
		MemoryContext caller = MemoryContextSwitchTo(node->ss.ps.state->es_query_cxt);

		scan->scope = caller_scope(LEVEL_READ);
		MemoryContextSwitchTo(caller);
	}
	*scan = (ViewScan){scan->values,		scan->indexes,		 true, scan->scope, scan->memory,
					   .has_started = true, .filter = ALL_EVENTS};
	scan->filter.backward = PLAN_IS_BACKWARD(plan);
	for (int i = 0; i < list_length(scan->values); i++)
	{
		Lookup *condition = evaluate_condition(node, i);

		if (condition == NULL)
			return;
		apply_condition(scan, condition, node->ss.ps.state->es_snapshot);
	}
	filter_set_scope(&scan->filter, scan->scope);
	scan->part_count = scan->positions != NULL ? scan->position_count
					   : scan->streams != NULL ? scan->streams->count
											   : 1;
}

static void
open_next_part(ViewScan *scan, Snapshot snapshot)
{
	EventFilter filter = scan->filter;
	int part = filter.backward ? scan->part_count - 1 - scan->next_part : scan->next_part;

	scan->next_part++;
	if (scan->positions != NULL)
	{
		filter.after = Max(filter.after, scan->positions[part] - 1);
		filter.through = Min(filter.through, scan->positions[part]);
	}
	else if (scan->streams != NULL)
		filter.stream = cstring_to_text_with_len(scan->streams->names[part].bytes,
												 scan->streams->names[part].length);
	scan->cursor = cursor_open(&filter, snapshot);
	if (scan->positions == NULL && scan->streams == NULL && scan->lookups != NIL &&
		filter.through - filter.after > 1)
		narrow_by_lookups(scan->cursor, &filter, scan->lookups, scan->indexes);
}

static void
close_part(ViewScan *scan)
{
	if (scan->cursor != NULL)
		cursor_close(scan->cursor);
	scan->cursor = NULL;
}

static TupleTableSlot *
next_row(ForeignScanState *node)
{
	TupleTableSlot *row = ExecClearTuple(node->ss.ss_ScanTupleSlot);
	ViewScan *scan = node->fdw_state;
	MemoryContext caller = MemoryContextSwitchTo(scan->memory);
	const Event *event = NULL;

	if (!scan->has_started)
		start_scan(node);
	while (scan->cursor == NULL || (event = cursor_next(scan->cursor)) == NULL)
	{
		close_part(scan);
		if (scan->next_part == scan->part_count)
			break;
		open_next_part(scan, node->ss.ps.state->es_snapshot);
	}
	MemoryContextSwitchTo(caller);

	if (event == NULL)
		return row;
	event_to_fields(event, row->tts_values, row->tts_isnull);
	return ExecStoreVirtualTuple(row);
}

static void
stop_scan(ForeignScanState *node)
{
	ViewScan *scan = node->fdw_state;

	close_part(scan);
	MemoryContextReset(scan->memory);
	scan->has_started = false;
}

static void
explain_scan(ForeignScanState *node, ExplainState *state)
{
	ForeignScan *plan = (ForeignScan *) node->ss.ps.plan;
	List *labels = NIL;
	List *subjects = NIL;
	ListCell *cell;

	for (int i = 0; i < list_length(plan->fdw_exprs); i++)
		labels = list_append_unique(labels, makeString(PLAN_LABEL(plan, i)));
	foreach(cell, labels)
		subjects = lappend(subjects, strVal(lfirst(cell)));
	if (subjects != NIL)
		ExplainPropertyList("Narrowed By", subjects, state);
	if (PLAN_IS_BACKWARD(plan))
		ExplainPropertyText("Direction", "backward", state);
}

PG_FUNCTION_INFO_V1(es_events_handler);
Datum
es_events_handler(PG_FUNCTION_ARGS)
{
	FdwRoutine *routine = makeNode(FdwRoutine);

	view_scan_set_planning(routine);
	routine->BeginForeignScan = begin_scan;
	routine->IterateForeignScan = next_row;
	routine->ReScanForeignScan = stop_scan;
	routine->EndForeignScan = stop_scan;
	routine->ExplainForeignScan = explain_scan;
	PG_RETURN_POINTER(routine);
}
