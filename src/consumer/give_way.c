/*
 * give_way.c
 *		Having a worker drop its batch, rather than wait for a lock while others wait for it.
 *
 * A migration alters a read model, and then redefines its projection.  In between, a worker takes the
 * projection's lock and waits for the table.  The server would need a second to end that deadlock,
 * and all readers of the table would wait too.  So a session that has to wait says so in shared memory,
 * and a worker that is waiting for a table or a row then cancels its work, to run it again later.
 *
 * A short lock_timeout would not do, since a handler's EXCEPTION WHEN OTHERS would catch that.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/ipc.h"
#include "storage/latch.h"
#include "utils/timeout.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "consumer/give_way.h"
#include "core/shared.h"
#include "core/subtransaction.h"

#define CHECK_INTERVAL_MS 2

static SharedStore *store;
static volatile GiveWayTo giving_way_to;
static volatile sig_atomic_t has_cancelled;

static void
stop_counting(int code, Datum count)
{
	pg_atomic_fetch_sub_u32((pg_atomic_uint32 *) DatumGetPointer(count), 1);
}

void
lock_with_right_of_way(StoreLock kind, uint64 key, LOCKMODE mode)
{
	pg_atomic_uint32 *count = kind == STORE_LOCK_CONSUMER ? &shared_store()->awaiting_consumers
														  : &shared_store()->awaiting_comparisons;

	if (MyBackendType == B_BG_WORKER)
		store_lock(kind, key, mode);
	else if (!store_try_lock(kind, key, mode))
	{
		pg_atomic_fetch_add_u32(count, 1);
		PG_ENSURE_ERROR_CLEANUP(stop_counting, PointerGetDatum(count));
		store_lock(kind, key, mode);
		PG_END_ENSURE_ERROR_CLEANUP(stop_counting, PointerGetDatum(count));
		stop_counting(0, PointerGetDatum(count));
	}
}

static bool
is_in_the_way(uint32 wait_event)
{
	bool holds_up_change = pg_atomic_read_u32(&store->awaiting_consumers) > 0;
	bool holds_up_comparison = giving_way_to == GIVE_WAY_TO_COMPARISONS &&
							   pg_atomic_read_u32(&store->awaiting_comparisons) > 0;

	switch (wait_event)
	{
		case PG_WAIT_LOCK | LOCKTAG_RELATION:
			return holds_up_change || holds_up_comparison;
		case PG_WAIT_LOCK | LOCKTAG_TRANSACTION:
		case PG_WAIT_LOCK | LOCKTAG_TUPLE:
			return holds_up_change || holds_up_comparison || giving_way_to == GIVE_WAY_TO_WRITERS;
		case PG_WAIT_LOCK | LOCKTAG_ADVISORY:
			return holds_up_comparison || giving_way_to == GIVE_WAY_TO_WRITERS;
		default:
			return false;
	}
}

/* This is a signal handler. */
static void
cancel_if_in_the_way(void)
{
	if (has_cancelled || !is_in_the_way(*(volatile uint32 *) my_wait_event_info))
		return;
	has_cancelled = true;
	QueryCancelPending = true;
	InterruptPending = true;
	SetLatch(MyLatch);
}

ErrorData *
attempt_giving_way(GiveWayTo whom, void (*work)(void *arg), void *arg, bool *gave_way)
{
	static TimeoutId timer = MAX_TIMEOUTS;
	ErrorData *error;

	store = shared_store();
	if (timer == MAX_TIMEOUTS)
		timer = RegisterTimeout(USER_TIMEOUT, cancel_if_in_the_way);
	giving_way_to = whom;
	has_cancelled = false;
	enable_timeout_every(timer,
						 TimestampTzPlusMilliseconds(GetCurrentTimestamp(), CHECK_INTERVAL_MS),
						 CHECK_INTERVAL_MS);
	error = attempt(work, arg, CurrentMemoryContext);
	disable_timeout(timer, false);

	/* The wait may have ended, and the work with it, before the cancel was noticed. */
	*gave_way = has_cancelled && error != NULL;
	if (has_cancelled)
		QueryCancelPending = false;
	return error;
}
