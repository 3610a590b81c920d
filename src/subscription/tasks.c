/*
 * tasks.c
 *		The workers' jobs for subscriptions.
 *
 * An ack moves a checkpoint to an event that was delivered.  A partition that is owed nothing gets
 * no ack, so a worker moves it over the events of other partitions, other types and parked streams.
 * receive cannot: it would have to keep that partition locked while it waits.
 *
 * Notifications come from a worker because NOTIFY serializes the commits of all who use it.
 */
#include "postgres.h"

#include "core/lock.h"
#include "core/query.h"
#include "subscription/partition.h"
#include "subscription/tasks.h"

#define IDLE_REST_MS 200
#define NOTIFY_REST_MS 20

/* Consumers wait for the partitions that a run has moved, so it has to be short. */
#define MAX_PASSED_PER_RUN 32768

static List *
list_tasks(bool with_channel_only)
{
	return consumer_tasks(
		store_query("SELECT c.id, 0, c.categories FROM event_store.consumers c"
					" JOIN event_store.subscription_definitions d ON d.consumer = c.id"
					" WHERE NOT c.paused AND (NOT $1 OR d.notify_channel IS NOT NULL)",
					ARG_BOOL(with_channel_only)),
		true);
}

List *
subscription_idle_tasks(void)
{
	return list_tasks(false);
}

List *
subscription_notify_tasks(void)
{
	return list_tasks(true);
}

/* NULL if the task has been overtaken by a change.  Whoever holds the lock sends a request. */
static Consumer *
running_subscription(const TaskSpec *task)
{
	Consumer *consumer = store_try_lock(STORE_LOCK_CONSUMER, task->consumer, ShareLock)
							 ? consumer_with_id(task->consumer)
							 : NULL;

	return consumer != NULL && consumer->is_subscription && !consumer->paused ? consumer : NULL;
}

/* Reads up to the first event that is owed, and returns whether there is one. */
static bool
peek(Inbox *inbox, Partition *partition, const Feed *feed)
{
	bool has_event;

	*inbox = partition_inbox(partition, feed);
	inbox->max_passed =
		Max(MAX_PASSED_PER_RUN / partition->consumer->partitions, 2 * ROUTES_PER_STRETCH);
	inbox_open(inbox);
	has_event = inbox_next(inbox) != NULL;
	inbox_close(inbox);
	return has_event;
}

/* Returns whether there is more to pass over. */
static bool
move_partition(Partition *partition, const Feed *feed)
{
	Inbox inbox;

	while (!peek(&inbox, partition, feed) && !inbox.gave_up &&
		   partition_turn_is_over(partition, feed))
		;
	if (inbox.passed <= inbox.filter.after)
		return false;
	partition_advance(partition, inbox.passed);
	return inbox.gave_up;
}

TaskOutcome
subscription_move_idle_partitions(const TaskSpec *task)
{
	Consumer *consumer = running_subscription(task);
	TaskOutcome outcome = {.rest_ms = IDLE_REST_MS};
	Feed feed;

	if (consumer == NULL)
		return (TaskOutcome){};
	feed = feed_open(consumer->categories, 0, FEED_LATEST);
	for (int number = 0; number < consumer->partitions; number++)
	{
		uint64 key = PARTITION_LOCK_KEY(consumer->id, number);
		Partition partition;

		if (!store_try_lock(STORE_LOCK_PARTITION, key, ExclusiveLock))
		{
			outcome.again = true;
			continue;
		}
		partition_open(&partition, consumer, number);
		if (partition.checkpoint != NULL && partition.lease.receipt == NULL &&
			move_partition(&partition, &feed))
			outcome = (TaskOutcome){.again = true};
		if (!partition_close(&partition))
			store_unlock(STORE_LOCK_PARTITION, key, ExclusiveLock);
	}
	feed_close(&feed);
	return outcome;
}

/* Would receive get something now?  If not, lowers *due_at to when a lease or a rest ends. */
static bool
has_events_to_lease(const Consumer *consumer, TimestampTz *due_at)
{
	Feed feed = feed_open(consumer->categories, 0, FEED_LATEST);
	bool found = false;

	for (int number = 0; number < consumer->partitions; number++)
	{
		Partition partition;
		Inbox inbox;

		partition_open(&partition, consumer, number);
		if (lease_is_running(&partition.lease))
			*due_at = Min(*due_at, partition.lease.busy_until);
		else if (!found && partition.checkpoint != NULL)
			found = partition_turn_to_rested(&partition, 0) || peek(&inbox, &partition, &feed);
		*due_at = Min(*due_at, partition.next_retry_at);
		(void) partition_close(&partition);
	}
	feed_close(&feed);
	return found;
}

TaskOutcome
subscription_notify(const TaskSpec *task)
{
	Consumer *consumer = running_subscription(task);
	TimestampTz due_at = DT_NOEND;

	if (consumer != NULL && has_events_to_lease(consumer, &due_at))
		store_query("SELECT pg_notify(notify_channel, $2) FROM event_store.subscription_definitions"
					" WHERE consumer = $1 AND notify_channel IS NOT NULL",
					ARG_INT4(consumer->id), ARG_TEXT(consumer->name));
	return (TaskOutcome){.rest_ms = NOTIFY_REST_MS, .due_at = due_at != DT_NOEND ? due_at : 0};
}
