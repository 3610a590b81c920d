/*
 * shortcut_field.c
 *		A shortcut for expressions like (e.data->'customer'->>'points')::int.
 *
 * PostgreSQL copies the inner object, prints the number, and parses it again.  This goes straight to
 * the value.  It knows only strings and numbers within objects, and leaves the rest to the original.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "nodes/nodeFuncs.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/jsonb.h"
#include "utils/lsyscache.h"

#include "model/plain_values.h"
#include "model/shortcuts.h"

typedef struct Field
{
	Expr *document; /* a variable, so evaluating it again does no harm */
	List *keys;		/* of text, outermost first */
	Oid type;
	FmgrInfo input;
	Oid input_parameter;

	/* An inline projection is compiled for each append, so the original is only when needed. */
	MemoryContext context;
	Expr *original;
	ExprState *original_state;
} Field;

static bool
add_path(Field *field, Datum array)
{
	Datum *keys;
	int count;

	if (array_contains_nulls(DatumGetArrayTypeP(array)))
		return false;
	deconstruct_array(DatumGetArrayTypeP(array), TEXTOID, -1, false, TYPALIGN_INT, &keys, NULL,
					  &count);
	for (int i = 0; i < count; i++)
		field->keys = lappend(field->keys, DatumGetTextPP(keys[i]));
	return count > 0;
}

/* The last operator of a chain gives text, and the others jsonb. */
static bool
parse_chain(Field *field, Node *node, bool is_last)
{
	const OpExpr *step = (OpExpr *) node;
	const Const *operand;
	bool is_path;

	if (!is_last && (IsA(node, Var) || IsA(node, Param)))
	{
		field->document = (Expr *) node;
		return true;
	}
	if (!IsA(node, OpExpr))
		return false;
	is_path = step->opfuncid == (is_last ? F_JSONB_EXTRACT_PATH_TEXT : F_JSONB_EXTRACT_PATH);
	if (!is_path && step->opfuncid != (is_last ? F_JSONB_OBJECT_FIELD_TEXT : F_JSONB_OBJECT_FIELD))
		return false;

	operand = lsecond(step->args);
	if (!IsA(operand, Const) || operand->constisnull ||
		!parse_chain(field, linitial(step->args), false))
		return false;
	if (is_path)
		return add_path(field, operand->constvalue);
	field->keys = lappend(field->keys, DatumGetTextPP(operand->constvalue));
	return true;
}

static bool
parse_field(Field *field, Node *node)
{
	return parse_chain(field, IsA(node, CoerceViaIO) ? (Node *) ((CoerceViaIO *) node)->arg : node,
					   true);
}

/* An input function that is not strict, such as a domain's, has to be shown a null too. */
bool
field_shortcut_fits(Node *node)
{
	Oid input;
	Oid parameter;

	if (!parse_field(&(Field){}, node))
		return false;
	getTypeInputInfo(exprType(node), &input, &parameter);
	return func_strict(input);
}

/* For a string or a number. */
static Datum
convert(Field *field, const JsonbValue *value)
{
	Datum result;
	char *written;

	if (value->type == jbvString && field->type == TEXTOID)
		return PointerGetDatum(
			cstring_to_text_with_len(value->val.string.val, value->val.string.len));
	if (read_plain_value(value, field->type, &result))
		return result;
	written = value->type == jbvString ? pnstrdup(value->val.string.val, value->val.string.len)
									   : DatumGetCString(DirectFunctionCall1(
											 numeric_out, NumericGetDatum(value->val.numeric)));
	return InputFunctionCall(&field->input, written, field->input_parameter, -1);
}

static Datum
read_variable(const Expr *variable, ExprContext *context, bool *isnull)
{
	const ParamExecData *parameter;

	if (IsA(variable, Var))
		return slot_getattr(context->ecxt_scantuple, ((const Var *) variable)->varattno, isnull);
	parameter = &context->ecxt_param_exec_vals[((const Param *) variable)->paramid];
	*isnull = parameter->isnull;
	return parameter->value;
}

/* Returns false if the path leads through anything but objects.  What is missing is a JSON null. */
static bool
find_value(const Field *field, Jsonb *document, JsonbValue *value)
{
	ListCell *cell;

	value->type = jbvBinary;
	value->val.binary.data = &document->root;
	foreach(cell, field->keys)
	{
		const text *key = lfirst(cell);

		if (value->type != jbvBinary || !JsonContainerIsObject(value->val.binary.data))
			return false;
		if (getKeyJsonValueFromContainer(value->val.binary.data, VARDATA_ANY(key),
										 (int) VARSIZE_ANY_EXHDR(key), value) == NULL)
		{
			value->type = jbvNull;
			break;
		}
	}
	return true;
}

static Datum
evaluate_original(Field *field, ExprContext *context, bool *isnull)
{
	if (field->original_state == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(field->context);

		field->original_state = ExecInitExpr(field->original, NULL);
		MemoryContextSwitchTo(caller);
	}
	return ExecEvalExpr(field->original_state, context, isnull);
}

static void
evaluate_field(ExprState *state, ExprEvalStep *step, ExprContext *context)
{
	Field *field = step->d.cparam.paramarg;
	Datum document = read_variable(field->document, context, step->resnull);
	JsonbValue value;

	if (*step->resnull)
		return;
	if (!find_value(field, DatumGetJsonbP(document), &value) || value.type == jbvBinary ||
		value.type == jbvBool)
		*step->resvalue = evaluate_original(field, context, step->resnull);
	else if (value.type == jbvNull)
		*step->resnull = true;
	else
		*step->resvalue = convert(field, &value);
}

void
field_shortcut_compile(Node *node, ExprEvalStep *step)
{
	Field *field = palloc(sizeof(Field));
	Oid input;

	*field =
		(Field){.type = exprType(node), .context = CurrentMemoryContext, .original = (Expr *) node};
	(void) parse_field(field, node);
	getTypeInputInfo(field->type, &input, &field->input_parameter);
	fmgr_info(input, &field->input);
	step->d.cparam.paramfunc = evaluate_field;
	step->d.cparam.paramarg = field;
}
