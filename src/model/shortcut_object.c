/*
 * shortcut_object.c
 *		A shortcut for jsonb_build_object with constant keys.
 *
 * At each call PostgreSQL looks up the type of every argument, prints and parses every number, and
 * sorts the keys.  Here types and order are settled once.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/jsonb.h"

#include "core/json_argument.h"
#include "model/shortcuts.h"

typedef struct Member
{
	JsonbValue key;
	int place; /* among the object's pairs, which jsonb keeps sorted */
	Oid type;
	ExprState *value;
} Member;

typedef struct Object
{
	int count;
	Member members[FLEXIBLE_ARRAY_MEMBER]; /* in the order of evaluation */
} Object;

/* A quoted literal that is passed as "any" stays of type unknown, and is a C string. */
static JsonbValue
text_value(Datum value, Oid type)
{
	text *written;

	if (type == UNKNOWNOID)
		return json_string(DatumGetCString(value), strlen(DatumGetCString(value)));
	written = DatumGetTextPP(value);
	return json_string(VARDATA_ANY(written), VARSIZE_ANY_EXHDR(written));
}

static JsonbValue
key_at(const List *arguments, int index)
{
	const Const *key = list_nth(arguments, index);

	return text_value(key->constvalue, key->consttype);
}

/* In jsonb's order. */
static int
compare_keys(JsonbValue a, JsonbValue b)
{
	if (a.val.string.len != b.val.string.len)
		return a.val.string.len - b.val.string.len;
	return memcmp(a.val.string.val, b.val.string.val, a.val.string.len);
}

bool
object_shortcut_fits(Node *node)
{
	const FuncExpr *call = (FuncExpr *) node;

	if (!IsA(node, FuncExpr) || call->funcid != F_JSONB_BUILD_OBJECT_ANY || call->funcvariadic ||
		list_length(call->args) % 2 != 0)
		return false;
	for (int i = 0; i < list_length(call->args); i += 2)
	{
		const Const *key = list_nth(call->args, i);

		if (!IsA(key, Const) || key->constisnull ||
			(key->consttype != TEXTOID && key->consttype != UNKNOWNOID))
			return false;
		for (int earlier = 0; earlier < i; earlier += 2)
			if (compare_keys(key_at(call->args, earlier), key_at(call->args, i)) == 0)
				return false;
	}
	return true;
}

/* JSON has no NaN and no infinity, so those become strings. */
static JsonbValue
number_value(Numeric number)
{
	if (numeric_is_nan(number) || numeric_is_inf(number))
		return text_value(DirectFunctionCall1(numeric_out, NumericGetDatum(number)), UNKNOWNOID);
	return (JsonbValue){.type = jbvNumeric, .val.numeric = number};
}

static bool
is_known_type(Oid type)
{
	return type == INT4OID || type == INT8OID || type == NUMERICOID || type == BOOLOID ||
		   type == JSONBOID || type == TEXTOID || type == UNKNOWNOID;
}

static JsonbValue
member_value(const Member *member, ExprContext *context)
{
	bool isnull;
	Datum value = ExecEvalExpr(member->value, context, &isnull);

	if (isnull)
		return (JsonbValue){.type = jbvNull};
	switch (member->type)
	{
		case INT4OID:
			return number_value(int64_to_numeric(DatumGetInt32(value)));
		case INT8OID:
			return number_value(int64_to_numeric(DatumGetInt64(value)));
		case NUMERICOID:
			return number_value(DatumGetNumeric(value));
		case BOOLOID:
			return (JsonbValue){.type = jbvBool, .val.boolean = DatumGetBool(value)};
		case JSONBOID:
			return json_root(DatumGetJsonbP(value));
		default:
			return text_value(value, member->type);
	}
}

static void
evaluate_object(ExprState *state, ExprEvalStep *step, ExprContext *context)
{
	const Object *object = step->d.cparam.paramarg;
	JsonbPair *pairs = palloc(object->count * sizeof(JsonbPair));
	JsonbValue built = {.type = jbvObject, .val.object = {.nPairs = object->count, .pairs = pairs}};
	JsonbParseState *unpacking = NULL;
	bool has_containers = false;

	for (const Member *member = object->members; member < object->members + object->count; member++)
	{
		pairs[member->place] = (JsonbPair){member->key, member_value(member, context)};
		has_containers |= pairs[member->place].value.type == jbvBinary;
	}

	/* An object or array within has to be unpacked before it can be written. */
	*step->resvalue = JsonbPGetDatum(
		JsonbValueToJsonb(has_containers ? pushJsonbValue(&unpacking, WJB_VALUE, &built) : &built));
	*step->resnull = false;
}

void
object_shortcut_compile(Node *node, ExprEvalStep *step, ParamListInfo shortcuts)
{
	const List *arguments = ((FuncExpr *) node)->args;
	int count = list_length(arguments) / 2;
	Object *object = palloc(offsetof(Object, members) + count * sizeof(Member));

	object->count = count;
	for (int i = 0; i < count; i++)
	{
		Member *member = &object->members[i];
		Node *value = list_nth(arguments, 2 * i + 1);

		if (!is_known_type(exprType(value)))
			value = (Node *) makeFuncExpr(F_TO_JSONB, JSONBOID, list_make1(value), InvalidOid,
										  InvalidOid, COERCE_EXPLICIT_CALL);
		*member = (Member){.key = key_at(arguments, 2 * i),
						   .type = exprType(value),
						   .value = ExecInitExprWithParams((Expr *) value, shortcuts)};
		for (int other = 0; other < count; other++)
			member->place += compare_keys(key_at(arguments, 2 * other), member->key) < 0;
	}
	step->d.cparam.paramfunc = evaluate_object;
	step->d.cparam.paramarg = object;
}
