/*
 * define.c
 *		Creating, changing and removing what projections and subscriptions have in common.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/datum.h"

#include "append/activation.h"
#include "consumer/consumer.h"
#include "consumer/running.h"
#include "core/arguments.h"
#include "core/lock.h"

#define MAX_FILTER_NAMES 10000

/* Names and ids share one kind of lock. */
#define NAME_LOCK_KEY(name) (name_key(name) | UINT64CONST(1) << 63)

/* Keeps others from creating, redefining or dropping a consumer of that name until we commit. */
void
consumer_lock_name(const text *name)
{
	PreventCommandIfReadOnly("a change to a projection or subscription");
	log_lock_first();
	store_lock(STORE_LOCK_CONSUMER, NAME_LOCK_KEY(name), ExclusiveLock);
}

/*
 * Locks the name.  Returns the consumer that has it already, itself not locked, since a definition
 * that changes nothing should stop nothing.
 */
Consumer *
consumer_claim_name(text *name, ConsumerKind kind)
{
	Consumer *existing;

	consumer_lock_name(name);
	existing = consumer_named(name, ANY_CONSUMER, NoLock, true);
	if (existing != NULL && consumer_kind(existing) != kind)
		ereport(ERROR, errcode(ERRCODE_DUPLICATE_OBJECT),
				errmsg("%s already exists", consumer_label(existing)),
				errhint("Projections and subscriptions share one set of names."));
	return existing;
}

/* A list of categories or types, sorted and without repeats, so that equal filters are equal. */
ArrayType *
filter_argument(FunctionCallInfo fcinfo, int number, const char *name)
{
	ArrayType *names = OPTIONAL_ARRAY(number);
	Datum *elements;
	int count;

	if (names == NULL)
		return NULL;
	elements = text_array_elements(names, name, &count);
	if (count == 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%s must not be empty", name),
				errhint("It would match nothing. Leave it NULL instead."));
	if (count > MAX_FILTER_NAMES)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("%s has too many names: %d", name, count),
				errhint("Use at most %d.", MAX_FILTER_NAMES));
	for (int i = 0; i < count; i++)
		(void) checked_name(DatumGetTextPP(elements[i]), psprintf("a name in %s", name));

	return DatumGetArrayTypeP(query_value(
		store_query("SELECT ARRAY(SELECT DISTINCT n COLLATE \"C\" FROM unnest($1) n ORDER BY 1)",
					ARG_POINTER(TEXTARRAYOID, names)),
		0, 0));
}

int
partitions_argument(FunctionCallInfo fcinfo, int number)
{
	int partitions = REQUIRED_INT32(number, "partitions");

	if (partitions < 1 || partitions > MAX_PARTITIONS)
		ereport(ERROR,
				errcode(partitions < 1 ? ERRCODE_INVALID_PARAMETER_VALUE
									   : ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("cannot have %d partitions", partitions),
				errhint("Use 1 to %d.", MAX_PARTITIONS));
	return partitions;
}

/* For the results of filter_argument. */
bool
same_names(ArrayType *a, ArrayType *b)
{
	return a == NULL || b == NULL
			   ? a == b
			   : datum_image_eq(PointerGetDatum(a), PointerGetDatum(b), false, -1);
}

/* Stores its definition, giving it an id and its lock if it is new.  Leaves checkpoints alone. */
void
consumer_save(Consumer *consumer)
{
	consumer->categories = category_set(consumer->category_names, "categories");
	consumer->types = type_set(consumer->type_names);
	if (consumer->id == 0)
	{
		consumer->id = (int32) store_next_id("consumer_ids");
		consumer_lock(consumer->id, ExclusiveLock);
	}
	store_query("INSERT INTO event_store.consumers"
				" VALUES ($1, $2, $3, NULL, NULL, 0, $4, false, $5, $6, $7, $8, $9)"
				" ON CONFLICT (id) DO UPDATE SET partitions = $2, start_after = $3,"
				"  categories = $6, types = $7, has_older_rows = $9",
				ARG_INT4(consumer->id), ARG_INT4(consumer->partitions),
				ARG_INT8(consumer->start_after), ARG_BOOL(consumer->is_subscription),
				ARG_TEXT(consumer->name), ARG_POINTER(TEXTARRAYOID, consumer->category_names),
				ARG_POINTER(TEXTARRAYOID, consumer->type_names), ARG_INT4(consumer->replaces),
				ARG_BOOL(consumer->has_older_rows));
}

void
consumer_set_paused(int32 id, bool paused)
{
	store_query("UPDATE event_store.consumers SET paused = $2 WHERE id = $1 AND paused <> $2",
				ARG_INT4(id), ARG_BOOL(paused));
}

void
consumer_remove(const Consumer *consumer)
{
	require_not_running(consumer->id, consumer->name);
	store_query("WITH a AS (DELETE FROM event_store.checkpoints WHERE consumer = $1),"
				" b AS (DELETE FROM event_store.parked_keys WHERE consumer = $1),"
				" c AS (DELETE FROM event_store.skips WHERE consumer = $1)"
				" DELETE FROM event_store.consumers WHERE id = $1",
				ARG_INT4(consumer->id));
}

/*
 * An erasure must know every consumer and its filter.  So call the first of these before a consumer
 * comes to read other events than it did, and the second before erasing.  Neither waits for its own
 * kind.  Both come before any other lock, so that whoever waits here holds up nobody else.
 */
void
erasure_wait_out(void)
{
	store_lock(STORE_LOCK_CONSUMER, ALL_DEFINITIONS, ShareLock);
}

void
definitions_wait_out(void)
{
	store_lock(STORE_LOCK_CONSUMER, ALL_DEFINITIONS, RowExclusiveLock);
}
