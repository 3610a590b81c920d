/*
 * fields.c
 *		Taking the values at dotted paths out of a JSON document, and putting them back.
 *
 * What is taken is a list of entries.  Each has the keys and array indexes that lead from the root
 * to a value, and then the value.  An entry may start with a negative number, -n, which stands for
 * the first n steps of the entry before it.  Without that, many values that lie deep in a document
 * would cost their number times their depth.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/builtins.h"

#include "core/arguments.h"
#include "core/fields.h"

/* Shorter ways are written out in full, which keeps ordinary entries readable by themselves. */
#define MIN_SHARED_STEPS 8

/* The way from the root to a value, last step first. */
typedef struct Step
{
	struct Step *before;
	const JsonbValue *key; /* or NULL in an array */
	int index;
	int written_depth; /* once an entry leads through it: its number, counted from 1 */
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

/* jsonb keeps an object's keys in this order. */
static int
compare_pairs(const void *a, const void *b)
{
	const JsonbValue *left = &((const JsonbPair *) a)->key;
	const JsonbValue *right = &((const JsonbPair *) b)->key;

	if (left->val.string.len != right->val.string.len)
		return left->val.string.len - right->val.string.len;
	return memcmp(left->val.string.val, right->val.string.val, left->val.string.len);
}

static JsonbPair *
find_pair(JsonbValue *object, const char *key, int length)
{
	JsonbPair sought = {.key.val.string = {length, unconstify(char *, key)}};

	if (object->type != jbvObject)
		return NULL;
	return bsearch(&sought, object->val.object.pairs, object->val.object.nPairs, sizeof(JsonbPair),
				   compare_pairs);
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
push_number(JsonbParseState **taken, int number)
{
	JsonbValue value = {.type = jbvNumeric, .val.numeric = int64_to_numeric(number)};

	(void) pushJsonbValue(taken, WJB_ELEM, &value);
}

/* The search is depth first, so a step that any entry has led through is in the latest one too. */
static void
push_steps(JsonbParseState **taken, Step *step)
{
	check_stack_depth();
	if (step->written_depth >= MIN_SHARED_STEPS)
	{
		push_number(taken, -step->written_depth);
		return;
	}
	if (step->before != NULL)
		push_steps(taken, step->before);
	step->written_depth = step->before != NULL ? step->before->written_depth + 1 : 1;
	if (step->key != NULL)
		(void) pushJsonbValue(taken, WJB_ELEM, unconstify(JsonbValue *, step->key));
	else
		push_number(taken, step->index);
}

static void
take_value(JsonbValue *value, Step *way, JsonbParseState **taken)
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
take_below(JsonbValue *value, const List *keys, int depth, Step *way, JsonbParseState **taken)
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

/* Takes whatever stands in a place where the pattern has a null. */
static void
take_like(JsonbValue *value, JsonbValue *pattern, Step *way, JsonbParseState **taken)
{
	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	if (pattern->type == jbvNull && way != NULL)
		take_value(value, way, taken);
	else if (value->type == jbvArray && pattern->type == jbvArray)
		for (int i = 0; i < Min(value->val.array.nElems, pattern->val.array.nElems); i++)
			take_like(&value->val.array.elems[i], &pattern->val.array.elems[i],
					  &(Step){way, NULL, i}, taken);
	else if (value->type == jbvObject)
		for (int i = 0; i < value->val.object.nPairs; i++)
		{
			JsonbPair *pair = &value->val.object.pairs[i];
			JsonbPair *same =
				find_pair(pattern, pair->key.val.string.val, pair->key.val.string.len);

			if (same != NULL)
				take_like(&pair->value, &same->value, &(Step){way, &pair->key}, taken);
		}
}

void
tree_take_where_null(JsonbValue *tree, JsonbValue *pattern, JsonbParseState **taken)
{
	take_like(tree, pattern, NULL, taken);
}

static bool
has_below(JsonbValue *value, const List *keys, int depth, bool null_counts)
{
	JsonbPair *pair = pair_at(value, keys, depth);

	check_stack_depth();
	for (int i = 0; value->type == jbvArray && i < value->val.array.nElems; i++)
		if (has_below(&value->val.array.elems[i], keys, depth, null_counts))
			return true;
	if (pair != NULL && depth + 1 == list_length(keys))
		return null_counts || pair->value.type != jbvNull;
	return pair != NULL && has_below(&pair->value, keys, depth + 1, null_counts);
}

bool
tree_has(JsonbValue *tree, const List *keys)
{
	return has_below(tree, keys, 0, true);
}

bool
tree_has_value(JsonbValue *tree, const List *keys)
{
	return has_below(tree, keys, 0, false);
}

Jsonb *
taken_finish(JsonbParseState **taken)
{
	return JsonbValueToJsonb(pushJsonbValue(taken, WJB_END_ARRAY, NULL));
}

static int
number_in(const JsonbValue *step)
{
	return DatumGetInt32(DirectFunctionCall1(numeric_int4, NumericGetDatum(step->val.numeric)));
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
		int index = number_in(step);

		return index >= 0 && index < value->val.array.nElems ? &value->val.array.elems[index]
															 : NULL;
	}
	return NULL;
}

/*
 * The places are the root, and then the values that each step of the entry before has led to.
 * Returns those of this entry, or NIL if it does not lead to a null.
 */
static List *
put_back_one(List *places, const JsonbValue *entry)
{
	const JsonbValue *step;
	const JsonbValue *value;
	JsonbValue *place;
	int64 shared = 0;

	if (entry->type != jbvArray || entry->val.array.nElems < 2)
		return NIL;
	step = entry->val.array.elems;
	value = &step[entry->val.array.nElems - 1];
	if (step->type == jbvNumeric && number_in(step) < 0)
		shared = -(int64) number_in(step++);
	if (shared >= list_length(places))
		return NIL;

	places = list_truncate(places, (int) shared + 1);
	for (place = llast(places); step < value && place != NULL; step++)
	{
		place = follow_step(place, step);
		places = lappend(places, place);
	}
	if (place == NULL || place->type != jbvNull)
		return NIL;
	*place = *value;
	return places;
}

void
tree_put_back(JsonbValue *tree, Jsonb *taken)
{
	JsonbValue *entries = json_tree(taken);
	List *places = entries->type == jbvArray ? list_make1(tree) : NIL;

	for (int i = 0; places != NIL && i < entries->val.array.nElems; i++)
	{
		CHECK_FOR_INTERRUPTS();
		places = put_back_one(places, &entries->val.array.elems[i]);
	}
	if (places == NIL)
		ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
				errmsg("protected values do not fit their event"),
				errhint("Run event_store.verify(), and restore what was changed from a backup."));
}

text *
path_text(const char *first, const List *keys)
{
	StringInfoData path;
	ListCell *cell;

	initStringInfo(&path);
	appendStringInfoString(&path, first);
	foreach(cell, keys)
		appendStringInfo(&path, ".%s", text_to_cstring(lfirst(cell)));
	return cstring_to_text_with_len(path.data, path.len);
}
