/*
 * wrap.h
 *		Keeping any JSON value, or none, where the store wants an object.
 */
#ifndef CORE_WRAP_H
#define CORE_WRAP_H

#include "utils/jsonb.h"

#define WRAPPED_VALUE_KEY "$value"

extern Jsonb *json_object_of(const char *key, JsonbValue *value);

/* A NULL pointer is SQL's NULL.  Either may return its argument. */
extern Jsonb *json_wrap(Jsonb *value);
extern Jsonb *json_unwrap(Jsonb *object);

#endif
