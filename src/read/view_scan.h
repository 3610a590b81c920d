/*
 * view_scan.h
 *		The foreign scan behind the events view: what its planning hands to its execution.
 */
#ifndef READ_VIEW_SCAN_H
#define READ_VIEW_SCAN_H

#include "foreign/fdwapi.h"

/* What a condition that narrows the scan compares with a value. */
typedef enum Subject
{
	SUBJECT_POSITION,
	SUBJECT_VERSION,
	SUBJECT_STREAM,
	SUBJECT_CATEGORY,
	SUBJECT_TYPE,
	SUBJECT_ID,
	SUBJECT_COUNT
} Subject;

/* Beside the B-tree strategies: equal to any element of an array. */
#define STRATEGY_ANY 0

/*
 * A plan's fdw_exprs are the values.  Its fdw_private is a list of integers: whether it runs
 * backward, and then the subject and strategy for each value.
 */
#define PLAN_IS_BACKWARD(plan) linitial_int((plan)->fdw_private)
#define PLAN_SUBJECT(plan, value) ((Subject) list_nth_int((plan)->fdw_private, 2 * (value) + 1))
#define PLAN_STRATEGY(plan, value) list_nth_int((plan)->fdw_private, 2 * (value) + 2)

extern void view_scan_set_planning(FdwRoutine *routine);

#endif
