/*
 * arguments.h
 *		Checking the arguments of SQL-callable functions.
 */
#ifndef CORE_ARGUMENTS_H
#define CORE_ARGUMENTS_H

#include "datatype/timestamp.h"
#include "fmgr.h"
#include "nodes/pg_list.h"
#include "utils/array.h"

extern Datum required_argument(FunctionCallInfo fcinfo, int number, const char *name);
extern int64 non_negative(int64 value, const char *name);
extern int64 optional_count(FunctionCallInfo fcinfo, int number, const char *name, int64 if_null);
extern text *checked_name(const text *name, const char *what);
extern double interval_argument(FunctionCallInfo fcinfo, int number, const char *name);
extern TimestampTz deadline_argument(FunctionCallInfo fcinfo, int number, const char *name);
extern Datum *text_array_elements(ArrayType *array, const char *name, int *count);
extern ArrayType *text_array(const List *values);

#define REQUIRED_TEXT(number, name) DatumGetTextPP(required_argument(fcinfo, number, name))
#define REQUIRED_NAME(number, name) checked_name(REQUIRED_TEXT(number, name), name)
#define REQUIRED_BOOL(number, name) DatumGetBool(required_argument(fcinfo, number, name))
#define REQUIRED_INT32(number, name) DatumGetInt32(required_argument(fcinfo, number, name))
#define REQUIRED_COUNT(number, name) \
	non_negative(DatumGetInt64(required_argument(fcinfo, number, name)), name)
#define OPTIONAL_TEXT(number) (PG_ARGISNULL(number) ? NULL : PG_GETARG_TEXT_PP(number))
#define OPTIONAL_VARLENA(number) (PG_ARGISNULL(number) ? NULL : PG_GETARG_RAW_VARLENA_P(number))
#define OPTIONAL_ARRAY(number) (PG_ARGISNULL(number) ? NULL : PG_GETARG_ARRAYTYPE_P(number))

#endif
