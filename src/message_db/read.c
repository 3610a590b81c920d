/*
 * read.c
 *		The functions that get messages.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "core/arguments.h"
#include "core/result.h"
#include "core/text.h"
#include "index/find.h"
#include "message_db/message_db.h"
#include "read/serializable.h"
#include "core/wrap.h"

#define DEFAULT_BATCH_SIZE 1000
#define UNLIMITED_BATCH (-1)
#define CORRELATION_KEY "correlationStreamName"

#define refuse(...) ereport(ERROR, errcode(ERRCODE_RAISE_EXCEPTION), errmsg(__VA_ARGS__))

static Jsonb *
as_written(struct varlena *stored)
{
	return stored != NULL ? json_unwrap(DatumGetJsonbP(PointerGetDatum(stored))) : NULL;
}

static text *
json_text(Jsonb *json)
{
	if (json == NULL)
		return NULL;
	return cstring_to_text(JsonbToCString(NULL, &json->root, (int) VARSIZE(json)));
}

static bool
is_correlated(const Event *event, const text *category)
{
	Jsonb *metadata = as_written(event->metadata);
	LOCAL_FCINFO(call, 2);
	Datum stream;

	if (metadata == NULL)
		return false;
	InitFunctionCallInfoData(*call, NULL, 2, InvalidOid, NULL, NULL);
	call->args[0] = (NullableDatum){JsonbPGetDatum(metadata), false};
	call->args[1] = (NullableDatum){CStringGetTextDatum(CORRELATION_KEY), false};
	stream = jsonb_object_field_text(call);
	return !call->isnull && text_equal(category_of(DatumGetTextPP(stream)), category);
}

static bool
is_selected(const Selection *selection, const Event *event)
{
	return (selection->correlation == NULL || is_correlated(event, selection->correlation)) &&
		   (selection->group_size == 0 ||
			group_member_for(event->stream, selection->group_size) == selection->group_member);
}

static void
return_message(FunctionCallInfo fcinfo, const Event *event)
{
	text *data = json_text(as_written(event->data));
	text *metadata = json_text(as_written(event->metadata));
	Datum values[MESSAGE_FIELD_COUNT] = {CStringGetTextDatum(id_to_cstring(&event->id)),
										 PointerGetDatum(event->stream),
										 PointerGetDatum(event->type),
										 Int64GetDatum(event->version - 1),
										 Int64GetDatum(event->position),
										 PointerGetDatum(data),
										 PointerGetDatum(metadata),
										 TimestampGetDatum(event->recorded_at)};
	bool nulls[MESSAGE_FIELD_COUNT] = {[5] = data == NULL, [6] = metadata == NULL};

	result_send(fcinfo, values, nulls);
}

static int64
return_from_cursor(FunctionCallInfo fcinfo, const Selection *selection, Snapshot snapshot)
{
	EventCursor *cursor = cursor_open(&selection->filter, snapshot);
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "message", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller;
	const Event *event;
	bool has_waited = false;
	int64 count = 0;

	if (selection->correlation != NULL)
		cursor_narrow(cursor, find_correlated(cursor_finder(cursor), selection->category,
											  selection->correlation));
	caller = MemoryContextSwitchTo(scratch);
	while (count < selection->batch_size && (event = cursor_next(cursor)) != NULL)
	{
		if (is_selected(selection, event))
		{
			if (selection->category != NULL)
				feed_let_out(event, &has_waited);
			return_message(fcinfo, event);
			count++;
		}
		MemoryContextReset(scratch);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	cursor_close(cursor);
	return count;
}

/* Returns how many. */
static int64
return_messages(FunctionCallInfo fcinfo, const Selection *selection, Snapshot snapshot)
{
	int64 count;

	if (selection->filter.stream != NULL)
		(void) scope_require(selection->filter.scope, selection->filter.stream);
	snapshot = RegisterSnapshot(snapshot);
	if (selection->condition != NULL)
		count = return_where_condition((ReturnSetInfo *) fcinfo->resultinfo, selection, snapshot);
	else
		count = return_from_cursor(fcinfo, selection, snapshot);
	UnregisterSnapshot(snapshot);
	return count;
}

static Selection
begin_read(FunctionCallInfo fcinfo, const char *native_function)
{
	Selection selection = {.filter = ALL_EVENTS};

	require_right_to(native_function, "read");
	selection.filter.scope = caller_scope(LEVEL_READ);
	InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
	return selection;
}

/* The second argument of both functions, within bounds that leave room for arithmetic. */
static int64
starting_position(FunctionCallInfo fcinfo)
{
	return PG_ARGISNULL(1) ? 0 : Max(0, Min(PG_GETARG_INT64(1), MAX_POSITION + 1));
}

static void
select_batch(Selection *selection, FunctionCallInfo fcinfo, int condition_argument)
{
	int64 size = PG_ARGISNULL(2) ? DEFAULT_BATCH_SIZE : PG_GETARG_INT64(2);

	selection->condition = OPTIONAL_TEXT(condition_argument);
	if (selection->condition != NULL)
		require_conditions_activated();
	else if (size < UNLIMITED_BATCH) /* a condition's query says so itself */
		ereport(ERROR, errcode(ERRCODE_INVALID_ROW_COUNT_IN_LIMIT_CLAUSE),
				errmsg("LIMIT must not be negative"), errhint("A batch_size of -1 is unlimited."));
	selection->batch_size = size == UNLIMITED_BATCH ? PG_INT64_MAX : size;
}

static const char *
shown_number(NullableDatum number)
{
	return number.isnull ? shown_text(NULL)
						 : psprintf("%lld", (long long) DatumGetInt64(number.value));
}

static void
select_group(Selection *selection, NullableDatum member, NullableDatum size)
{
	const char *problem = NULL;

	if (member.isnull && size.isnull)
		return;
	selection->group_member = member.isnull ? 0 : DatumGetInt64(member.value);
	selection->group_size = size.isnull ? 0 : DatumGetInt64(size.value);
	if (member.isnull || size.isnull)
		problem = "member and size must be specified";
	else if (selection->group_size < 1)
		problem = "size must not be less than 1";
	else if (selection->group_member < 0)
		problem = "member must not be less than 0";
	else if (selection->group_member >= selection->group_size)
		problem = "member must be less than the group size";
	if (problem != NULL)
		refuse("Consumer group %s (Consumer Group Member: %s, Consumer Group Size: %s)", problem,
			   shown_number(member), shown_number(size));
}

PG_FUNCTION_INFO_V1(es_message_db_get_stream_messages);
Datum
es_message_db_get_stream_messages(PG_FUNCTION_ARGS)
{
	Selection selection = begin_read(fcinfo, "read_stream");

	selection.filter.stream = OPTIONAL_TEXT(0);
	if (name_is_category(selection.filter.stream))
		refuse("Must be a stream name: %s", shown_text(selection.filter.stream));
	selection.filter.from_version = starting_position(fcinfo) + 1;
	select_batch(&selection, fcinfo, 3);

	(void) return_messages(fcinfo, &selection, GetTransactionSnapshot());
	return (Datum) 0;
}

PG_FUNCTION_INFO_V1(es_message_db_get_last_stream_message);
Datum
es_message_db_get_last_stream_message(PG_FUNCTION_ARGS)
{
	Selection selection = begin_read(fcinfo, "read_stream");
	text *type = OPTIONAL_TEXT(1);

	selection.filter.stream = OPTIONAL_TEXT(0);
	selection.filter.types = type != NULL ? set_of_names(&type, 1) : NULL;
	selection.filter.backward = true;
	selection.batch_size = 1;

	if (selection.filter.stream != NULL)
		(void) return_messages(fcinfo, &selection, GetTransactionSnapshot());
	return (Datum) 0;
}

/* Message DB keeps consumers from skipping with a lock on the category.  Here the feed does. */
PG_FUNCTION_INFO_V1(es_message_db_get_category_messages);
Datum
es_message_db_get_category_messages(PG_FUNCTION_ARGS)
{
	Selection selection = begin_read(fcinfo, "read_all");
	EventFilter *filter = &selection.filter;
	int64 count;
	Feed feed;

	selection.category = OPTIONAL_TEXT(0);
	if (!name_is_category(selection.category))
		refuse("Must be a category: %s", shown_text(selection.category));
	selection.correlation = OPTIONAL_TEXT(3);
	if (!name_is_category(selection.correlation))
		refuse("Correlation must be a category (Correlation: %s)",
			   shown_text(selection.correlation));
	select_group(&selection, fcinfo->args[4], fcinfo->args[5]);
	select_batch(&selection, fcinfo, 6);
	if (selection.category == NULL)
		return (Datum) 0;

	filter->categories = set_of_names(&selection.category, 1);
	filter->after = Max(starting_position(fcinfo), 1) - 1;
	feed = feed_open(filter->categories, filter->after,
					 IsolationUsesXactSnapshot() ? FEED_FOR_CALLER : FEED_LATEST_WITH_OWN);
	filter->through = feed.bound;
	count = return_messages(fcinfo, &selection, feed.snapshot);
	feed_close(&feed);

	filter->through = MAX_POSITION;
	if (count < selection.batch_size)
		serializable_read_beyond(feed.bound, *filter, NULL, NULL);

	/* The rows that a condition selects are collected, and have yet to leave. */
	if (count > 0 && selection.condition != NULL)
		feed_make_durable_through(feed.bound);
	return (Datum) 0;
}
