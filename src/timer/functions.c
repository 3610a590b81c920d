/*
 * functions.c
 *		Setting and cancelling timers.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "append/append.h"
#include "append/stream_lock.h"
#include "core/arguments.h"
#include "core/errors.h"
#include "core/lock.h"
#include "core/query.h"
#include "timer/fire.h"
#include "types/personal.h"
#include "types/predicate.h"

#define MAX_UNLESS_TYPES 1000

static TimestampTz
due_at_argument(FunctionCallInfo fcinfo, int number)
{
	TimestampTz due_at = DatumGetTimestampTz(required_argument(fcinfo, number, "due_at"));

	if (TIMESTAMP_NOT_FINITE(due_at))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("due_at must be finite"),
				errhint("Give now() for a timer that fires at once."));
	return due_at;
}

static ArrayType *
unless_argument(FunctionCallInfo fcinfo, int number)
{
	ArrayType *unless = OPTIONAL_ARRAY(number);
	Datum *types;
	int count;

	if (unless == NULL)
		return NULL;
	types = text_array_elements(unless, "unless", &count);
	if (count > MAX_UNLESS_TYPES)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("unless has too many types: %d", count),
				errhint("Use at most %d.", MAX_UNLESS_TYPES));
	for (int i = 0; i < count; i++)
		(void) checked_name(DatumGetTextPP(types[i]), "a type in unless");
	return count > 0 ? unless : NULL;
}

static void
validate(Event *event)
{
	validate_append(&(StreamAppend){event->stream, ANY_VERSION, .events = event, .count = 1});
}

/* Raises what its append would raise now.  It also gives the event its causes. */
static void
check_event(Timer *timer)
{
	Event fired;

	validate(&timer->event);
	fired = timer_event(timer);
	validate(&fired);
	require_valid_data(catalog_get(), &fired, 1);
}

/* From now on no cut takes an event that calls the timer off, but an earlier one may have. */
static void
require_not_truncated(const Timer *timer)
{
	text *stream = timer->event.stream;
	int64 cut_version = stream_first_version_by_name(stream, LATEST_ROWS) - 1;

	if (cut_version > timer->since_version &&
		store_query(
			"SELECT FROM event_store.truncated_types WHERE category = $1 AND type = ANY ($2)",
			ARG_TEXT(category_of(stream)), ARG_POINTER(TEXTARRAYOID, timer->unless))
				.count > 0)
		ereport(ERROR, errcode(ERRCODE_EVENTS_TRUNCATED),
				errmsg("stream \"%s\" may have lost an event that calls the timer off",
					   text_to_cstring(stream)),
				errhint("Pass a since_version of %lld or more.", (long long) cut_version));
}

/*
 * A cut that is under way may have looked for timers already, and may take an event that calls this
 * one off.  Returns whether there is such an event.  Later cuts wait for our commit.
 */
static bool
is_called_off_during_cut(const Timer *timer)
{
	return !store_try_lock(STORE_LOCK_CUT, name_key(category_of(timer->event.stream)), ShareLock) &&
		   timer_is_called_off(timer);
}

static bool
cancel_timer(text *stream, text *name)
{
	Timer *timer = timer_named(stream, name);

	if (timer != NULL)
		(void) timer_remove(timer);
	return timer != NULL;
}

PG_FUNCTION_INFO_V1(es_set_timer);
Datum
es_set_timer(PG_FUNCTION_ARGS)
{
	Timer timer = {.event = NEW_EVENT};
	Event *event = &timer.event;
	Stream stream;

	event->stream = STREAM_TO_WRITE(0, "stream");
	timer.name = REQUIRED_NAME(1, "name");
	timer.due_at = due_at_argument(fcinfo, 2);
	event->type = REQUIRED_TEXT(3, "type");
	event->data = (struct varlena *) DatumGetPointer(required_argument(fcinfo, 4, "data"));
	event->metadata = OPTIONAL_VARLENA(5);
	if (!PG_ARGISNULL(6))
		event->schema_version = PG_GETARG_INT32(6);
	event->tags = OPTIONAL_VARLENA(7);
	timer.unless = unless_argument(fcinfo, 8);
	timer.since_version = REQUIRED_COUNT(9, "since_version");

	require_right_to_append("set_timer()", "set a timer");
	log_lock_for_writing();
	check_event(&timer);
	stream = lock_stream(event->stream);
	if (stream.status != STREAM_OPEN)
		refuse_closed(&stream);
	if (timer.unless != NULL && is_called_off_during_cut(&timer))
	{
		/* It would never fire, so all that it does is replace the timer of that name. */
		(void) cancel_timer(event->stream, timer.name);
		PG_RETURN_VOID();
	}
	if (timer.unless != NULL)
		require_not_truncated(&timer);
	personal_announce(catalog_get(), event);
	timer_set(&timer);
	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(es_cancel_timer);
Datum
es_cancel_timer(PG_FUNCTION_ARGS)
{
	text *stream = STREAM_TO_WRITE(0, "stream");
	text *name = REQUIRED_NAME(1, "name");

	require_right_to_append("cancel_timer()", "cancel a timer");
	(void) lock_stream(stream);
	PG_RETURN_BOOL(cancel_timer(stream, name));
}
