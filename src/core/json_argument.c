/*
 * json_argument.c
 *		Walking an argument that is given as JSON, with errors that say where it is wrong.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/builtins.h"

#include "core/json_argument.h"

/* Where in the input we are, for error messages. */
typedef struct Place
{
	ErrorContextCallback callback;
	const char *array;
	uint32 index;
} Place;

static void
describe_place(void *arg)
{
	Place *place = arg;

	errcontext("%s[%u]", place->array, place->index);
}

void
json_refuse_value(const char *name, const char *expected, const JsonbValue *value)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("%s must be %s", name, expected),
			value->type == jbvString && value->val.string.len > 0 &&
					strchr("[{", value->val.string.val[0]) != NULL
				? errhint("It is a JSON string, so it may have been encoded twice.")
				: errhint("A batch looks like [{\"type\": \"Opened\", \"data\": {}}], and a query "
						  "like [{\"types\": [\"Opened\"], \"tags\": [\"account:1\"]}]."));
}

void
json_refuse_key(const JsonbValue *key, const char *known)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("unknown key \"%.*s\"", key->val.string.len, key->val.string.val),
			errhint("The keys are %s.", known));
}

void
json_require_key(const void *value, const char *name)
{
	if (value == NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("%s is missing", name),
				errhint("Add the key \"%s\" with a string.", name));
}

JsonbValue
json_root(Jsonb *json)
{
	JsonbValue value;

	if (!JsonbExtractScalar(&json->root, &value))
		JsonbToJsonbValue(json, &value);
	return value;
}

/* NULL if it has none, or is no object. */
JsonbValue *
json_member(const JsonbValue *object, const char *key)
{
	if (object == NULL || object->type != jbvBinary ||
		!JsonContainerIsObject(object->val.binary.data))
		return NULL;
	return getKeyJsonValueFromContainer(object->val.binary.data, key, (int) strlen(key), NULL);
}

JsonbContainer *
json_require_array(const JsonbValue *value, const char *name)
{
	if (value->type != jbvBinary || !JsonContainerIsArray(value->val.binary.data))
		json_refuse_value(name, "a JSON array", value);
	return value->val.binary.data;
}

text *
json_require_text(const JsonbValue *value, const char *name)
{
	if (value->type != jbvString)
		json_refuse_value(name, "a string", value);
	return cstring_to_text_with_len(value->val.string.val, value->val.string.len);
}

void
json_parse_object(const JsonbValue *object, FieldParser parse_field, void *target)
{
	JsonbIterator *iterator;
	JsonbIteratorToken token;
	JsonbValue key;
	JsonbValue value;

	if (object->type != jbvBinary || !JsonContainerIsObject(object->val.binary.data))
		json_refuse_value("each element", "a JSON object", object);
	iterator = JsonbIteratorInit(object->val.binary.data);
	while ((token = JsonbIteratorNext(&iterator, &key, true)) != WJB_DONE)
		if (token == WJB_KEY)
		{
			(void) JsonbIteratorNext(&iterator, &value, true);
			parse_field(target, &key, &value);
		}
}

/* Returns an array of what parse_element makes of each element. */
void *
json_parse_array(const JsonbValue *value, const char *name, Size element_size,
				 void (*parse_element)(void *target, const JsonbValue *element), int *count)
{
	JsonbContainer *array = json_require_array(value, name);
	Place place = {{error_context_stack, describe_place, &place}, name, 0};
	char *elements = palloc_extended(JsonContainerSize(array) * element_size, MCXT_ALLOC_HUGE);

	*count = JsonContainerSize(array);
	error_context_stack = &place.callback;
	for (; place.index < JsonContainerSize(array); place.index++)
	{
		CHECK_FOR_INTERRUPTS();
		parse_element(elements + place.index * element_size,
					  getIthJsonbValueFromContainer(array, place.index));
	}
	error_context_stack = place.callback.previous;
	return elements;
}
