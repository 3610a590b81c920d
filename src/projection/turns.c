/*
 * turns.c
 *		Making a handler's partitions take turns while they get in each other's way.
 *
 * A batch holds every stream and row that its handler has written until it commits.  Two batches
 * that write the same ones in different orders deadlock, and the server takes a second to notice.
 *
 * So a batch that runs beside its siblings never waits for another transaction: it is cancelled
 * instead.  For a while its worker then runs that consumer's batches alone, as if there were one
 * partition, and those may wait.  The while doubles if the trouble comes straight back.
 *
 * A short lock_timeout would not do, since a handler's EXCEPTION WHEN OTHERS would catch that.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/latch.h"
#include "utils/timeout.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "consumer/consumer.h"
#include "core/lock.h"
#include "core/subtransaction.h"
#include "projection/turns.h"

#define CHECK_INTERVAL_MS 2
#define SHORTEST_ALONE_MS 50
#define LONGEST_ALONE_MS 2000

/* Consumers whose ids differ by a multiple of this share an entry, which costs a cancelled batch. */
#define REMEMBERED_CONSUMERS 64

typedef struct Contention
{
	int32 consumer;
	int alone_ms;
	TimestampTz alone_until;
} Contention;

static Contention contentions[REMEMBERED_CONSUMERS];
static volatile sig_atomic_t has_cancelled;

bool
turn_take(int32 consumer)
{
	const Contention *contention = &contentions[consumer % REMEMBERED_CONSUMERS];
	bool alone =
		contention->consumer == consumer && GetCurrentTimestamp() < contention->alone_until;

	store_lock(STORE_LOCK_PARTITION, PARTITION_LOCK_KEY(consumer, TURN_PARTITION),
			   alone ? ExclusiveLock : ShareLock);
	return alone;
}

static void
note_contention(int32 consumer)
{
	Contention *last = &contentions[consumer % REMEMBERED_CONSUMERS];
	TimestampTz now = GetCurrentTimestamp();
	bool came_back = last->consumer == consumer &&
					 now < TimestampTzPlusMilliseconds(last->alone_until, last->alone_ms);
	int alone_ms = came_back ? Min(2 * last->alone_ms, LONGEST_ALONE_MS) : SHORTEST_ALONE_MS;

	*last = (Contention){consumer, alone_ms, TimestampTzPlusMilliseconds(now, alone_ms)};
}

/* This is a signal handler.  Rows and streams are waited for by these kinds of lock. */
static void
cancel_if_waiting(void)
{
	uint32 wait_event = *(volatile uint32 *) my_wait_event_info;

	if (has_cancelled || (wait_event != (PG_WAIT_LOCK | LOCKTAG_TRANSACTION) &&
						  wait_event != (PG_WAIT_LOCK | LOCKTAG_TUPLE) &&
						  wait_event != (PG_WAIT_LOCK | LOCKTAG_ADVISORY)))
		return;
	has_cancelled = true;
	QueryCancelPending = true;
	InterruptPending = true;
	SetLatch(MyLatch);
}

ErrorData *
attempt_giving_way(int32 consumer, void (*work)(void *arg), void *arg, bool *gave_way)
{
	static TimeoutId timer = MAX_TIMEOUTS;
	ErrorData *error;

	if (timer == MAX_TIMEOUTS)
		timer = RegisterTimeout(USER_TIMEOUT, cancel_if_waiting);
	has_cancelled = false;
	enable_timeout_every(timer,
						 TimestampTzPlusMilliseconds(GetCurrentTimestamp(), CHECK_INTERVAL_MS),
						 CHECK_INTERVAL_MS);
	error = attempt(work, arg, CurrentMemoryContext);
	disable_timeout(timer, false);

	/* The wait may have ended, and the work with it, before the cancel was noticed. */
	*gave_way = has_cancelled && error != NULL;
	if (has_cancelled)
	{
		QueryCancelPending = false;
		note_contention(consumer);
	}
	return error;
}
