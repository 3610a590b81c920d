/*
 * keys.c
 *		The keys that values have in position lists.
 *
 * Dumps carry the lists, so a key must be the same on every machine, in every release, and after a
 * restore into another encoding.  The server's hash functions promise none of that.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "utils/builtins.h"

#include "core/compat.h"
#include "index/keys.h"
#include "log/encoding.h"
#include "log/names.h"

/* Among a billion values, one look-up in a thousand fetches an event for nothing. */
#define HASH_BITS 40

/* Times count in units of about a millisecond. */
#define TIME_SHIFT 10

/* The finalizer of SplitMix64. */
static inline uint64
mix(uint64 bits)
{
	bits = (bits ^ (bits >> 30)) * UINT64CONST(0xBF58476D1CE4E5B9);
	bits = (bits ^ (bits >> 27)) * UINT64CONST(0x94D049BB133111EB);
	return bits ^ (bits >> 31);
}

static int64
hash_of(const char *bytes, int length)
{
	uint64 hash = mix((uint64) length + 1);

	for (int start = 0; start < length; start += 8)
	{
		uint64 word = 0;

		for (int i = Min(start + 8, length) - 1; i >= start; i--)
			word = word << 8 | (uint8) bytes[i];
		hash = mix(hash ^ word);
	}
	return (int64) (hash >> (64 - HASH_BITS));
}

static int64
key_of_pair(int64 first, int64 second)
{
	return (int64) (mix(mix((uint64) first) + (uint64) second) >> (64 - HASH_BITS));
}

/* Text is hashed in the encoding that the list began in, or as UTF-8 if it does not exist there. */
int64
key_of_bytes(const PositionList *list, const char *bytes, int length)
{
	text *value;
	text *recoded;

	if (likely(list->encoding == GetDatabaseEncoding()))
		return hash_of(bytes, length);
	value = cstring_to_text_with_len(bytes, length);
	recoded = text_recoded(value, GetDatabaseEncoding(), list->encoding);
	if (recoded == NULL)
		recoded = text_recoded(value, GetDatabaseEncoding(), PG_UTF8);
	if (recoded == NULL)
		recoded = value;
	return hash_of(VARDATA_ANY(recoded), (int) VARSIZE_ANY_EXHDR(recoded));
}

int64
key_of_text(const PositionList *list, const text *value)
{
	return key_of_bytes(list, VARDATA_ANY(value), (int) VARSIZE_ANY_EXHDR(value));
}

int64
key_of_id(const pg_uuid_t *id)
{
	return hash_of((const char *) id->data, UUID_LEN);
}

/* These keys keep the order of their values. */
int64
key_of_time(TimestampTz time)
{
	return (int64) (((uint64) time - (uint64) PG_INT64_MIN) >> TIME_SHIFT);
}

int64
key_of_schema_version(const PositionList *list, const text *type, int32 version)
{
	return key_of_pair(key_of_text(list, type), Max(1, Min(version, MAX_LISTED_SCHEMA_VERSION)));
}

/* Only the categories of the two names count. */
int64
key_of_correlation(const PositionList *list, const text *stream, const text *correlated)
{
	return key_of_pair(key_of_text(list, category_of(stream)),
					   key_of_text(list, category_of(correlated)));
}

/* 1.50 and 1.5 are equal as JSON, so whatever looks like such a number loses its last zeroes. */
int64
key_of_json_text(const PositionList *list, const char *bytes, int length)
{
	int point = length > 0 && bytes[0] == '-' ? 1 : 0;

	while (point < length && bytes[point] >= '0' && bytes[point] <= '9')
		point++;
	if (point < length && bytes[point] == '.')
	{
		while (bytes[length - 1] == '0')
			length--;
		if (length - 1 == point)
			length--;
	}
	return key_of_bytes(list, bytes, length);
}

int64
key_of_json(const PositionList *list, const JsonbValue *value)
{
	const char *printed;

	Assert(value->type != jbvNull);
	if (value->type == jbvString)
		return key_of_json_text(list, value->val.string.val, value->val.string.len);
	if (value->type == jbvBool)
		printed = value->val.boolean ? "true" : "false";
	else if (value->type == jbvNumeric)
		printed =
			DatumGetCString(DirectFunctionCall1(numeric_out, NumericGetDatum(value->val.numeric)));
	else
		return KEY_OF_CONTAINER;
	return key_of_json_text(list, printed, (int) strlen(printed));
}
