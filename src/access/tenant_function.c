/*
 * tenant_function.c
 *		Calling the function that gives a role its tenant.
 *
 * It runs as its owner with a safe search path, so the caller can neither change its meaning nor be
 * harmed by it.  That switch costs more than the usual function, which only reads a setting, and is
 * left out for one that means the same without it.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "access/tenant_function.h"
#include "core/compat.h"
#include "core/memo.h"
#include "core/owner.h"
#include "core/role.h"

/* Planning would turn an immutable one into a constant: the first caller's tenant, for all. */
bool
is_tenant_function(Oid function)
{
	return get_func_prokind(function) == PROKIND_FUNCTION && get_func_nargs(function) == 0 &&
		   get_func_rettype(function) == TEXTOID && !get_func_retset(function) &&
		   func_volatile(function) != PROVOLATILE_IMMUTABLE;
}

static bool
function_needs_owner(Oid function, void *context)
{
	return function != F_CURRENT_SETTING_TEXT && function != F_CURRENT_SETTING_TEXT_BOOL &&
		   (function >= FirstGenbkiObjectId || func_volatile(function) != PROVOLATILE_IMMUTABLE);
}

static bool
needs_owner(Node *node, void *context)
{
	if (node == NULL)
		return false;
	switch (nodeTag(node))
	{
		case T_CaseExpr:
		case T_CoalesceExpr:
		case T_CoerceViaIO:
		case T_Const:
		case T_FuncExpr:
		case T_List:
		case T_NullIfExpr:
		case T_OpExpr:
		case T_RelabelType:
			return check_functions_in_node(node, function_needs_owner, context) ||
				   expression_tree_walker(node, needs_owner, context);
		default:
			return true;
	}
}

/* Returns the expression, and whether it needs its owner.  This inlines a function in SQL. */
static void *
plan_call(const void *arg)
{
	Oid function = *(const Oid *) arg;
	RoleSwitch previous = role_become(function_author(function), NULL);
	Expr *call = expression_planner((Expr *) makeFuncExpr(
		function, TEXTOID, NIL, DEFAULT_COLLATION_OID, InvalidOid, COERCE_EXPLICIT_CALL));

	role_restore(previous);
	return list_make2(call, makeBoolean(needs_owner((Node *) call, NULL)));
}

static List *
planned_call(Oid function)
{
	StringInfoData key;

	initStringInfo(&key);
	appendStringInfoString(&key, "tenant_from");
	appendBinaryStringInfo(&key, (const char *) &function, sizeof(function));
	return memo_get(&key, plan_call, &function);
}

static Datum
evaluate(Oid function, ExprContext *context, bool *isnull)
{
	List *plan = planned_call(function);
	RoleSwitch previous;
	Datum result;

	if (!boolVal(lsecond(plan)))
		return ExecEvalExpr(ExecInitExpr(linitial(plan), NULL), context, isnull);
	previous = role_become(function_author(function), NULL);
	result = ExecEvalExpr(ExecInitExpr(linitial(plan), NULL), context, isnull);
	role_restore(previous);
	return result;
}

text *
call_tenant_function(Oid function)
{
	ExprContext *context = CreateStandaloneExprContext();
	MemoryContext caller = MemoryContextSwitchTo(context->ecxt_per_tuple_memory);
	text *tenant = NULL;
	Datum result;
	bool isnull;

	/* Its owner may be limited too, by a function that calls this one. */
	check_stack_depth();
	context->ecxt_per_query_memory = context->ecxt_per_tuple_memory;
	result = evaluate(function, context, &isnull);

	MemoryContextSwitchTo(caller);
	if (!isnull)
		tenant = DatumGetTextPCopy(result);
	FreeExprContext(context, true);
	return tenant != NULL && VARSIZE_ANY_EXHDR(tenant) > 0 ? tenant : NULL;
}
