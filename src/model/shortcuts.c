/*
 * shortcuts.c
 *		Putting shortcuts into an expression.
 *
 * The executor lets whoever supplies an external parameter compile the step that evaluates it, which
 * is how PL/pgSQL reads its variables.  So each part that has a shortcut is moved to a list, and a
 * parameter with its number in that list takes its place.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "nodes/nodeFuncs.h"

#include "core/compat.h"
#include "model/shortcuts.h"

static Node *
with_shortcuts(Node *node, void *arg)
{
	List **parts = arg;
	Param *stand_in;

	if (node == NULL)
		return NULL;
	if (!field_shortcut_fits(node))
	{
		node = expression_tree_mutator(node, with_shortcuts, parts);
		if (!object_shortcut_fits(node))
			return node;
	}

	*parts = lappend(*parts, node);
	stand_in = makeNode(Param);
	stand_in->paramkind = PARAM_EXTERN;
	stand_in->paramid = list_length(*parts);
	stand_in->paramtype = exprType(node);
	stand_in->paramtypmod = exprTypmod(node);
	stand_in->paramcollid = exprCollation(node);
	stand_in->location = -1;
	return (Node *) stand_in;
}

/* The plan is the expression, followed by its parts. */
List *
shortcuts_plan(Expr *expression)
{
	List *parts = NIL;
	Node *rest = with_shortcuts((Node *) expression, &parts);

	return lcons(rest, parts);
}

static void
compile_part(ParamListInfo shortcuts, Param *stand_in, ExprState *state, Datum *value, bool *isnull)
{
	Node *part = list_nth(shortcuts->paramCompileArg, stand_in->paramid);
	ExprEvalStep step = {.opcode = EEOP_PARAM_CALLBACK, .resvalue = value, .resnull = isnull};

	if (object_shortcut_fits(part))
		object_shortcut_compile(part, &step, shortcuts);
	else
		field_shortcut_compile(part, &step);
	ExprEvalPushStep(state, &step);
}

ExprState *
shortcuts_compile(const List *plan)
{
	ParamListInfo shortcuts = makeParamList(0);

	shortcuts->paramCompile = compile_part;
	shortcuts->paramCompileArg = unconstify(List *, plan);
	return ExecInitExprWithParams(linitial(plan), shortcuts);
}
