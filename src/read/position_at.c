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
	EventFilter filter = ALL_EVENTS;
	EventCursor *cursor;
	const Event *event;
	int64 position;
	Feed feed;

	filter_set_scope(&filter, caller_scope(LEVEL_READ));
	feed = feed_open(filter.categories, 0, FEED_FOR_CALLER);
	filter.after = time_mark_until(time).position;
	filter.through = feed.bound;
	filter.as_stored = true;
	cursor = cursor_open(&filter, feed.snapshot);
	do
		event = cursor_next(cursor);
	while (event != NULL && event->recorded_at <= time);
	position = last_position_in_scope(
		filter.scope, event != NULL ? event->position - 1 : feed.bound, feed.snapshot);
	cursor_close(cursor);
	feed_close(&feed);
	feed_make_durable_through(position);
	PG_RETURN_INT64(position);
}
