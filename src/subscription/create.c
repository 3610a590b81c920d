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

/* At the longest back-off, this is more than a day. */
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
	ARGUMENT_REVISION,
};

typedef struct Definition
{
	Consumer consumer;
	int max_attempts;
	text *notify_channel;
	int revision;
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
	wanted.revision = REQUIRED_INT32(ARGUMENT_REVISION, "revision");
	if (wanted.revision < 1)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("revision must be at least 1"), errhint("Leave it out to get the default."));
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
	store_query("INSERT INTO event_store.subscription_definitions VALUES ($1, $2, $3, $4)"
				" ON CONFLICT (consumer) DO UPDATE"
				" SET max_attempts = $2, notify_channel = $3, revision = $4",
				ARG_INT4(id), ARG_INT4(wanted->max_attempts), ARG_TEXT(wanted->notify_channel),
				ARG_INT4(wanted->revision));
}

/*
 * Every checkpoint stays where it is, and the receipts that are out stay good.  A stream that has
 * failed at an event which is no longer wanted goes on without it.  Its error goes too, since it may
 * quote that event, and an erasure would no longer come here to scrub it.
 */
static void
change_filter(Consumer *consumer, const Consumer *wanted)
{
	leases_keep_filter(consumer);
	consumer->category_names = wanted->category_names;
	consumer->type_names = wanted->type_names;
	consumer_save(consumer);
	store_query(
		"UPDATE event_store.parked_keys p SET released = true, retry_at = NULL,"
		" rest_attempts = NULL, sqlstate = NULL, error = NULL WHERE consumer = $1 AND EXISTS"
		" (SELECT FROM event_store.written_event(p.position) e"
		"  WHERE event_store.category(e.stream) <> ALL ($2) OR e.type <> ALL ($3))",
		ARG_INT4(consumer->id), ARG_POINTER(TEXTARRAYOID, consumer->category_names),
		ARG_POINTER(TEXTARRAYOID, consumer->type_names));
}

static void
repartition(Consumer *consumer, int partitions)
{
	leases_remove_all(consumer->id);
	checkpoints_repartition(consumer, partitions);
	store_query("UPDATE event_store.parked_keys SET rest_partition = slot % $2"
				" WHERE consumer = $1 AND retry_at IS NOT NULL",
				ARG_INT4(consumer->id), ARG_INT4(partitions));
}

/* Takes no lock on the subscription unless something changes, so that deploys stop no consumer. */
static void
adjust(Consumer *existing, const Definition *wanted)
{
	QueryResult stored = store_query(
		"SELECT revision, max_attempts = $2 AND notify_channel IS NOT DISTINCT FROM $3"
		" FROM event_store.subscription_definitions WHERE consumer = $1",
		ARG_INT4(existing->id), ARG_INT4(wanted->max_attempts), ARG_TEXT(wanted->notify_channel));
	int revision = DatumGetInt32(query_value(stored, 0, 0));
	bool same_settings = DatumGetBool(query_value(stored, 0, 1)) && revision == wanted->revision;
	bool same_partitions = existing->partitions == wanted->consumer.partitions;
	bool same_filter = same_names(existing->category_names, wanted->consumer.category_names) &&
					   same_names(existing->type_names, wanted->consumer.type_names);

	/* A lower revision comes from an old migration, or from an old copy of the application. */
	if (wanted->revision < revision || (same_settings && same_partitions && same_filter))
		return;
	if (!same_filter && wanted->revision == revision)
		ereport(ERROR, errcode(ERRCODE_DUPLICATE_OBJECT),
				errmsg("%s already exists with another filter", consumer_label(existing)),
				errhint("Pass revision => %lld to go on from where it stands with the new one.",
						(long long) revision + 1));

	if (!same_filter)
		erasure_wait_out();
	existing = consumer_named(existing->name, SUBSCRIPTION, ExclusiveLock, false);
	save_settings(existing->id, wanted);
	if (!same_filter)
		change_filter(existing, &wanted->consumer);
	if (!same_partitions)
		repartition(existing, wanted->consumer.partitions);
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
