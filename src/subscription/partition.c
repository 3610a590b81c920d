/*
 * partition.c
 *		One partition of a subscription: its locks, and every change to where it stands.
 *
 * Fencing rests on locks alone.  A call claims the partition, reads its latest rows whatever the
 * isolation level, and if it changes them keeps the claim until its transaction ends.  So of an ack
 * and a redelivery one comes wholly first, and the other sees what it did.
 *
 * A claim is two locks.  Consumers compete for the first, and receive never waits for it.  The
 * second is the partition's usual lock, which a worker also takes, alone and briefly; receive does
 * wait for that, so that a worker never makes it come back empty.
 */
#include "postgres.h"

#include "core/errors.h"
#include "core/lock.h"
#include "core/query.h"
#include "core/text.h"
#include "subscription/partition.h"

#define FIRST_BACK_OFF_MS 100

/* With the default of 200 attempts, this makes an outage of six hours park nothing. */
#define LONGEST_BACK_OFF_MS 120000

/* The attempts that a partition spends on finding the event that makes its leases run out. */
#define MAX_ATTEMPTS_IN_PLACE 10

bool
partition_claim(int32 consumer, int number, bool wait)
{
	uint64 key = PARTITION_LOCK_KEY(consumer, number);

	if (wait)
		store_lock(STORE_LOCK_CLAIM, key, ExclusiveLock);
	else if (!store_try_lock(STORE_LOCK_CLAIM, key, ExclusiveLock))
		return false;
	store_lock(STORE_LOCK_PARTITION, key, ExclusiveLock);
	return true;
}

void
partition_unclaim(int32 consumer, int number)
{
	store_unlock(STORE_LOCK_PARTITION, PARTITION_LOCK_KEY(consumer, number), ExclusiveLock);
	store_unlock(STORE_LOCK_CLAIM, PARTITION_LOCK_KEY(consumer, number), ExclusiveLock);
}

/* A turn lasts while its events are out, or come again after a lease.  Then released streams go first. */
static void
choose_turn(Partition *partition)
{
	const Lease *lease = &partition->lease;
	List *released;

	if (lease->receipt != NULL || lease->failure_count > 0)
	{
		partition->released = lease->key ? parking_find(&partition->parking, lease->key) : NULL;
		return;
	}
	released = parking_released(&partition->parking, partition->checkpoint, 0, 1);
	partition->released = released != NIL ? linitial(released) : NULL;
}

void
partition_open(Partition *partition, const Consumer *consumer, int number)
{
	*partition = (Partition){.consumer = consumer,
							 .checkpoint = checkpoint_read(consumer, number),
							 .lease = lease_read(consumer->id, number),
							 .next_retry_at = DT_NOEND};
	parking_open(&partition->parking, consumer->id);
	if (partition->checkpoint != NULL)
		choose_turn(partition);
}

bool
partition_close(Partition *partition)
{
	parking_close(&partition->parking);

	/* The checkpoint shows an error only while a batch whose lease ran out is being tried again. */
	if (partition->lease_changed && partition->lease.failure_count == 0 &&
		partition->checkpoint->failure.sqlstate != NULL)
	{
		partition->checkpoint->failure = (Failure){};
		partition->checkpoint_changed = true;
	}
	if (partition->checkpoint_changed)
		checkpoint_save(partition->checkpoint);
	if (partition->lease_changed)
		lease_save(&partition->lease);
	return partition->checkpoint_changed || partition->lease_changed || partition->released_changed;
}

/* Describes the inbox of whoever's turn it is.  Without a feed, it ends where the receipt does. */
Inbox
partition_inbox(Partition *partition, const Feed *feed)
{
	return (Inbox){.consumer = partition->consumer,
				   .checkpoint = partition->checkpoint,
				   .parking = &partition->parking,
				   .released = partition->released,
				   .feed = feed,
				   .through = partition->lease.last_position};
}

/*
 * A receipt does not list its events, so they are read again.  They come out as they did for
 * receive, because nobody else parks a stream or moves the checkpoint while a receipt is out.
 */
ReceiptEvent
partition_find_in_receipt(Partition *partition, int64 position)
{
	Inbox inbox = partition_inbox(partition, NULL);
	ReceiptEvent found = {position};
	const Event *event;

	if (position > partition->lease.last_position)
		return found;
	inbox.consumer = lease_consumer(&partition->lease, partition->consumer);
	inbox_open(&inbox);
	while ((event = inbox_next(&inbox)) != NULL && event->position < position)
	{
		found.preceding_count++;
		found.preceding_position = event->position;
	}
	if (event != NULL && event->position == position)
		found.stream = text_copy(event->stream);
	inbox_close(&inbox);
	return found;
}

/* How many attempts at an event of the current turn have failed. */
int
partition_failures_of(const Partition *partition, int64 position)
{
	const ParkedKey *stream = partition->released;

	return lease_failures_of(&partition->lease, position) +
		   (stream != NULL && stream->failure.position == position ? stream->rest.attempts : 0);
}

/*
 * Gives the turn to the stream whose rest ended first, if there is one and no other turn is under
 * way.  The partition is owed nothing up to the position passed, and is moved there first: otherwise
 * each look during an outage would pass over all the events that have been held since it began.
 */
bool
partition_turn_to_rested(Partition *partition, int64 passed)
{
	ParkedKey *resting;

	if (partition->released != NULL || partition->lease.receipt != NULL ||
		partition->lease.failure_count > 0)
		return false;
	resting = parking_next_to_retry(&partition->parking, partition->checkpoint->partition);
	if (resting == NULL)
		return false;
	if (resting->rest.until > GetCurrentTimestamp())
	{
		partition->next_retry_at = resting->rest.until;
		return false;
	}
	if (passed > partition->checkpoint->position)
	{
		partition_advance(partition, passed);
		resting = parking_find(&partition->parking, resting->key);
	}
	Assert(checkpoint_owns(partition->checkpoint, SLOT_OF_KEY(resting->key)));
	partition->released = resting;

	/* If its event has made leases run out, another such lease must be known to be its fault. */
	if (text_equal(resting->failure.sqlstate,
				   cstring_to_text(unpack_sql_state(ERRCODE_LEASE_LOST))))
		partition->lease.batch_limit = 1;
	return true;
}

/* Moves the checkpoint of whoever's turn it is. */
void
partition_advance(Partition *partition, int64 position)
{
	if (partition->released != NULL)
	{
		partition->released->resume_after = position;

		/* A resting stream has got past the event that failed. */
		if (position < partition->released->failure.position ||
			!parked_key_release(partition->released))
			parked_key_save(partition->released);
		partition->released_changed = true;
		return;
	}
	if (partition->parking.any_parked)
	{
		Inbox inbox = partition_inbox(partition, NULL);

		inbox.through = position;
		inbox_count_held_events(&inbox);
	}
	checkpoint_advance(partition->checkpoint, position);
	partition->checkpoint_changed = true;
}

static bool
inbox_is_empty(Partition *partition)
{
	Inbox inbox = partition_inbox(partition, NULL);
	bool is_empty;

	inbox_open(&inbox);
	is_empty = inbox_next(&inbox) == NULL;
	inbox_close(&inbox);
	return is_empty;
}

/* Nothing is left to deliver in this turn, so its stream, if any, rejoins the partition. */
static void
end_turn(Partition *partition)
{
	if (partition->released != NULL)
		parked_key_remove(partition->released);
	lease_forget_failures(&partition->lease, MAX_POSITION);
	lease_end(&partition->lease);
	partition->lease_changed = true;
	choose_turn(partition);
}

/* The receipt's events up to that position, count of them, are done.  The last ends the lease. */
void
partition_acknowledge(Partition *partition, int64 position, int count)
{
	Lease *lease = &partition->lease;

	Assert(lease->receipt != NULL && position <= lease->last_position);

	/* If the receipt's stream has been deleted, it has no checkpoint left to move. */
	if (lease->key == NULL || partition->released != NULL)
		partition_advance(partition, position);

	partition->lease_changed = true;
	lease->event_count -= count;
	lease_forget_failures(lease, position);
	if (position == lease->last_position)
		lease_end(lease);

	if (partition->released != NULL && lease->receipt == NULL && inbox_is_empty(partition))
		end_turn(partition);
}

/*
 * Call this when the turn's inbox is empty.  If the turn was a stream's, that has caught up; and if
 * failures are on record, their events have been deleted.  In both cases this ends the turn and
 * returns true, and the next turn may have events.
 */
bool
partition_turn_is_over(Partition *partition, const Feed *feed)
{
	Lease *lease = &partition->lease;

	if (partition->released == NULL &&
		(lease->failure_count == 0 || lease_failures_of(lease, feed->bound + 1) > 0))
		return false;
	end_turn(partition);
	return true;
}

static int
max_attempts_of(const Consumer *consumer)
{
	return DatumGetInt32(query_value(
		store_query(
			"SELECT max_attempts FROM event_store.subscription_definitions WHERE consumer = $1",
			ARG_INT4(consumer->id)),
		0, 0));
}

/* Counts the events of the turn's stream between that position and the partition's checkpoint. */
static int64
count_events_behind(Partition *partition, int64 position)
{
	Inbox inbox = partition_inbox(partition, NULL);
	const Event *event;
	int64 count = 0;

	inbox_open(&inbox);
	while ((event = inbox_next(&inbox)) != NULL)
		count += event->position > position;
	inbox_close(&inbox);
	return count;
}

static TimestampTz
end_of_back_off(int attempts)
{
	return TimestampTzPlusMilliseconds(
		GetCurrentTimestamp(),
		Min((int64) FIRST_BACK_OFF_MS << Min(attempts - 1, 16), LONGEST_BACK_OFF_MS));
}

/*
 * Takes a stream out of its partition at the first event that is owed, which has failed, and ends
 * the turn.  The stream rests until retry_at, or with DT_NOEND is parked as a dead letter.  Now that
 * the culprit is known, earlier failures no longer count against the other events of their batches.
 */
static void
set_aside(Partition *partition, text *stream, Failure failure, TimestampTz retry_at)
{
	Lease *lease = &partition->lease;
	ParkedKey *parked = parked_key_get(lease->consumer, stream);
	int new_attempts = lease_failures_of(lease, failure.position);
	Rest rest = {retry_at, partition->checkpoint->partition,
				 partition_failures_of(partition, failure.position)};

	Assert(new_attempts > 0);
	if (partition->released == NULL)
		partition_advance(partition, failure.position);
	else if (parked->state != KEY_RESTING || parked->failure.position != failure.position)
		parked->held_events = count_events_behind(partition, failure.position);
	parked->resume_after = failure.position - 1;
	if (retry_at == DT_NOEND)
		parked_key_fail(parked, failure, new_attempts);
	else
		parked_key_rest(parked, failure, new_attempts, rest);
	partition->parking.any_parked = true;

	lease_forget_failures(lease, MAX_POSITION);
	lease_end(lease);
}

/* Counts an attempt against the events up to a position.  Returns how many that position has had. */
static int
add_failure(Partition *partition, int64 through)
{
	partition->lease_changed = true;
	lease_add_failure(&partition->lease, through);
	return partition_failures_of(partition, through);
}

/* With retry_at 0, the back-off doubles with each attempt. */
void
partition_reject(Partition *partition, ReceiptEvent event, const char *reason, TimestampTz retry_at)
{
	int attempts;

	if (event.preceding_count > 0)
		partition_acknowledge(partition, event.preceding_position, event.preceding_count);
	attempts = add_failure(partition, event.position);
	if (attempts >= max_attempts_of(partition->consumer))
		retry_at = DT_NOEND;
	else if (retry_at == 0)
		retry_at = end_of_back_off(attempts);
	set_aside(partition, event.stream,
			  failure_of(ERRCODE_RAISE_EXCEPTION, reason, event.position, NULL), retry_at);
}

/* The first event that is owed cannot be upcast.  Another attempt would only fail in the same way. */
void
partition_park_unreadable(Partition *partition, Failure failure)
{
	Event *event = event_at(failure.position, LATEST_ROWS);

	if (event == NULL)
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				errmsg("could not serialize access due to a concurrent deletion of a stream"),
				errhint("The transaction might succeed if retried."));
	(void) add_failure(partition, failure.position);
	set_aside(partition, event->stream, failure, DT_NOEND);
	choose_turn(partition);
}

/*
 * Nobody knows which event of the batch is to blame, if any.  It comes once more as it was, and is
 * then halved each time; last attempts are made alone.  Only an event that was alone has its stream
 * set aside.
 */
void
partition_expire_lease(Partition *partition)
{
	Lease *lease = &partition->lease;
	bool was_alone = lease->event_count == 1;
	Failure failure = failure_of(ERRCODE_LEASE_LOST, "the lease ran out",
								 was_alone ? lease->last_position : 0, NULL);
	int attempts = add_failure(partition, lease->last_position);
	int max_attempts = max_attempts_of(partition->consumer);
	int max_in_place = Min(max_attempts, MAX_ATTEMPTS_IN_PLACE);
	text *culprit = was_alone && attempts >= max_in_place
						? partition_find_in_receipt(partition, lease->last_position).stream
						: NULL;

	if (culprit != NULL)
		set_aside(partition, culprit, failure,
				  attempts >= max_attempts ? DT_NOEND : end_of_back_off(attempts));
	else
	{
		partition->checkpoint->failure = failure;
		partition->checkpoint_changed = true;
		if (attempts + 1 >= max_in_place)
			lease->batch_limit = 1;
		else if (attempts > 1)
			lease->batch_limit = lease->event_count - lease->event_count / 2;
		else
			lease->batch_limit = lease->event_count;
		lease_end(lease);
	}
	choose_turn(partition);
}
