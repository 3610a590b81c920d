/*
 * view_narrowing.h
 *		The foreign scan behind the events view: what its planning hands to its execution.
 */
#ifndef READ_VIEW_NARROWING_H
#define READ_VIEW_NARROWING_H

#include "nodes/pg_list.h"
#include "nodes/value.h"

/* What a condition that narrows the scan compares with a value. */
typedef enum Subject
{
	SUBJECT_POSITION,
	SUBJECT_VERSION,
	SUBJECT_STREAM,
	SUBJECT_CATEGORY,
	SUBJECT_TENANT,
	SUBJECT_TYPE,
	SUBJECT_ID,
	SUBJECT_RECORDED_AT,
	SUBJECT_TAGS,
	SUBJECT_STREAM_PREFIX,
	SUBJECT_DATA, /* a field within it, as for the next */
	SUBJECT_METADATA,
	SUBJECT_COUNT
} Subject;

/* Beside the B-tree strategies.  A stream's prefix is "equal" if it is not a pattern. */
#define STRATEGY_ANY 6	/* equal to any element of an array, or having any as a tag */
#define STRATEGY_ALL 7	/* having every element as a tag */
#define STRATEGY_LIKE 8 /* starting as a pattern of LIKE does */

/*
 * A plan's fdw_exprs are the values.  Its fdw_private says whether it runs backward, and then has a
 * list for each value: the subject, the strategy, the keys of a field, and a name for EXPLAIN.
 */
#define PLAN_IS_BACKWARD(plan) boolVal(linitial((plan)->fdw_private))
#define PLAN_CONDITION(plan, value) list_nth_node(List, (plan)->fdw_private, (value) + 1)
#define PLAN_SUBJECT(plan, value) ((Subject) intVal(linitial(PLAN_CONDITION(plan, value))))
#define PLAN_STRATEGY(plan, value) intVal(lsecond(PLAN_CONDITION(plan, value)))
#define PLAN_KEYS(plan, value) ((List *) lthird(PLAN_CONDITION(plan, value)))
#define PLAN_LABEL(plan, value) strVal(lfourth(PLAN_CONDITION(plan, value)))

#endif
