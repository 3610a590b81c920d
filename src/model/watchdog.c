/*
 * watchdog.c
 *		Cancelling a projection's code when it makes no progress.
 *
 * Arming a timer for each event would cost more than most reducers.  One timer ticks instead, and
 * each event sets the count of ticks back to zero.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/latch.h"
#include "utils/timeout.h"
#include "utils/timestamp.h"

#include "consumer/failure.h"
#include "core/settings.h"
#include "core/subtransaction.h"
#include "model/watchdog.h"

#define TICKS_PER_TIMEOUT 8

volatile sig_atomic_t watchdog_idle_ticks;

static volatile sig_atomic_t has_fired;
static bool installed;
static TimeoutId timer;

static void
tick(void)
{
	if (++watchdog_idle_ticks <= TICKS_PER_TIMEOUT)
		return;

	/* The code has caught the cancel and gone on.  Ending the process cannot be caught. */
	if (watchdog_idle_ticks > 2 * TICKS_PER_TIMEOUT)
		ProcDiePending = true;
	has_fired = true;
	QueryCancelPending = true;
	InterruptPending = true;
	SetLatch(MyLatch);
}

void
watchdog_install(void)
{
	timer = RegisterTimeout(USER_TIMEOUT, tick);
	installed = true;
}

static void
watchdog_start(void)
{
	int tick_ms = setting_reducer_timeout_ms / TICKS_PER_TIMEOUT;

	if (!installed)
		return;
	watchdog_idle_ticks = 0;
	enable_timeout_every(timer, TimestampTzPlusMilliseconds(GetCurrentTimestamp(), tick_ms),
						 tick_ms);
}

/* Returns whether it has cancelled anything since the start. */
bool
watchdog_stop(void)
{
	bool fired;

	if (!installed)
		return false;
	disable_timeout(timer, false);
	fired = has_fired;
	has_fired = false;
	if (fired)
		QueryCancelPending = false;
	return fired;
}

/*
 * Like attempt(), but cancels an event that outlasts event_store.reducer_timeout.  Calls do not
 * nest.
 */
ErrorData *
attempt_watched(void (*work)(void *arg), void *arg, MemoryContext context)
{
	ErrorData *error;

	watchdog_start();
	error = attempt(work, arg, context);
	if (watchdog_stop() && error != NULL && error->sqlerrcode == ERRCODE_QUERY_CANCELED)
	{
		error->message_id = EVENT_TIMED_OUT;
		error->message =
			psprintf("timed out: one event took longer than event_store.reducer_timeout "
					 "(%d ms)",
					 setting_reducer_timeout_ms);
	}
	return error;
}
