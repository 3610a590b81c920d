/*
 * time_marks.h
 *		Where the log first goes beyond each time.
 */
#ifndef INDEX_TIME_MARKS_H
#define INDEX_TIME_MARKS_H

#include "datatype/timestamp.h"

/* No event up to the position was recorded later than the time. */
typedef struct TimeMark
{
	int64 position;
	TimestampTz latest_time;
} TimeMark;

/* The last mark that is not later than the time, or one at position 0. */
extern TimeMark time_mark_until(TimestampTz time);
extern void time_mark_store(TimeMark mark);

#endif
