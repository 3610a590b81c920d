/*
 * call.h
 *		A call of a projection's function, planned as an expression.
 */
#ifndef MODEL_CALL_H
#define MODEL_CALL_H

#include "nodes/execnodes.h"
#include "utils/expandedrecord.h"

#include "model/projection.h"

/* The executor parameters that calls take their arguments from. */
enum
{
	PARAMETER_STATE,
	PARAMETER_EVENT,
	PARAMETER_FIRST_FIELD, /* then one for each field of the event */
	PARAMETER_COUNT = PARAMETER_FIRST_FIELD + EVENT_FIELD_COUNT
};

typedef struct PlannedCall
{
	ExprState *expression;
	SetExprState *set_expression;	   /* in its place, if the function returns a set */
	uint32 used_parameters;			   /* bit n is set if it uses parameter n */
	bool needs_state_in_slot;		   /* it reads columns from ecxt_scantuple */
	ExpandedRecordHeader *blank_event; /* for PL/pgSQL: the pattern for its argument */
} PlannedCall;

extern PlannedCall call_plan(const Projection *projection, FunctionRole role, ExprContext *context);
extern void call_pass_event(const PlannedCall *call, ExprContext *context, TupleDesc event_columns,
							const Event *event);

#endif
