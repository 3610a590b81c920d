/*
 * keys.h
 *		The keys that values have in position lists.
 */
#ifndef INDEX_KEYS_H
#define INDEX_KEYS_H

#include "datatype/timestamp.h"
#include "utils/jsonb.h"
#include "utils/uuid.h"

#include "index/list.h"

/* In a list of a field's values: events whose value is not in the log, and objects and arrays. */
#define KEY_OF_UNKNOWN 0
#define KEY_OF_CONTAINER 1

/* Higher schema versions share this one's key. */
#define MAX_LISTED_SCHEMA_VERSION 64

extern int64 key_of_bytes(const PositionList *list, const char *bytes, int length);
extern int64 key_of_text(const PositionList *list, const text *value);
extern int64 key_of_id(const pg_uuid_t *id);
extern int64 key_of_time(TimestampTz time);
extern int64 key_of_schema_version(const PositionList *list, const text *type, int32 version);
extern int64 key_of_correlation(const PositionList *list, const text *stream,
								const text *correlated);

/* A scalar has the same key as its text, and as any JSON that equals it.  Not for JSON null. */
extern int64 key_of_json(const PositionList *list, const JsonbValue *value);
extern int64 key_of_json_text(const PositionList *list, const char *bytes, int length);

#endif
