/*
 * wrap.c
 *		Keeping any JSON value, or none, where the store wants an object.
 *
 * Other stores allow such data.  It becomes {"$value": ...} or {"$null": true}, and an object that
 * happens to look like these is wrapped too, so unwrapping always gives back what was wrapped.  As
 * the data alone says so, this survives the archive, an export and anything else that copies data.
 */
#include "postgres.h"

#include "core/json_argument.h"
#include "core/wrap.h"

#define NULL_KEY "$null"

static JsonbValue *
only_member(Jsonb *json, const char *key)
{
	if (!JB_ROOT_IS_OBJECT(json) || JB_ROOT_COUNT(json) != 1)
		return NULL;
	return getKeyJsonValueFromContainer(&json->root, key, (int) strlen(key), NULL);
}

Jsonb *
json_object_of(const char *key, JsonbValue *value)
{
	JsonbValue name = json_string(key, strlen(key));
	JsonbParseState *state = NULL;

	(void) pushJsonbValue(&state, WJB_BEGIN_OBJECT, NULL);
	(void) pushJsonbValue(&state, WJB_KEY, &name);
	(void) pushJsonbValue(&state, WJB_VALUE, value);
	return JsonbValueToJsonb(pushJsonbValue(&state, WJB_END_OBJECT, NULL));
}

Jsonb *
json_unwrap(Jsonb *object)
{
	JsonbValue *member;

	if (object == NULL)
		return NULL;
	member = only_member(object, WRAPPED_VALUE_KEY);
	if (member != NULL)
		return JsonbValueToJsonb(member);
	member = only_member(object, NULL_KEY);
	return member != NULL && member->type == jbvBool && member->val.boolean ? NULL : object;
}

Jsonb *
json_wrap(Jsonb *value)
{
	JsonbValue member;

	if (value == NULL)
		return json_object_of(NULL_KEY, &(JsonbValue){.type = jbvBool, .val.boolean = true});
	if (JB_ROOT_IS_OBJECT(value) && json_unwrap(value) == value)
		return value;
	member = json_root(value);
	return json_object_of(WRAPPED_VALUE_KEY, &member);
}

PG_FUNCTION_INFO_V1(es_wrap);
Datum
es_wrap(PG_FUNCTION_ARGS)
{
	PG_RETURN_JSONB_P(json_wrap(PG_ARGISNULL(0) ? NULL : PG_GETARG_JSONB_P(0)));
}

PG_FUNCTION_INFO_V1(es_unwrap);
Datum
es_unwrap(PG_FUNCTION_ARGS)
{
	Jsonb *value = json_unwrap(PG_GETARG_JSONB_P(0));

	if (value == NULL)
		PG_RETURN_NULL();
	PG_RETURN_JSONB_P(value);
}
