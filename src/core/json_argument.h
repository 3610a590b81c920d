/*
 * json_argument.h
 *		Walking an argument that is given as JSON, with errors that say where it is wrong.
 */
#ifndef CORE_JSON_ARGUMENT_H
#define CORE_JSON_ARGUMENT_H

#include "utils/jsonb.h"

typedef void (*FieldParser)(void *target, const JsonbValue *key, JsonbValue *value);

extern JsonbValue json_root(Jsonb *json);
extern JsonbValue *json_member(const JsonbValue *object, const char *key);
extern JsonbContainer *json_require_array(const JsonbValue *value, const char *name);
extern text *json_require_text(const JsonbValue *value, const char *name);
extern void json_parse_object(const JsonbValue *object, FieldParser parse_field, void *target);
extern void *json_parse_array(const JsonbValue *value, const char *name, Size element_size,
							  void (*parse_element)(void *target, const JsonbValue *element),
							  int *count);

extern void json_refuse_value(const char *name, const char *expected, const JsonbValue *value);
extern void json_refuse_key(const JsonbValue *key, const char *known);
extern void json_require_key(const void *value, const char *name);

/* It points at the characters, which must last. */
static inline JsonbValue
json_string(const char *characters, size_t length)
{
	return (JsonbValue) {
		.type = jbvString,
		.val.string = {.len = (int) length, .val = unconstify(char *, characters)}};
}

static inline bool
key_is(const JsonbValue *key, const char *name)
{
	return (size_t) key->val.string.len == strlen(name) &&
		   memcmp(key->val.string.val, name, strlen(name)) == 0;
}

#endif
