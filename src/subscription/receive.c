/*
 * receive.c
 *		receive, which leases a partition and returns its next events.
 *
 * A call looks at the partitions, the one furthest behind first, until one has events to lease.
 * Between looks it sleeps, and holds no lock on the subscription.  Having changed a partition it
 * must keep that one's locks, so it then returns even with nothing to show.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "core/arguments.h"
#include "core/lock.h"
#include "core/result.h"
#include "core/subtransaction.h"
#include "subscription/commit.h"
#include "subscription/partition.h"
#include "types/present.h"

/*
 * When another's claim on a partition ends with no change, or by a rollback to a savepoint, nothing
 * is signalled.  So a call that was turned away looks again, at growing intervals.
 */
#define FIRST_RECHECK_MS 2
#define LONGEST_RECHECK_MS 1000

/* A failed upcast keeps its memory to the end of the look, so the rest is left to the next call. */
#define MAX_PARKED_PER_LOOK 48

enum
{
	DELIVERY_RECEIPT,
	DELIVERY_ATTEMPT,
	DELIVERY_EVENT,
	DELIVERY_COLUMN_COUNT = DELIVERY_EVENT + EVENT_FIELD_COUNT
};

typedef struct Request
{
	text *name;
	int max_count;
	int64 lease_us;
	FunctionCallInfo fcinfo;
	int recheck_ms;

	/* What the last look found. */
	int parked_count;
	bool delivered;
	bool changed;
	bool needs_new_snapshot;
	TimestampTz look_again_at;
} Request;

typedef struct Batch
{
	Request *request;
	Partition *partition;
	const Feed *feed;
	int64 presenting; /* the position of the event that is being upcast, or 0 */
	int64 passed;	  /* if the batch is empty: the last event that it has passed over */
} Batch;

static void
return_delivery(Request *request, const Partition *partition, const Event *event)
{
	Datum values[DELIVERY_COLUMN_COUNT];
	bool nulls[DELIVERY_COLUMN_COUNT] = {};

	values[DELIVERY_RECEIPT] = UUIDPGetDatum(partition->lease.receipt);
	values[DELIVERY_ATTEMPT] = Int32GetDatum(1 + partition_failures_of(partition, event->position));
	event_to_fields(event, &values[DELIVERY_EVENT], &nulls[DELIVERY_EVENT]);
	result_send(request->fcinfo, values, nulls);
}

static void
fill_batch(void *arg)
{
	Batch *batch = arg;
	Request *request = batch->request;
	Lease *lease = &batch->partition->lease;
	int limit = Min(request->max_count, lease->batch_limit > 0 ? lease->batch_limit : INT_MAX);
	Inbox inbox = partition_inbox(batch->partition, batch->feed);
	bool has_waited = false;
	Presenter presenter;
	const Event *event;

	inbox_open(&inbox);
	presenter_start(&presenter, true, inbox.source.snapshot);
	while (lease->event_count < limit && (event = inbox_next(&inbox)) != NULL)
	{
		batch->presenting = event->position;
		event = present(&presenter, event);
		batch->presenting = 0;

		if (lease->event_count++ == 0)
			lease_begin(lease, request->lease_us, batch->partition->consumer);
		lease->last_position = event->position;
		feed_let_out(event, &has_waited);
		return_delivery(request, batch->partition, event);
	}
	batch->passed = inbox.passed;
	inbox_close(&inbox);
}

/* Ends the batch before an event that cannot be upcast.  Returns the error, if there was one. */
static ErrorData *
try_to_fill_batch(Batch *batch)
{
	ErrorData *error;

	if (catalog_get()->upcasters.types == NIL)
	{
		fill_batch(batch);
		return NULL;
	}
	error = attempt(fill_batch, batch, CurrentMemoryContext);
	if (error != NULL && (batch->presenting == 0 || fault_of(error) != FAULT_OF_EVENT))
		ReThrowError(error);
	return error;
}

/* Returns whether to try again, since it has leased nothing but has changed what comes next. */
static bool
deliver(Request *request, Partition *partition, const Feed *feed)
{
	Lease *lease = &partition->lease;
	Batch batch = {request, partition, feed};
	ErrorData *error = try_to_fill_batch(&batch);

	if (lease->event_count == 0 && error == NULL)
		return partition_turn_is_over(partition, feed) ||
			   partition_turn_to_rested(partition, batch.passed);
	if (lease->event_count == 0)
	{
		partition_park_unreadable(partition, failure_from(error, batch.presenting, NULL));
		return ++request->parked_count < MAX_PARKED_PER_LOOK;
	}

	lease->key = partition->released != NULL ? partition->released->key : NULL;
	partition->lease_changed = request->delivered = true;
	return false;
}

static void
serve(Request *request, Partition *partition, const Feed *feed)
{
	const Lease *lease = &partition->lease;

	if (lease_is_running(lease))
		request->look_again_at = Min(request->look_again_at, lease->busy_until);

	/* The caller would not see what was written for the partition's earlier events. */
	else if (lease->is_newer_than_snapshot)
		request->needs_new_snapshot = true;
	else
	{
		if (lease->receipt != NULL)
			partition_expire_lease(partition);

		/* Retries alternate with the partition's batches, so that neither can starve the other. */
		if (lease->key == NULL)
			(void) partition_turn_to_rested(partition, 0);
		while (deliver(request, partition, feed))
			CHECK_FOR_INTERRUPTS();
		request->look_again_at = Min(request->look_again_at, partition->next_retry_at);
	}
}

static void
recheck_soon(Request *request)
{
	request->look_again_at =
		Min(request->look_again_at,
			TimestampTzPlusMilliseconds(GetCurrentTimestamp(), request->recheck_ms));
}

static void
look_at_partition(Request *request, const Consumer *consumer, int number, const Feed *feed)
{
	Partition partition;

	if (!partition_claim(consumer->id, number, false))
	{
		recheck_soon(request);
		return;
	}
	partition_open(&partition, consumer, number);
	if (partition.checkpoint != NULL)
		serve(request, &partition, feed);
	if (partition_close(&partition))
		request->changed = true;
	else
		partition_unclaim(consumer->id, number);
}

/*
 * Puts the partition that is furthest behind first, and returns its position.  That starves none,
 * and keeps them close enough together to share their routes.
 */
static int64
order_partitions(const Consumer *consumer, int *order)
{
	int64 positions[MAX_PARTITIONS] = {};

	order[0] = 0;
	if (consumer->partitions == 1 && !IsolationUsesXactSnapshot())
		return 0;
	for (int number = 0; number < consumer->partitions; number++)
	{
		Checkpoint *checkpoint = checkpoint_read(consumer, number);
		int place = number;

		positions[number] = checkpoint != NULL ? checkpoint->position : 0;
		for (; place > 0 && positions[order[place - 1]] > positions[number]; place--)
			order[place] = order[place - 1];
		order[place] = number;
	}
	return positions[order[0]];
}

static void
look_at_partitions(Request *request, const Consumer *consumer)
{
	int order[MAX_PARTITIONS] = {};
	int64 lowest = order_partitions(consumer, order);
	Feed feed = feed_open(consumer->categories, lowest, FEED_FOR_CALLER);

	request->needs_new_snapshot = feed.snapshot_is_behind;
	for (int i = 0; i < consumer->partitions && !request->delivered; i++)
		look_at_partition(request, consumer, order[i], &feed);
	feed_close(&feed);
}

/* Starts to listen first, so that whatever it misses is signalled. */
static void
look(Request *request)
{
	Consumer *consumer = consumer_named(request->name, SUBSCRIPTION, NoLock, false);
	int32 id = consumer->id;
	TopicSet topics = {};

	require_subscription_right(id);
	add_category_topics(&topics, consumer->categories);
	topic_set_add(&topics, TOPIC_PROGRESS(id));
	topics_listen(&topics);

	/* A change to the subscription is under way, or waits for its turn. */
	if (!store_try_lock(STORE_LOCK_CONSUMER, id, ShareLock))
	{
		recheck_soon(request);
		return;
	}
	consumer = consumer_with_id(id);
	if (consumer == NULL)
		recheck_soon(request);

	/* The caller's snapshot would show values that have been forgotten. */
	else if (IsolationUsesXactSnapshot() &&
			 !consumer_erasures_are_seen(consumer, GetTransactionSnapshot()))
		request->needs_new_snapshot = true;
	else if (!consumer->paused)
		look_at_partitions(request, consumer);
	if (!request->changed)
		store_unlock(STORE_LOCK_CONSUMER, id, ShareLock);
}

/* Returns false if the call is over. */
static bool
wait_for_news(Request *request, TimestampTz deadline)
{
	if (request->changed || request->needs_new_snapshot || GetCurrentTimestamp() >= deadline)
		return false;
	(void) topics_wait(Min(deadline, request->look_again_at), request->fcinfo);
	request->recheck_ms = GetCurrentTimestamp() < request->look_again_at
							  ? FIRST_RECHECK_MS
							  : Min(2 * request->recheck_ms, LONGEST_RECHECK_MS);
	return true;
}

PG_FUNCTION_INFO_V1(es_receive);
Datum
es_receive(PG_FUNCTION_ARGS)
{
	Request request = {.name = REQUIRED_NAME(0, "subscription"),
					   .max_count = REQUIRED_INT32(1, "max_count"),
					   .lease_us = lease_length_argument(fcinfo, 3),
					   .fcinfo = fcinfo,
					   .recheck_ms = FIRST_RECHECK_MS};
	TimestampTz deadline = deadline_argument(fcinfo, 2, "wait");
	bool could_be_lazy = commit_could_be_lazy();
	MemoryContext scratch;
	MemoryContext caller;

	if (request.max_count < 1)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("max_count must be at least 1"),
				errhint("Leave it out to get the default."));
	PreventCommandIfReadOnly("receive");
	InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);

	scratch = AllocSetContextCreate(CurrentMemoryContext, "receive", ALLOCSET_DEFAULT_SIZES);
	caller = MemoryContextSwitchTo(scratch);
	do
	{
		MemoryContextReset(scratch);
		request.look_again_at = DT_NOEND;
		look(&request);
	} while (wait_for_news(&request, deadline));
	topics_stop_listening();
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);

	if (could_be_lazy && request.changed)
		commit_lazily_unless_more_is_written();
	return (Datum) 0;
}
