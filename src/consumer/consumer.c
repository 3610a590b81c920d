/*
 * consumer.c
 *		What projections and subscriptions have in common: a name, a filter and partitions.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "append/activation.h"
#include "consumer/consumer.h"
#include "consumer/give_way.h"
#include "consumer/running.h"
#include "core/lock.h"
#include "core/query.h"

enum
{
	COLUMN_ID,
	COLUMN_PARTITIONS,
	COLUMN_START_AFTER,
	COLUMN_REBUILD_THROUGH,
	COLUMN_REBUILD_STARTED_AT,
	COLUMN_ERASURES,
	COLUMN_IS_SUBSCRIPTION,
	COLUMN_PAUSED,
	COLUMN_NAME,
	COLUMN_CATEGORIES,
	COLUMN_TYPES,
	COLUMN_REPLACES,
	COLUMN_HAS_OLDER_ROWS,
	COLUMN_COUNT
};

enum
{
	CONSUMERS_BY_ID,
	CONSUMERS_BY_NAME
};

static TableSpec consumers = {
	.name = "consumers",
	.column_count = COLUMN_COUNT,
	.index_names = {"consumers_by_id", "consumers_by_name"},
};

text *(*consumer_key_hook)(Consumer *consumer, text *key);

static const char *const kind_names[] = {
	[ANY_CONSUMER] = "projection or subscription",
	[PROJECTION] = "projection",
	[SUBSCRIPTION] = "subscription",
};

static Consumer *
consumer_from_row(RowCopy row)
{
	Consumer *consumer = palloc(sizeof(Consumer));

	*consumer = (Consumer){
		.id = DatumGetInt32(row.values[COLUMN_ID]),
		.name = ROW_POINTER(row, COLUMN_NAME),
		.is_subscription = DatumGetBool(row.values[COLUMN_IS_SUBSCRIPTION]),
		.category_names = ROW_POINTER(row, COLUMN_CATEGORIES),
		.type_names = ROW_POINTER(row, COLUMN_TYPES),
		.categories = category_set(ROW_POINTER(row, COLUMN_CATEGORIES), "categories"),
		.types = type_set(ROW_POINTER(row, COLUMN_TYPES)),
		.start_after = DatumGetInt64(row.values[COLUMN_START_AFTER]),
		.partitions = DatumGetInt32(row.values[COLUMN_PARTITIONS]),
		.paused = DatumGetBool(row.values[COLUMN_PAUSED]),
		.rebuilding = row.values[COLUMN_REBUILD_STARTED_AT] != (Datum) 0,
		.rebuild_started_at = DatumGetTimestampTz(row.values[COLUMN_REBUILD_STARTED_AT]),
		.rebuild_through = DatumGetInt64(row.values[COLUMN_REBUILD_THROUGH]),
		.erasures = DatumGetInt64(row.values[COLUMN_ERASURES]),
		.replaces = DatumGetInt32(row.values[COLUMN_REPLACES]),
		.has_older_rows = DatumGetBool(row.values[COLUMN_HAS_OLDER_ROWS]),
	};
	return consumer;
}

static Consumer *
read_consumer(int index, int count, const IndexBound *bounds)
{
	RowCopy row;

	log_lock_first();
	row =
		store_table_fetch_with(&consumers, index, LATEST_ROWS, ForwardScanDirection, count, bounds);
	return row.exists ? consumer_from_row(row) : NULL;
}

static Consumer *
read_generation(const text *name, int32 replaces)
{
	return read_consumer(CONSUMERS_BY_NAME,
						 COUNTED_BOUNDS(BOUND_EQUAL(0, PointerGetDatum(name)),
										BOUND_EQUAL(1, Int32GetDatum(replaces))));
}

/* NULL if there is none.  Neither this nor the next three take a lock on what they find. */
Consumer *
consumer_with_id(int32 id)
{
	return read_consumer(CONSUMERS_BY_ID, COUNTED_BOUNDS(BOUND_EQUAL(0, Int32GetDatum(id))));
}

Consumer *
consumer_successor(const Consumer *consumer)
{
	return consumer->is_subscription ? NULL : read_generation(consumer->name, consumer->id);
}

Consumer *
consumer_newest(Consumer *consumer)
{
	Consumer *successor = consumer_successor(consumer);

	return successor != NULL ? successor : consumer;
}

/* The consumer, and then its successor if it has one. */
List *
consumer_generations(Consumer *consumer)
{
	return list_append_unique_ptr(list_make1(consumer), consumer_newest(consumer));
}

bool
consumer_erasures_are_seen(const Consumer *consumer, Snapshot snapshot)
{
	RowCopy row = store_table_fetch(&consumers, CONSUMERS_BY_ID, snapshot, ForwardScanDirection,
									BOUND_EQUAL(0, Int32GetDatum(consumer->id)));

	return row.exists && DatumGetInt64(row.values[COLUMN_ERASURES]) == consumer->erasures;
}

void
consumer_lock(int32 id, LOCKMODE lock)
{
	/* First, since workers give way to a waiter too, and its wait may end in an error. */
	if (lock == ExclusiveLock)
	{
		PreventCommandIfReadOnly("a change to a projection or subscription");
		store_ask_activation();
		topic_signal_at_end(TOPIC_DEFINITIONS);
		topic_signal_at_end(TOPIC_REQUEST(id));
		topic_signal_at_end(TOPIC_PROGRESS(id));
	}
	lock_with_right_of_way(STORE_LOCK_CONSUMER, id, lock);
}

/* The caller reads the consumer afterwards. */
bool
consumer_try_lock_partition(int32 id, int partition)
{
	return store_try_lock(STORE_LOCK_CONSUMER, id, ShareLock) &&
		   store_try_lock(STORE_LOCK_PARTITION, PARTITION_LOCK_KEY(id, partition), ExclusiveLock);
}

Consumer *
consumer_named(text *name, ConsumerKind kind, LOCKMODE lock, bool missing_ok)
{
	Consumer *consumer = read_generation(name, 0);
	Consumer *successor;

	/* While we wait, it may change, or be dropped and its name be used again. */
	for (int32 locked = 0; consumer != NULL && lock != NoLock && consumer->id != locked;)
	{
		bool was_held;

		require_not_running(consumer->id, consumer->name);
		locked = consumer->id;
		was_held = store_holds_lock(STORE_LOCK_CONSUMER, locked, lock);
		consumer_lock(locked, lock);
		if (!was_held)
			consumer = read_generation(name, 0);
	}

	if (consumer != NULL && lock != NoLock && (successor = consumer_successor(consumer)) != NULL)
		consumer_lock(successor->id, lock);

	if (consumer != NULL && (kind == ANY_CONSUMER || kind == consumer_kind(consumer)))
		return consumer;
	if (consumer != NULL || !missing_ok)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("%s \"%s\" does not exist", kind_names[kind], text_to_cstring(name)),
				consumer
					? errhint("That is the name of a %s.", kind_names[consumer_kind(consumer)])
					: errhint("The views event_store.projections and event_store.subscriptions "
							  "list the names."));
	return NULL;
}

text *
consumer_key(Consumer *consumer, text *key)
{
	return key == NULL || consumer->is_subscription ? key : consumer_key_hook(consumer, key);
}

char *
consumer_label(const Consumer *consumer)
{
	return psprintf("%s \"%s\"", kind_names[consumer_kind(consumer)],
					text_to_cstring(consumer->name));
}

/* From rows of an id, a partition, and the categories whose appends wake the task: NULL for all. */
List *
consumer_tasks(QueryResult rows, bool woken_by_progress)
{
	List *tasks = NIL;

	for (uint64 i = 0; i < rows.count; i++)
	{
		TaskSpec *task = palloc0(sizeof(TaskSpec));

		task->consumer = DatumGetInt32(query_value(rows, i, 0));
		task->partition = DatumGetInt32(query_value(rows, i, 1));
		add_category_topics(&task->topics, category_set(query_array(rows, i, 2), "categories"));
		if (woken_by_progress)
			topic_set_add(&task->topics, TOPIC_PROGRESS(task->consumer));
		tasks = lappend(tasks, task);
	}
	return tasks;
}

EventFilter
consumer_filter(const Consumer *consumer)
{
	EventFilter filter = ALL_EVENTS;

	filter.categories = consumer->categories;
	filter.types = consumer->types;
	filter.after = consumer->start_after;
	return filter;
}
