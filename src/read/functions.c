/*
 * functions.c
 *		The SQL functions that read streams and the feed.
 */
#include "postgres.h"

#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "core/arguments.h"
#include "core/result.h"
#include "read/functions.h"
#include "read/serializable.h"

void
return_event(FunctionCallInfo fcinfo, const Event *event)
{
	Datum values[EVENT_FIELD_COUNT];
	bool nulls[EVENT_FIELD_COUNT];

	event_to_fields(event, values, nulls);
	result_send(fcinfo, values, nulls);
}

/* Adds events to the function's result, and returns how many. */
int64
return_events(FunctionCallInfo fcinfo, EventCursor *cursor, int64 max_count)
{
	const Event *event;
	int64 count = 0;

	for (; count < max_count && (event = cursor_next(cursor)) != NULL; count++)
		return_event(fcinfo, event);
	return count;
}

PG_FUNCTION_INFO_V1(es_stream_version);
Datum
es_stream_version(PG_FUNCTION_ARGS)
{
	text *stream = STREAM_TO_READ(0, "stream");
	int64 version;
	Log log;

	log_open(&log, AccessShareLock);
	version = stream_version(&log, stream, GetActiveSnapshot());
	log_close(&log);
	PG_RETURN_INT64(version);
}

PG_FUNCTION_INFO_V1(es_read_stream);
Datum
es_read_stream(PG_FUNCTION_ARGS)
{
	EventFilter filter = ALL_EVENTS;
	EventCursor *cursor;
	int64 max_count;

	filter.stream = STREAM_TO_READ(0, "stream");
	filter.from_version = optional_count(fcinfo, 1, "from_version", filter.from_version);
	filter.to_version = optional_count(fcinfo, 2, "to_version", filter.to_version);
	max_count = optional_count(fcinfo, 3, "max_count", PG_INT64_MAX);
	filter.backward = REQUIRED_BOOL(4, "backward");
	filter.types = type_set(OPTIONAL_ARRAY(5));
	if (!PG_ARGISNULL(6))
		filter.as_of = PG_GETARG_TIMESTAMPTZ(6);
	filter.raw = REQUIRED_BOOL(7, "raw");

	InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
	cursor = cursor_open(&filter, GetActiveSnapshot());
	(void) return_events(fcinfo, cursor, max_count);
	cursor_close(cursor);
	return (Datum) 0;
}

PG_FUNCTION_INFO_V1(es_written_event);
Datum
es_written_event(PG_FUNCTION_ARGS)
{
	EventFilter filter = ALL_EVENTS;
	EventCursor *cursor;

	filter.through = non_negative(PG_GETARG_INT64(0), "position");
	filter.after = filter.through - 1;
	filter.raw = true;
	filter_set_scope(&filter, caller_scope(LEVEL_READ));

	InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
	cursor = cursor_open(&filter, GetActiveSnapshot());
	(void) return_events(fcinfo, cursor, 1);
	cursor_close(cursor);
	return (Datum) 0;
}

/* Returns false if waiting could bring a row.  Then it moves the filter past what did not match. */
static bool
return_settled_events(FunctionCallInfo fcinfo, EventFilter *filter, int64 max_count)
{
	Feed feed = feed_open(filter->categories, filter->after, FEED_FOR_CALLER);
	EventFilter settled = *filter;
	EventCursor *cursor;
	const Event *event;
	bool has_waited = false;
	int64 count = 0;

	settled.through = Min(filter->through, feed.bound);
	cursor = cursor_open(&settled, feed.snapshot);
	for (; count < max_count && (event = cursor_next(cursor)) != NULL; count++)
	{
		feed_let_out(event, &has_waited);
		return_event(fcinfo, event);
	}
	if (count < max_count || filter->backward)
		serializable_read_beyond(feed.bound, *filter, NULL, NULL);
	if (!filter->backward)
		filter->after = cursor_last_scanned(cursor);
	cursor_close(cursor);
	feed_close(&feed);
	return count > 0 || max_count == 0 || feed.snapshot_is_behind ||
		   (feed.bound >= filter->through && feed.bound < MAX_POSITION);
}

PG_FUNCTION_INFO_V1(es_read_all);
Datum
es_read_all(PG_FUNCTION_ARGS)
{
	EventFilter filter = ALL_EVENTS;
	TopicSet topics = {};
	TimestampTz deadline;
	int64 max_count;

	filter.after = REQUIRED_COUNT(0, "after");
	max_count = optional_count(fcinfo, 1, "max_count", PG_INT64_MAX);
	filter.categories = category_set(OPTIONAL_ARRAY(2), "categories");
	filter.types = type_set(OPTIONAL_ARRAY(3));
	filter.through = optional_count(fcinfo, 4, "through", filter.through);
	filter.backward = REQUIRED_BOOL(5, "backward");
	deadline = deadline_argument(fcinfo, 6, "wait");
	filter.raw = REQUIRED_BOOL(7, "raw");
	filter_set_scope(&filter, caller_scope(LEVEL_READ));

	InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
	add_category_topics(&topics, filter.categories);
	do
		topics_listen(&topics);
	while (!return_settled_events(fcinfo, &filter, max_count) && topics_wait(deadline, fcinfo));
	topics_stop_listening();
	return (Datum) 0;
}

PG_FUNCTION_INFO_V1(es_head);
Datum
es_head(PG_FUNCTION_ARGS)
{
	const Scope *scope = caller_scope(LEVEL_READ);
	Feed feed = feed_open(set_of_list(scope_categories(scope)), 0, FEED_FOR_CALLER);
	int64 head = last_position_in_scope(scope, feed.bound, feed.snapshot);

	feed_close(&feed);
	feed_make_durable_through(head);
	PG_RETURN_INT64(head);
}
