/*
 * create.c
 *		create_subscription, drop_subscription and seek.
 */
#include "postgres.h"

#include "consumer/parking.h"
#include "core/arguments.h"
#include "core/query.h"
#include "log/position_counter.h"
#include "subscription/lease.h"

/* A lease's row has an entry for each failed attempt. */
#define MAX_ATTEMPTS 1000

enum
{
	ARGUMENT_NAME,
	ARGUMENT_CATEGORIES,
	ARGUMENT_TYPES,
	ARGUMENT_PARTITIONS,
	ARGUMENT_AFTER,
	ARGUMENT_MAX_ATTEMPTS,
	ARGUMENT_NOTIFY_CHANNEL,
};

typedef struct Definition
{
	Consumer consumer;
	int max_attempts;
	text *notify_channel;
} Definition;

static text *
channel_argument(FunctionCallInfo fcinfo)
{
	text *channel = OPTIONAL_TEXT(ARGUMENT_NOTIFY_CHANNEL);

	if (channel != NULL && VARSIZE_ANY_EXHDR(channel) >= NAMEDATALEN)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("notify_channel is too long: %zu bytes", VARSIZE_ANY_EXHDR(channel)),
				errhint("A channel's name may have at most %d.", NAMEDATALEN - 1));
	return channel != NULL ? checked_name(channel, "notify_channel") : NULL;
}

static Definition
definition_from_arguments(FunctionCallInfo fcinfo)
{
	Definition wanted = {.consumer.is_subscription = true};
	Consumer *consumer = &wanted.consumer;

	consumer->name = REQUIRED_NAME(ARGUMENT_NAME, "name");
	consumer->category_names = filter_argument(fcinfo, ARGUMENT_CATEGORIES, "categories");
	consumer->type_names = filter_argument(fcinfo, ARGUMENT_TYPES, "types");
	consumer->partitions = partitions_argument(fcinfo, ARGUMENT_PARTITIONS);
	consumer->start_after = REQUIRED_COUNT(ARGUMENT_AFTER, "after");
	wanted.notify_channel = channel_argument(fcinfo);
	wanted.max_attempts = REQUIRED_INT32(ARGUMENT_MAX_ATTEMPTS, "max_attempts");
	if (wanted.max_attempts < 1 || wanted.max_attempts > MAX_ATTEMPTS)
		ereport(ERROR,
				errcode(wanted.max_attempts < 1 ? ERRCODE_INVALID_PARAMETER_VALUE
												: ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("max_attempts cannot be %d", wanted.max_attempts),
				errhint("Use 1 to %d.", MAX_ATTEMPTS));
	return wanted;
}

/* From there a subscription would pass over events that are not even written yet. */
static void
refuse_future_position(int64 position)
{
	int64 last = last_position(NULL, MAX_POSITION, LATEST_ROWS);

	if (position > Max(last, counter_last_drawn()))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("position %lld is beyond the end of the log", (long long) position),
				errhint("Pass event_store.head() to get only new events."));
}

static void
save_settings(int32 id, const Definition *wanted)
{
	store_query("INSERT INTO event_store.subscription_definitions VALUES ($1, $2, $3)"
				" ON CONFLICT (consumer) DO UPDATE SET max_attempts = $2, notify_channel = $3",
				ARG_INT4(id), ARG_INT4(wanted->max_attempts), ARG_TEXT(wanted->notify_channel));
}

static bool
has_settings(int32 id, const Definition *wanted)
{
	return store_query("SELECT FROM event_store.subscription_definitions WHERE consumer = $1"
					   " AND max_attempts = $2 AND notify_channel IS NOT DISTINCT FROM $3",
					   ARG_INT4(id), ARG_INT4(wanted->max_attempts),
					   ARG_TEXT(wanted->notify_channel))
			   .count > 0;
}

static void
adjust(Consumer *existing, const Definition *wanted)
{
	bool repartitions = existing->partitions != wanted->consumer.partitions;

	if (!same_names(existing->category_names, wanted->consumer.category_names) ||
		!same_names(existing->type_names, wanted->consumer.type_names))
		ereport(ERROR, errcode(ERRCODE_DUPLICATE_OBJECT),
				errmsg("%s already exists with another filter", consumer_label(existing)),
				errhint("Use another name, or drop it first."));
	if (!repartitions && has_settings(existing->id, wanted))
		return;

	existing = consumer_named(existing->name, SUBSCRIPTION, ExclusiveLock, false);
	save_settings(existing->id, wanted);
	if (repartitions)
	{
		leases_remove_all(existing->id);
		checkpoints_repartition(existing, wanted->consumer.partitions);
	}
}

PG_FUNCTION_INFO_V1(es_create_subscription);
Datum
es_create_subscription(PG_FUNCTION_ARGS)
{
	Definition wanted = definition_from_arguments(fcinfo);
	Consumer *consumer = &wanted.consumer;
	Consumer *existing = consumer_claim_name(consumer->name, SUBSCRIPTION);

	if (existing != NULL)
	{
		adjust(existing, &wanted);
		PG_RETURN_VOID();
	}
	refuse_future_position(consumer->start_after);
	consumer_save(consumer);
	save_settings(consumer->id, &wanted);
	checkpoints_reset(consumer, consumer->start_after);
	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(es_drop_subscription);
Datum
es_drop_subscription(PG_FUNCTION_ARGS)
{
	text *name = REQUIRED_NAME(0, "name");
	Consumer *consumer;

	consumer_lock_name(name);
	consumer = consumer_named(name, SUBSCRIPTION, ExclusiveLock, REQUIRED_BOOL(1, "missing_ok"));
	if (consumer == NULL)
		PG_RETURN_VOID();

	leases_remove_all(consumer->id);
	store_query("DELETE FROM event_store.subscription_definitions WHERE consumer = $1",
				ARG_INT4(consumer->id));
	consumer_remove(consumer);
	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(es_seek);
Datum
es_seek(PG_FUNCTION_ARGS)
{
	int64 after = REQUIRED_COUNT(1, "after");
	Consumer *consumer =
		consumer_named(REQUIRED_NAME(0, "subscription"), SUBSCRIPTION, ExclusiveLock, false);

	refuse_future_position(after);
	leases_remove_all(consumer->id);
	parked_keys_remove_all(consumer->id);

	/* This tells verify that the checkpoints were put there, as the position may have no event. */
	consumer->start_after = after;
	consumer_save(consumer);
	checkpoints_reset(consumer, after);
	PG_RETURN_VOID();
}
