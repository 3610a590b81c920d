/*
 * wait.c
 *		wait_for.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "append/activation.h"
#include "consumer/backlog.h"
#include "consumer/erased_keys.h"
#include "consumer/parking.h"
#include "core/arguments.h"
#include "core/errors.h"
#include "core/lock.h"
#include "core/query.h"

typedef struct Wait
{
	text *name;
	text *key;
	bool allow_parked;
	const Scope *scope;
	int64 target;
} Wait;

static void
refuse_own_work(const Consumer *consumer)
{
	if (feed_is_held_by_us(consumer->categories) ||
		store_holds_lock(STORE_LOCK_CONSUMER, consumer->id, ExclusiveLock))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot wait for %s in a transaction that has appended to it or changed it",
					   consumer_label(consumer)),
				errhint("Commit first. A test that rolls back can call catch_up instead."));
}

static void
refuse_if_stopped(const Wait *wait, const Consumer *consumer, List *checkpoints)
{
	Checkpoint *failed = checkpoints_find_failed(checkpoints);

	if (failed != NULL)
		ereport(ERROR, errcode(ERRCODE_CONSUMER_BEHIND),
				errmsg("%s has failed", consumer_label(consumer)),
				wait->scope == NULL
					? errdetail_internal("%s", text_to_cstring(failed->failure.message))
					: 0,
				errhint("Mend the cause, then call resume."));
	if (consumer->paused)
		ereport(ERROR, errcode(ERRCODE_CONSUMER_BEHIND),
				errmsg("%s is paused", consumer_label(consumer)), errhint("Call resume."));
}

static void
refuse_parked(const Consumer *consumer, Datum key, Datum error)
{
	ereport(ERROR, errcode(ERRCODE_CONSUMER_BEHIND),
			errmsg("%s has parked key \"%s\"", consumer_label(consumer), TextDatumGetCString(key)),
			error != (Datum) 0 ? errdetail_internal("%s", TextDatumGetCString(error)) : 0,
			errhint("See event_store.dead_letters, then call retry or skip; or pass "
					"allow_parked => true."));
}

static bool
is_event_in_scope(int64 position, const Scope *scope)
{
	EventFilter filter = ALL_EVENTS;

	filter.after = position - 1;
	filter.through = position;
	filter.scope = scope;
	return position > 0 && first_event(filter, LATEST_ROWS) != NULL;
}

/*
 * Only the keys that the role sees count, by the rule of view dead_letters.  A key that is being
 * rebuilt has no event to tell whose it is, and is waited for unless it is another's stream.
 */
static bool
check_keys_in_scope(const Wait *wait, const Consumer *consumer)
{
	QueryResult keys = store_query(
		"SELECT key, EXISTS (SELECT FROM event_store.stored_streams WHERE name = p.key), position,"
		" released OR retry_at IS NOT NULL, error FROM event_store.parked_keys p"
		" WHERE consumer = $1 AND ($2 IS NULL OR key = $2) ORDER BY resume_after",
		ARG_INT4(consumer->id), ARG_TEXT(wait->key));
	bool any_is_under_way = false;

	for (uint64 i = 0; i < keys.count; i++)
	{
		Datum key = query_value(keys, i, 0);
		bool is_stream = DatumGetBool(query_value(keys, i, 1));
		int64 position = DatumGetInt64(query_value(keys, i, 2));
		bool is_under_way = DatumGetBool(query_value(keys, i, 3));
		bool sees_event;

		CHECK_FOR_INTERRUPTS();
		if ((is_stream && !scope_has(wait->scope, DatumGetTextPP(key))) ||
			(!is_under_way && wait->allow_parked))
			continue;
		sees_event = is_event_in_scope(position, wait->scope);
		if (is_under_way)
			any_is_under_way |= is_stream || sees_event || position == 0;
		else if (is_stream || sees_event)
			refuse_parked(consumer, key, sees_event ? query_value(keys, i, 4) : (Datum) 0);
	}
	return any_is_under_way;
}

/* Returns whether there are released or resting keys to wait for. */
static bool
check_parked_keys(const Wait *wait, const Consumer *consumer)
{
	QueryResult found;
	Parking parking;

	parking_open(&parking, consumer->id);
	parking_close(&parking);
	if (!parking.any_parked)
		return false;
	if (wait->scope != NULL)
		return check_keys_in_scope(wait, consumer);

	/* One snapshot for both, or a key that fails again in between would be in neither. */
	found = store_query(
		"SELECT CASE WHEN $2 IS NULL THEN"
		"  EXISTS (SELECT FROM event_store.parked_keys WHERE consumer = $1 AND released) OR"
		"  EXISTS (SELECT FROM event_store.parked_keys WHERE consumer = $1 AND retry_at IS NOT NULL)"
		" ELSE EXISTS (SELECT FROM event_store.parked_keys"
		"  WHERE consumer = $1 AND key = $2 AND (released OR retry_at IS NOT NULL)) END,"
		" p.key, p.error FROM (SELECT) one LEFT JOIN (SELECT * FROM"
		"  (SELECT * FROM event_store.parked_keys WHERE consumer = $1 AND $2 IS NULL UNION ALL"
		"   SELECT * FROM event_store.parked_keys WHERE consumer = $1 AND key = $2) k"
		"  WHERE NOT released AND retry_at IS NULL AND NOT $3 ORDER BY resume_after LIMIT 1) p ON true",
		ARG_INT4(consumer->id), ARG_TEXT(wait->key), ARG_BOOL(wait->allow_parked));
	if (query_value(found, 0, 1) != (Datum) 0)
		refuse_parked(consumer, query_value(found, 0, 1), query_value(found, 0, 2));
	return DatumGetBool(query_value(found, 0, 0));
}

static Consumer *
serving_generation(const Wait *wait)
{
	return consumer_named(wait->name, ANY_CONSUMER, NoLock, false);
}

/* The generation whose rebuild has to end first, or NULL.  One key needs only a row that is kept. */
static Consumer *
awaited_rebuild(const Wait *wait)
{
	Consumer *serving = serving_generation(wait);
	Consumer *newest = consumer_newest(serving);

	if (wait->key != NULL && !serving->rebuilding &&
		checkpoints_find_failed(checkpoints_read(serving)) == NULL)
		return NULL;
	return newest->rebuilding ? newest : NULL;
}

/*
 * Each look has a snapshot of its own, so they go in the order that work is handed on: a batch may
 * park a key, and a released key may start a rebuild, whose end may park a key.
 */
static bool
is_done(const Wait *wait)
{
	Consumer *rebuild = awaited_rebuild(wait);
	Consumer *consumer = rebuild != NULL ? rebuild : serving_generation(wait);
	List *checkpoints = checkpoints_read(consumer);
	bool reached;

	refuse_if_stopped(wait, consumer, checkpoints);
	if (checkpoints != NIL)
		refuse_own_work(consumer);
	reached = rebuild == NULL && consumer_has_reached(consumer, checkpoints, wait->target);
	return !check_parked_keys(wait, consumer) && reached && awaited_rebuild(wait) == NULL &&
		   !check_parked_keys(wait, consumer) &&
		   !erased_keys_are_waiting(consumer->id, wait->scope);
}

/* A successor that appears later signals the first topic, so that its own is added then. */
static void
listen_to_generations(const Wait *wait)
{
	Consumer *consumer = serving_generation(wait);
	TopicSet topics = {};
	int32 newest;

	do
	{
		newest = consumer_newest(consumer)->id;
		topic_set_add(&topics, TOPIC_PROGRESS(consumer->id));
		topic_set_add(&topics, TOPIC_PROGRESS(newest));
		topics_listen(&topics);
	} while (consumer_newest(consumer)->id != newest);
}

static bool
listen_and_look(const Wait *wait)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "wait_for", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	bool done;

	listen_to_generations(wait);
	done = is_done(wait);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	return done;
}

PG_FUNCTION_INFO_V1(es_wait_for);
Datum
es_wait_for(PG_FUNCTION_ARGS)
{
	Wait wait = {REQUIRED_NAME(0, "name"), OPTIONAL_TEXT(2), REQUIRED_BOOL(3, "allow_parked"),
				 caller_scope(LEVEL_READ)};
	TimestampTz deadline = deadline_argument(fcinfo, 1, "timeout");
	Consumer *consumer = serving_generation(&wait);
	Consumer *newest = consumer_newest(consumer);
	bool asked = RecoveryInProgress();

	wait.key = consumer_key(consumer, wait.key);
	wait.target = consumer_last_committed(consumer);
	if (newest != consumer)
		wait.target = Max(wait.target, consumer_last_committed(newest));
	if (!RecoveryInProgress())
		store_ask_activation();

	while (!listen_and_look(&wait))
	{
		/* This cuts short a worker's rest between batches. */
		if (!asked)
			topic_signal_now(TOPIC_REQUEST(consumer->id));
		asked = true;

		if (!topics_wait(deadline, fcinfo))
			ereport(ERROR, errcode(ERRCODE_CONSUMER_BEHIND),
					errmsg("%s did not reach position %lld in time", consumer_label(consumer),
						   (long long) wait.target),
					errhint("Its view shows its lag, and event_store.open_appends the transactions "
							"that hold the feed back."));
	}
	topics_stop_listening();
	PG_RETURN_VOID();
}
