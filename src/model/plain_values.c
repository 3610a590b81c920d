/*
 * plain_values.c
 *		Reading integers, dates and times from JSON, where they are written in the plainest way.
 *
 * The input functions take many forms, and so are slow.  The forms here are those that JSON libraries
 * write, whose meaning depends on no setting.  Nothing here raises an error.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/date.h"
#include "utils/datetime.h"

#include "model/plain_values.h"

/*
 * A numeric as it is stored on disk, which pg_upgrade keeps from changing: a header, and digits of
 * which the first has the header's weight.  Trailing zeroes are left off.  The header's other bits
 * are set by a scale, a weight outside 0 to 3, or another format.
 */
#define HEADER_SHORT 0x8000
#define HEADER_NEGATIVE 0x2000
#define HEADER_LOW_WEIGHT 0x0003
#define DIGIT_BASE 10000

/* What is left of a string. */
typedef struct Input
{
	const char *next;
	const char *end;
} Input;

/* Up to 16 digits, and no decimal point: the input function of an integer refuses 1.0. */
static bool
read_integer(Numeric number, int64 *integer)
{
	const uint16 *words = (const uint16 *) VARDATA(number);
	int stored_count = (int) (VARSIZE(number) - VARHDRSZ) / (int) sizeof(uint16) - 1;

	if ((words[0] & ~(HEADER_NEGATIVE | HEADER_LOW_WEIGHT)) != HEADER_SHORT)
		return false;
	*integer = 0;
	for (int i = 0; i <= (words[0] & HEADER_LOW_WEIGHT); i++)
		*integer = *integer * DIGIT_BASE + (i < stored_count ? words[1 + i] : 0);
	if (words[0] & HEADER_NEGATIVE)
		*integer = -*integer;
	return true;
}

static bool
take(Input *input, char character)
{
	if (input->next == input->end || *input->next != character)
		return false;
	input->next++;
	return true;
}

/* Takes exactly so many digits, if they make a number in that range. */
static bool
take_number(Input *input, int digit_count, int least, int most, int *number)
{
	*number = 0;
	if (input->end - input->next < digit_count)
		return false;
	for (int i = 0; i < digit_count; i++)
	{
		if (input->next[i] < '0' || input->next[i] > '9')
			return false;
		*number = 10 * *number + (input->next[i] - '0');
	}
	input->next += digit_count;
	return *number >= least && *number <= most;
}

/* 2026-02-28 */
static bool
take_date(Input *input, DateADT *date)
{
	int year;
	int month;
	int day;

	if (!take_number(input, 4, 1, 9999, &year) || !take(input, '-') ||
		!take_number(input, 2, 1, MONTHS_PER_YEAR, &month) || !take(input, '-') ||
		!take_number(input, 2, 1, day_tab[isleap(year)][month - 1], &day))
		return false;
	*date = date2j(year, month, day) - POSTGRES_EPOCH_JDATE;
	return true;
}

/* 23:59 */
static bool
take_minutes(Input *input, int most_hours, int *minutes)
{
	int hours;

	if (!take_number(input, 2, 0, most_hours, &hours) || !take(input, ':') ||
		!take_number(input, 2, 0, MINS_PER_HOUR - 1, minutes))
		return false;
	*minutes += hours * MINS_PER_HOUR;
	return true;
}

/* 23:59:59, with up to six decimals */
static bool
take_time(Input *input, int64 *microseconds)
{
	int minutes;
	int seconds;
	int digit;

	if (!take_minutes(input, HOURS_PER_DAY - 1, &minutes) || !take(input, ':') ||
		!take_number(input, 2, 0, SECS_PER_MINUTE - 1, &seconds))
		return false;
	*microseconds = minutes * USECS_PER_MINUTE + seconds * USECS_PER_SEC;
	if (!take(input, '.'))
		return true;
	for (int64 unit = USECS_PER_SEC / 10; unit > 0 && take_number(input, 1, 0, 9, &digit);
		 unit /= 10)
		*microseconds += digit * unit;
	return input->next[-1] != '.';
}

/* Z, +01:00 or -01:00 */
static bool
take_offset(Input *input, int *minutes)
{
	bool is_west;

	*minutes = 0;
	if (take(input, 'Z'))
		return true;
	is_west = take(input, '-');
	if ((!is_west && !take(input, '+')) || !take_minutes(input, MAX_TZDISP_HOUR, minutes))
		return false;
	if (is_west)
		*minutes = -*minutes;
	return true;
}

static bool
read_string(Input input, Oid type, Datum *result)
{
	DateADT date;
	int64 time;
	int offset;

	if (type == DATEOID && take_date(&input, &date))
		*result = DateADTGetDatum(date);
	else if (type == TIMESTAMPTZOID && take_date(&input, &date) && take(&input, 'T') &&
			 take_time(&input, &time) && take_offset(&input, &offset))
		*result = TimestampTzGetDatum(date * USECS_PER_DAY + time - offset * USECS_PER_MINUTE);
	else
		return false;
	return input.next == input.end;
}

static bool
read_number(Numeric number, Oid type, Datum *result)
{
	int64 integer;

	if (type == NUMERICOID)
		*result = NumericGetDatum(number);
	else if (type == INT8OID && read_integer(number, &integer))
		*result = Int64GetDatum(integer);
	else if (type == INT4OID && read_integer(number, &integer) && integer == (int32) integer)
		*result = Int32GetDatum((int32) integer);
	else
		return false;
	return true;
}

bool
read_plain_value(const JsonbValue *value, Oid type, Datum *result)
{
	if (value->type == jbvNumeric)
		return read_number(value->val.numeric, type, result);
	return value->type == jbvString &&
		   read_string(
			   (Input){value->val.string.val, value->val.string.val + value->val.string.len}, type,
			   result);
}
