/*
 * plain_values.h
 *		Reading integers, dates and times from JSON, where they are written in the plainest way.
 */
#ifndef MODEL_PLAIN_VALUES_H
#define MODEL_PLAIN_VALUES_H

#include "utils/jsonb.h"

/*
 * Sets the result to what the type's input function makes of the value's text, and returns true.
 * Returns false if that function has to be asked.
 */
extern bool read_plain_value(const JsonbValue *value, Oid type, Datum *result);

#endif
