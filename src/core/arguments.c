/*
 * arguments.c
 *		Checking the arguments of SQL-callable functions.
 *
 * Hardly any function is STRICT: a NULL would then make an append or a read do nothing, silently.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/timestamp.h"

#include "core/arguments.h"
#include "core/text.h"

Datum
required_argument(FunctionCallInfo fcinfo, int number, const char *name)
{
	if (PG_ARGISNULL(number))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED), errmsg("%s must not be null", name),
				errhint("Give a value, or leave the argument out if it has a default."));
	return PG_GETARG_DATUM(number);
}

int64
non_negative(int64 value, const char *name)
{
	if (value < 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%s must not be negative, but is %lld", name, (long long) value),
				errhint("Versions and positions start at 1, and 0 comes before them. Where a bound "
						"or check is optional, NULL means none."));
	return value;
}

int64
optional_count(FunctionCallInfo fcinfo, int number, const char *name, int64 if_null)
{
	return PG_ARGISNULL(number) ? if_null : non_negative(PG_GETARG_INT64(number), name);
}

text *
checked_name(const text *name, const char *what)
{
	Size length = VARSIZE_ANY_EXHDR(name);

	if (length == 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%s must not be empty", what),
				errhint("Use 1 to %d bytes.", MAX_NAME_BYTES));
	if (length > MAX_NAME_BYTES)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("%s is too long: %zu bytes", what, length),
				errhint("Use 1 to %d bytes.", MAX_NAME_BYTES));
	return unconstify(text *, name);
}

/* In microseconds, of which an interval can hold more than an integer. */
double
interval_argument(FunctionCallInfo fcinfo, int number, const char *name)
{
	Interval *interval = DatumGetIntervalP(required_argument(fcinfo, number, name));
	double days = (double) interval->month * DAYS_PER_MONTH + interval->day;

	return days * USECS_PER_DAY + (double) interval->time;
}

/* The time at which an interval that starts now is over. */
TimestampTz
deadline_argument(FunctionCallInfo fcinfo, int number, const char *name)
{
	double microseconds = interval_argument(fcinfo, number, name);

	if (microseconds < 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%s must not be negative", name), errhint("Use '0' not to wait at all."));

	/* A thousand years is as good as more, and cannot overflow. */
	return GetCurrentTimestamp() + (int64) Min(microseconds, 1000 * DAYS_PER_YEAR * USECS_PER_DAY);
}

Datum *
text_array_elements(ArrayType *array, const char *name, int *count)
{
	Datum *elements;

	if (ARR_NDIM(array) > 1)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%s must have one dimension", name), errhint("Write it as '{a,b}'."));
	if (array_contains_nulls(array))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("%s must not contain nulls", name),
				errhint("Take them out with array_remove(..., NULL)."));
	deconstruct_array(array, TEXTOID, -1, false, TYPALIGN_INT, &elements, NULL, count);
	return elements;
}

/* Takes a list of text. */
ArrayType *
text_array(const List *values)
{
	Datum *elements = palloc(list_length(values) * sizeof(Datum));

	for (int i = 0; i < list_length(values); i++)
		elements[i] = PointerGetDatum(list_nth(values, i));
	return construct_array(elements, list_length(values), TEXTOID, -1, false, TYPALIGN_INT);
}
