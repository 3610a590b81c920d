/*
 * verbs.c
 *		pause, resume, retry and skip.
 *
 * During a rebuild, each of these acts on both generations.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"

#include "append/activation.h"
#include "consumer/parking.h"
#include "core/arguments.h"
#include "core/query.h"

/* A skip that has released more keys than this is remembered, so that repeating it costs nothing. */
#define FEW_KEYS 16

typedef struct SkippedEvent
{
	int64 consumer;
	int64 position;
} SkippedEvent;

/*
 * Skipping every dead letter names an event once for each key that has failed at it.  The index entries
 * of the keys that the first call has released last until the transaction ends, and each later call
 * would pass them all.  Such a call has nothing to do, so long as only skip has written meanwhile.
 */
static struct
{
	FullTransactionId top_level;
	TransactionId writer; /* the last subtransaction that skipped */
	CommandId command;	  /* when it had done so */
	HTAB *events;		  /* of SkippedEvent, or NULL */
} recent_skips;

static List *
generations_to_change(FunctionCallInfo fcinfo)
{
	return consumer_generations(
		consumer_named(REQUIRED_NAME(0, "name"), ANY_CONSUMER, ExclusiveLock, false));
}

PG_FUNCTION_INFO_V1(es_pause);
Datum
es_pause(PG_FUNCTION_ARGS)
{
	List *generations = generations_to_change(fcinfo);
	ListCell *cell;

	if (checkpoints_read(llast(generations)) == NIL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("%s cannot be paused", consumer_label(llast(generations))),
				errhint("Only what runs in the background can be, and not inline or live "
						"projections."));
	foreach(cell, generations)
		if (checkpoints_read(lfirst(cell)) != NIL)
			consumer_set_paused(((Consumer *) lfirst(cell))->id, true);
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
	ListCell *cell;

	if (!PG_ARGISNULL(0))
	{
		foreach(cell, generations_to_change(fcinfo))
			resume(((Consumer *) lfirst(cell))->id);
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

static int64
retry(int32 id, const text *key)
{
	if (key != NULL)
		return parking_release_key(id, key);
	checkpoints_clear_failure(id);
	return (int64) store_query("UPDATE event_store.parked_keys"
							   " SET released = true, retry_at = NULL, rest_attempts = NULL"
							   " WHERE consumer = $1 AND NOT released",
							   ARG_INT4(id))
		.count;
}

PG_FUNCTION_INFO_V1(es_retry);
Datum
es_retry(PG_FUNCTION_ARGS)
{
	int64 most = 0;
	ListCell *cell;

	foreach(cell, generations_to_change(fcinfo))
	{
		Consumer *consumer = lfirst(cell);
		int64 count = retry(consumer->id, consumer_key(consumer, OPTIONAL_TEXT(1)));

		most = Max(most, count);
	}
	PG_RETURN_INT64(most);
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

static bool
was_just_skipped(SkippedEvent event)
{
	if (!FullTransactionIdEquals(recent_skips.top_level, GetTopFullTransactionIdIfAny()))
		recent_skips.events = NULL;
	else if (recent_skips.command != GetCurrentCommandId(false) ||
			 !TransactionIdIsCurrentTransactionId(recent_skips.writer))
	{
		hash_destroy(recent_skips.events);
		recent_skips.events = NULL;
	}
	return recent_skips.events != NULL &&
		   hash_search(recent_skips.events, &event, HASH_FIND, NULL) != NULL;
}

static void
note_skip(SkippedEvent event, int64 released_count)
{
	HASHCTL options = {.keysize = sizeof(SkippedEvent),
					   .entrysize = sizeof(SkippedEvent),
					   .hcxt = TopTransactionContext};

	recent_skips.top_level = GetTopFullTransactionId();
	recent_skips.writer = GetCurrentTransactionId();
	recent_skips.command = GetCurrentCommandId(false);
	if (released_count <= FEW_KEYS)
		return;
	if (recent_skips.events == NULL)
		recent_skips.events =
			hash_create("recent skips", 16, &options, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	(void) hash_search(recent_skips.events, &event, HASH_ENTER, NULL);
}

PG_FUNCTION_INFO_V1(es_skip);
Datum
es_skip(PG_FUNCTION_ARGS)
{
	List *generations = generations_to_change(fcinfo);
	Consumer *consumer = linitial(generations);
	Consumer *newest = llast(generations);
	int64 position = REQUIRED_COUNT(1, "at_position");
	SkippedEvent event = {consumer->id, position};
	int64 released_count = 0;
	bool had_failed = false;
	ListCell *cell;

	if (was_just_skipped(event))
		PG_RETURN_VOID();
	foreach(cell, generations)
	{
		had_failed |= parking_skip(((Consumer *) lfirst(cell))->id, position, &released_count);
		had_failed |= skip_if_stopped_at(lfirst(cell), position);
	}

	/* A rebuild that may have applied the event already must not say that it was skipped. */
	if (newest != consumer && position > checkpoints_furthest(checkpoints_read(newest)))
		skips_copy(consumer->id, newest->id, position - 1, position);
	if (!had_failed)
		ereport(
			ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
			errmsg("%s has no failed event at position %lld", consumer_label(consumer),
				   (long long) position),
			errhint("The position is in event_store.dead_letters, or is the error_position of a "
					"failed projection."));
	note_skip(event, released_count);
	PG_RETURN_VOID();
}
