/*
 * call.c
 *		A call of a projection's function, planned as an expression.
 *
 * The planner inlines a one-statement SQL function.  Its uses of the event's fields are then made
 * parameters of their own, and those of the state's columns refer to a slot, so that no row is built
 * only to be taken apart again.  shortcuts.c speeds up what is left.
 */
#include "postgres.h"

#include "catalog/pg_proc.h"
#include "commands/proclang.h"
#include "executor/executor.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "port/pg_bitutils.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "core/compat.h"
#include "core/extension.h"
#include "core/memo.h"
#include "model/call.h"
#include "model/shortcuts.h"

#define PARAMETER_BIT(number) (1U << (number))

static Expr *
parameter(int number, Oid type)
{
	Param *node = makeNode(Param);

	node->paramkind = PARAM_EXEC;
	node->paramid = number;
	node->paramtype = type;
	node->paramtypmod = -1;
	node->location = -1;
	return (Expr *) node;
}

static Expr *
call_of(const Projection *projection, FunctionRole role)
{
	Oid function = projection->functions[role];
	Oid result = get_func_rettype(function);
	List *arguments = NIL;
	FuncExpr *call;

	if (role == FUNCTION_REDUCER)
		arguments = lappend(arguments, parameter(PARAMETER_STATE, result));
	if (role != FUNCTION_RESET)
		arguments = lappend(arguments, parameter(PARAMETER_EVENT, event_type_oid()));
	call = makeFuncExpr(function, result, arguments, get_typcollation(result), InvalidOid,
						COERCE_EXPLICIT_CALL);
	call->funcretset = get_func_retset(function);
	return (Expr *) call;
}

static bool
is_parameter(const void *node, int number)
{
	return IsA(node, Param) && ((const Param *) node)->paramkind == PARAM_EXEC &&
		   ((const Param *) node)->paramid == number;
}

/* The executor refuses a Var for a virtual generated column, so those are read from the row. */
static bool
is_virtual_column(const FieldSelect *field)
{
	return get_attgenerated(get_typ_typrelid(exprType((Node *) field->arg)), field->fieldnum) ==
		   ATTRIBUTE_GENERATED_VIRTUAL;
}

static Node *
simplified_field(const FieldSelect *field)
{
	Param *replacement;

	if (is_parameter(field->arg, PARAMETER_STATE) && !is_virtual_column(field))
		return (Node *) makeVar(1, field->fieldnum, field->resulttype, field->resulttypmod,
								field->resultcollid, 0);
	if (!is_parameter(field->arg, PARAMETER_EVENT))
		return NULL;
	replacement =
		(Param *) parameter(PARAMETER_FIRST_FIELD + field->fieldnum - 1, field->resulttype);
	replacement->paramcollid = field->resultcollid;
	return (Node *) replacement;
}

static Node *
simplified(Node *node, void *unused)
{
	Node *replacement;

	if (node == NULL)
		return NULL;
	if (IsA(node, FieldSelect) && (replacement = simplified_field((FieldSelect *) node)) != NULL)
		return replacement;
	return expression_tree_mutator(node, simplified, NULL);
}

static void *
plan_expression(const void *call)
{
	Expr *inlined = expression_planner(unconstify(Expr *, (const Expr *) call));

	return shortcuts_plan((Expr *) simplified((Node *) inlined, NULL));
}

/*
 * Returns the planned call from the backend's cache.  Inlining parses the function, and doing that
 * for every append would double the cost of an inline projection.
 */
static List *
planned(const Projection *projection, FunctionRole role, const Expr *call)
{
	StringInfoData key;

	initStringInfo(&key);
	appendStringInfo(&key, "plan of %u as %d for %u ", projection->functions[role], role,
					 GetUserId());
	appendBinaryStringInfo(&key, (char *) projection->settings,
						   (int) VARSIZE(projection->settings));
	return memo_get(&key, plan_expression, call);
}

static bool
note_arguments(Node *node, void *arg)
{
	PlannedCall *call = arg;

	if (node == NULL)
		return false;
	if (IsA(node, Param) && ((Param *) node)->paramkind == PARAM_EXEC)
		call->used_parameters |= PARAMETER_BIT(((Param *) node)->paramid);
	call->needs_state_in_slot |= IsA(node, Var);
	return expression_tree_walker(node, note_arguments, call);
}

/*
 * PL/pgSQL is never inlined, so the event is used once, as the call's argument.  It can therefore
 * be passed as a read-write expanded record, which PL/pgSQL takes over without copying.
 */
static bool
is_plpgsql_call(const Expr *expression, Oid function)
{
	const FuncExpr *call = (const FuncExpr *) expression;
	HeapTuple row;
	Oid language;

	if (!IsA(call, FuncExpr) || call->funcid != function)
		return false;
	row = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
	if (!HeapTupleIsValid(row))
		elog(ERROR, "cache lookup failed for function %u", function);
	language = ((Form_pg_proc) GETSTRUCT(row))->prolang;
	ReleaseSysCache(row);
	return language == get_language_oid("plpgsql", true);
}

/* Checks the current role's right to execute the function. */
PlannedCall
call_plan(const Projection *projection, FunctionRole role, ExprContext *context)
{
	MemoryContext caller = MemoryContextSwitchTo(context->ecxt_per_query_memory);
	Expr *expression = call_of(projection, role);
	PlannedCall call = {};

	if (((FuncExpr *) expression)->funcretset)
	{
		call.set_expression = ExecInitFunctionResultSet(expression, context, NULL);
		call.used_parameters = PARAMETER_BIT(PARAMETER_EVENT);
	}
	else
	{
		List *plan = planned(projection, role, expression);

		(void) note_arguments((Node *) plan, &call);
		call.expression = shortcuts_compile(plan);
		if (is_plpgsql_call(linitial(plan), projection->functions[role]))
			call.blank_event =
				make_expanded_record_from_typeid(event_type_oid(), -1, CurrentMemoryContext);
	}
	MemoryContextSwitchTo(caller);
	return call;
}

/* Sets the parameters that the call uses from the event.  Allocates in the current context. */
void
call_pass_event(const PlannedCall *call, ExprContext *context, TupleDesc event_columns,
				const Event *event)
{
	ParamExecData *parameters = context->ecxt_param_exec_vals;
	Datum values[EVENT_FIELD_COUNT];
	bool nulls[EVENT_FIELD_COUNT];

	event_to_fields(event, values, nulls);
	if (call->blank_event != NULL)
	{
		ExpandedRecordHeader *record =
			make_expanded_record_from_exprecord(call->blank_event, CurrentMemoryContext);

		expanded_record_set_fields(record, values, nulls, true);
		parameters[PARAMETER_EVENT].value = ExpandedRecordGetDatum(record);
	}
	else if (call->used_parameters & PARAMETER_BIT(PARAMETER_EVENT))
		parameters[PARAMETER_EVENT].value =
			HeapTupleGetDatum(heap_form_tuple(event_columns, values, nulls));

	/* Detoast the data once, or each mention of it in the function would do so again. */
	if ((call->used_parameters & PARAMETER_BIT(PARAMETER_FIRST_FIELD + FIELD_DATA)) &&
		!nulls[FIELD_DATA])
		values[FIELD_DATA] = PointerGetDatum(PG_DETOAST_DATUM(values[FIELD_DATA]));
	for (uint32 rest = call->used_parameters >> PARAMETER_FIRST_FIELD; rest != 0; rest &= rest - 1)
	{
		int field = pg_rightmost_one_pos32(rest);

		parameters[PARAMETER_FIRST_FIELD + field].value = values[field];
		parameters[PARAMETER_FIRST_FIELD + field].isnull = nulls[field];
	}
}
