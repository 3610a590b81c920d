/*
 * time_marks.c
 *		Where the log first goes beyond each time.
 *
 * Times do not rise with positions: clocks step, and imports bring their own.  But the latest time
 * so far does, so a worker notes it every few thousand events.  A search starts from the last note
 * that is not too late, and appends maintain no index on time.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "core/query.h"
#include "index/time_marks.h"

TimeMark
time_mark_until(TimestampTz time)
{
	QueryResult found = store_query("SELECT position, latest_time FROM event_store.time_marks"
									" WHERE latest_time <= $1"
									" ORDER BY latest_time DESC, position DESC LIMIT 1",
									ARG_TIME(time));

	if (found.count == 0)
		return (TimeMark){0, DT_NOBEGIN};
	return (TimeMark){DatumGetInt64(query_value(found, 0, 0)),
					  DatumGetTimestampTz(query_value(found, 0, 1))};
}

void
time_mark_store(TimeMark mark)
{
	store_query("INSERT INTO event_store.time_marks VALUES ($1, $2)", ARG_TIME(mark.latest_time),
				ARG_INT8(mark.position));
}
