/*
 * verbs.c
 *		pause, resume, retry and skip.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "append/activation.h"
#include "consumer/checkpoint.h"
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
		" (SELECT consumer FROM event_store.checkpoints WHERE failed) ORDER BY id");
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
	int32 id = consumer_to_change(fcinfo)->id;
	text *key = OPTIONAL_TEXT(1);

	if (key == NULL)
		checkpoints_clear_failure(id);
	PG_RETURN_INT64(
		store_query("UPDATE event_store.parked_keys SET released = true"
					" WHERE consumer = $1 AND NOT released AND ($2 IS NULL OR key = $2)",
					ARG_INT4(id), ARG_TEXT(key))
			.count);
}

PG_FUNCTION_INFO_V1(es_skip);
Datum
es_skip(PG_FUNCTION_ARGS)
{
	Consumer *consumer = consumer_to_change(fcinfo);
	int64 position = REQUIRED_COUNT(1, "at_position");
	QueryResult skipped = store_query(
		"WITH keyed AS (UPDATE event_store.parked_keys SET released = true"
		"  WHERE consumer = $1 AND position = $2 AND unkeyed_position = 0 AND NOT released"
		"  RETURNING key, false AS every_key),"
		" unkeyed AS (DELETE FROM event_store.parked_keys WHERE consumer = $1"
		"  AND position = $2 AND unkeyed_position = $2 RETURNING key, true),"
		" stopped AS (SELECT DISTINCT coalesce(error_key, ''), error_key IS NULL"
		"  FROM event_store.checkpoints WHERE consumer = $1 AND failed AND error_position = $2),"
		" failed AS (TABLE keyed UNION TABLE unkeyed UNION TABLE stopped),"
		" noted AS (INSERT INTO event_store.skips"
		"  SELECT $1, $2, clock_timestamp(), every_key, key, $3 FROM failed ON CONFLICT DO NOTHING)"
		" SELECT EXISTS (TABLE failed), EXISTS (TABLE stopped)",
		ARG_INT4(consumer->id), ARG_INT8(position),
		ARG_CSTRING(GetUserNameFromId(GetUserId(), false)));

	if (!DatumGetBool(query_value(skipped, 0, 0)))
		ereport(
			ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
			errmsg("%s has no failed event at position %lld", consumer_label(consumer),
				   (long long) position),
			errhint("The position is in event_store.dead_letters, or is the error_position of a "
					"failed projection."));
	if (DatumGetBool(query_value(skipped, 0, 1)))
		checkpoints_clear_failure(consumer->id);
	PG_RETURN_VOID();
}
