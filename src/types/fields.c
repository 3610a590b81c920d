/*
 * fields.c
 *		Taking the values at dotted paths out of a JSON document, and putting them back.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/builtins.h"

#include "core/arguments.h"
#include "types/fields.h"

/* The way from the root to a value, last step first. */
typedef struct Step
{
	const struct Step *before;
	const JsonbValue *key; /* or NULL in an array */
	int index;
} Step;

List *
path_keys(const text *path, const char *argument)
{
	char *written = text_to_cstring(checked_name(path, argument));
	const char *next = written;
	List *keys = NIL;

	do
	{
		int length = (int) strcspn(next, ".");

		/* Taken as keys, these would match nothing and leave the data in the clear. */
		if (length == 0 || (length == 1 && strchr("$*", *next)) || memchr(next, '[', length))
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("%s \"%s\" is not a dotted path", argument, written),
					errhint("Write keys with dots between them, as in customer.email. Arrays need "
							"no mention."));
		keys = lappend(keys, cstring_to_text_with_len(next, length));
		next += length;
	} while (*next++ == '.');
	return keys;
}

JsonbValue *
json_tree(Jsonb *document)
{
	JsonbIterator *iterator = JsonbIteratorInit(&document->root);
	JsonbParseState *state = NULL;
	JsonbValue *tree = NULL;
	JsonbIteratorToken token;
	JsonbValue value;

	while ((token = JsonbIteratorNext(&iterator, &value, false)) != WJB_DONE)
		tree = pushJsonbValue(&state, token, token < WJB_BEGIN_ARRAY ? &value : NULL);
	return tree;
}

static JsonbPair *
find_pair(JsonbValue *object, const char *key, int length)
{
	for (int i = 0; object->type == jbvObject && i < object->val.object.nPairs; i++)
	{
		JsonbPair *pair = &object->val.object.pairs[i];

		if (pair->key.val.string.len == length &&
			memcmp(pair->key.val.string.val, key, length) == 0)
			return pair;
	}
	return NULL;
}

static JsonbPair *
pair_at(JsonbValue *object, const List *keys, int depth)
{
	const text *key = list_nth(keys, depth);

	return find_pair(object, VARDATA_ANY(key), (int) VARSIZE_ANY_EXHDR(key));
}

const JsonbValue *
tree_find(JsonbValue *tree, const List *keys)
{
	for (int depth = 0; depth < list_length(keys); depth++)
	{
		JsonbPair *pair = pair_at(tree, keys, depth);

		if (pair == NULL)
			return NULL;
		tree = &pair->value;
	}
	return tree;
}

static void
push_steps(JsonbParseState **taken, const Step *step)
{
	JsonbValue value = {.type = jbvNumeric};

	check_stack_depth();
	if (step->before != NULL)
		push_steps(taken, step->before);
	if (step->key != NULL)
		value = *step->key;
	else
		value.val.numeric = int64_to_numeric(step->index);
	(void) pushJsonbValue(taken, WJB_ELEM, &value);
}

static void
take_value(JsonbValue *value, const Step *way, JsonbParseState **taken)
{
	if (value->type == jbvNull)
		return;
	if (*taken == NULL)
		(void) pushJsonbValue(taken, WJB_BEGIN_ARRAY, NULL);
	(void) pushJsonbValue(taken, WJB_BEGIN_ARRAY, NULL);
	push_steps(taken, way);
	(void) pushJsonbValue(taken, WJB_ELEM, value);
	(void) pushJsonbValue(taken, WJB_END_ARRAY, NULL);
	value->type = jbvNull;
}

static void
take_below(JsonbValue *value, const List *keys, int depth, const Step *way, JsonbParseState **taken)
{
	JsonbPair *pair = pair_at(value, keys, depth);

	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	for (int i = 0; value->type == jbvArray && i < value->val.array.nElems; i++)
		take_below(&value->val.array.elems[i], keys, depth, &(Step){way, NULL, i}, taken);

	if (pair != NULL && depth + 1 == list_length(keys))
		take_value(&pair->value, &(Step){way, &pair->key}, taken);
	else if (pair != NULL)
		take_below(&pair->value, keys, depth + 1, &(Step){way, &pair->key}, taken);
}

void
tree_take(JsonbValue *tree, const List *keys, JsonbParseState **taken)
{
	take_below(tree, keys, 0, NULL, taken);
}

Jsonb *
taken_finish(JsonbParseState **taken)
{
	return JsonbValueToJsonb(pushJsonbValue(taken, WJB_END_ARRAY, NULL));
}

static JsonbValue *
follow_step(JsonbValue *value, const JsonbValue *step)
{
	if (step->type == jbvString)
	{
		JsonbPair *pair = find_pair(value, step->val.string.val, step->val.string.len);

		return pair != NULL ? &pair->value : NULL;
	}
	if (step->type == jbvNumeric && value->type == jbvArray)
	{
		int index =
			DatumGetInt32(DirectFunctionCall1(numeric_int4, NumericGetDatum(step->val.numeric)));

		return index >= 0 && index < value->val.array.nElems ? &value->val.array.elems[index]
															 : NULL;
	}
	return NULL;
}

static bool
put_back_one(JsonbValue *place, const JsonbValue *entry)
{
	int step_count = entry->type == jbvArray ? entry->val.array.nElems - 1 : 0;

	for (int i = 0; i < step_count && place != NULL; i++)
		place = follow_step(place, &entry->val.array.elems[i]);
	if (place == NULL || place->type != jbvNull)
		return false;
	*place = entry->val.array.elems[step_count];
	return true;
}

void
tree_put_back(JsonbValue *tree, Jsonb *taken)
{
	JsonbValue *entries = json_tree(taken);
	bool fits = entries->type == jbvArray;

	for (int i = 0; fits && i < entries->val.array.nElems; i++)
	{
		CHECK_FOR_INTERRUPTS();
		fits = put_back_one(tree, &entries->val.array.elems[i]);
	}
	if (!fits)
		ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
				errmsg("protected values do not fit their event"),
				errhint("Run event_store.verify(), and restore what was changed from a backup."));
}
