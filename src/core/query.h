/*
 * query.h
 *		SQL on the store's own tables, for whatever is not hot.
 */
#ifndef CORE_QUERY_H
#define CORE_QUERY_H

#include "access/htup.h"
#include "access/tupdesc.h"
#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/snapshot.h"
#include "utils/timestamp.h"

typedef struct QueryArgument
{
	Oid type;
	Datum value;
	bool isnull;
} QueryArgument;

#define ARG_BOOL(v) ((QueryArgument) {BOOLOID, BoolGetDatum(v), false})
#define ARG_INT4(v) ((QueryArgument) {INT4OID, Int32GetDatum(v), false})
#define ARG_INT8(v) ((QueryArgument) {INT8OID, Int64GetDatum(v), false})
#define ARG_TIME(v) ((QueryArgument) {TIMESTAMPTZOID, TimestampTzGetDatum(v), false})
#define ARG_POINTER(type, v) ((QueryArgument) {type, PointerGetDatum(v), (v) == NULL})
#define ARG_TEXT(v) ARG_POINTER(TEXTOID, v)
#define ARG_CSTRING(v) query_argument_cstring(v)

/* Copied into the caller's memory context. */
typedef struct QueryResult
{
	uint64 count; /* rows returned, or else rows changed */
	TupleDesc columns;
	HeapTuple *rows;
} QueryResult;

/* The text must be a constant, as its address finds the saved plan. */
extern QueryResult store_query_as_of(Snapshot snapshot, const char *sql, int count,
									 const QueryArgument *arguments);

#define store_query_with(sql, count, ...) store_query_as_of(NULL, sql, count, __VA_ARGS__)
#define store_query_plain(sql) store_query_with(sql, 0, NULL)
#define store_query(sql, ...) \
	store_query_with(sql, lengthof(((QueryArgument[]) {__VA_ARGS__})), \
					 (QueryArgument[]) {__VA_ARGS__})

/* Rows and columns count from 0.  NULL is returned as (Datum) 0. */
extern Datum query_value(QueryResult result, uint64 row, int column);

static inline ArrayType *
query_array(QueryResult result, uint64 row, int column)
{
	Datum value = query_value(result, row, column);

	return value != (Datum) 0 ? DatumGetArrayTypeP(value) : NULL;
}

static inline char *
optional_cstring(Datum value)
{
	return value != (Datum) 0 ? TextDatumGetCString(value) : NULL;
}

static inline QueryArgument
query_argument_cstring(const char *value)
{
	text *converted = value ? cstring_to_text(value) : NULL;

	return ARG_TEXT(converted);
}

#endif
