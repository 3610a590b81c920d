/*
 * position_at.c
 *		Finding a position by time.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "core/arguments.h"
#include "index/time_marks.h"
#include "read/cursor.h"

PG_FUNCTION_INFO_V1(es_position_at);
Datum
es_position_at(PG_FUNCTION_ARGS)
{
	TimestampTz time = DatumGetTimestampTz(required_argument(fcinfo, 0, "at_time"));
	Feed feed = feed_open(NULL, 0, FEED_FOR_CALLER);
	TimeMark mark = time_mark_until(time);
	EventCursor *cursor = cursor_open_stored_range(mark.position, feed.bound, feed.snapshot);
	const Event *event;
	int64 position;

	do
		event = cursor_next(cursor);
	while (event != NULL && event->recorded_at <= time);
	position = last_position(NULL, event != NULL ? event->position - 1 : feed.bound, feed.snapshot);
	cursor_close(cursor);
	feed_close(&feed);
	feed_make_durable_through(position);
	PG_RETURN_INT64(position);
}
