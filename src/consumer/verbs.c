/*
 * verbs.c
 *		pause, resume, retry and skip.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "append/activation.h"
#include "consumer/parking.h"
#include "core/arguments.h"
#include "core/query.h"

static Consumer *
consumer_to_change(FunctionCallInfo fcinfo)
{
	return consumer_named(REQUIRED_NAME(0, "name"), ANY_CONSUMER, ExclusiveLock, false);
}

PG_FUNCTION_INFO_V1(es_pause);
Datum
es_pause(PG_FUNCTION_ARGS)
{
	Consumer *consumer = consumer_to_change(fcinfo);

	if (checkpoints_read(consumer) == NIL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("%s cannot be paused", consumer_label(consumer)),
				errhint("Only what runs in the background can be, and not inline or live "
						"projections."));
	consumer_set_paused(consumer->id, true);
	PG_RETURN_VOID();
}

static void
resume(int32 id)
{
	consumer_set_paused(id, false);
	checkpoints_clear_failure(id);
	store_query("UPDATE event_store.parked_keys SET retry_at = statement_timestamp()"
				" WHERE consumer = $1 AND retry_at > statement_timestamp()",
				ARG_INT4(id));
}

PG_FUNCTION_INFO_V1(es_resume);
Datum
es_resume(PG_FUNCTION_ARGS)
{
	QueryResult stopped;

	if (!PG_ARGISNULL(0))
	{
		resume(consumer_to_change(fcinfo)->id);
		PG_RETURN_VOID();
	}

	PreventCommandIfReadOnly("resume");
	log_lock_first();
	store_ask_activation();
	stopped = store_query_plain(
		"SELECT id FROM event_store.consumers WHERE paused OR id IN"
		" (SELECT consumer FROM event_store.checkpoints WHERE failed UNION"
		"  SELECT consumer FROM event_store.parked_keys WHERE retry_at IS NOT NULL) ORDER BY id");
	for (uint64 i = 0; i < stopped.count; i++)
	{
		int32 id = DatumGetInt32(query_value(stopped, i, 0));

		consumer_lock(id, ExclusiveLock);
		resume(id);
	}
	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(es_retry);
Datum
es_retry(PG_FUNCTION_ARGS)
{
	Consumer *consumer = consumer_to_change(fcinfo);
	int32 id = consumer->id;
	text *key = consumer_key(consumer, OPTIONAL_TEXT(1));

	if (key != NULL)
		PG_RETURN_INT64(parking_release_key(id, key));
	checkpoints_clear_failure(id);
	PG_RETURN_INT64(store_query("UPDATE event_store.parked_keys"
								" SET released = true, retry_at = NULL, rest_attempts = NULL"
								" WHERE consumer = $1 AND NOT released",
								ARG_INT4(id))
						.count);
}

/* Returns whether the event has stopped the consumer, which then goes on. */
static bool
skip_if_stopped_at(const Consumer *consumer, int64 position)
{
	bool was_stopped = false;
	ListCell *cell;

	foreach(cell, checkpoints_read(consumer))
	{
		Checkpoint *checkpoint = lfirst(cell);
		text *key = checkpoint->failure.key;

		if (!checkpoint->failed || checkpoint->failure.position != position || position == 0)
			continue;
		skip_record(consumer->id, position, key != NULL ? key : cstring_to_text(""), key == NULL);
		was_stopped = true;
	}
	if (was_stopped)
		checkpoints_clear_failure(consumer->id);
	return was_stopped;
}

PG_FUNCTION_INFO_V1(es_skip);
Datum
es_skip(PG_FUNCTION_ARGS)
{
	Consumer *consumer = consumer_to_change(fcinfo);
	int64 position = REQUIRED_COUNT(1, "at_position");
	bool was_parked = parking_skip(consumer->id, position);

	if (!skip_if_stopped_at(consumer, position) && !was_parked)
		ereport(
			ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
			errmsg("%s has no failed event at position %lld", consumer_label(consumer),
				   (long long) position),
			errhint("The position is in event_store.dead_letters, or is the error_position of a "
					"failed projection."));
	PG_RETURN_VOID();
}
