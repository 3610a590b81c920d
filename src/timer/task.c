/*
 * task.c
 *		The workers' job of firing timers.
 *
 * A turn locks the free streams that have a timer due, and then goes round them, one timer at a time.
 * So a stream with many timers does not keep the others waiting.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "storage/proc.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "append/stream_lock.h"
#include "consumer/failure.h"
#include "core/pause.h"
#include "model/watchdog.h"
#include "projection/batch.h"
#include "timer/fire.h"
#include "timer/task.h"

/* Appends to a turn's streams wait for it, and so do the readers of their categories. */
#define MAX_STREAMS_PER_TURN 1000
#define TURN_MS 50
#define LOCK_TIMEOUT "50ms"

/* Too many committed subtransactions slow down everybody's snapshots. */
#define MAX_RUNS_PER_TURN 48

/* Spares writers that set many timers a wake-up for each. */
#define REST_MS 2

/* Nothing tells us when a stream comes free.  The longer it has been busy, the less often we look. */
#define LONGEST_LOOK_MS 100

#define FIRST_BACK_OFF_MS 100
#define LONGEST_BACK_OFF_MS 30000

/* An idle worker leaves, so before a timer that far off the task wakes early, and has one started. */
#define FAR_OFF_MS 2000
#define HEAD_START_MS 500

typedef struct Turn
{
	TimestampTz now;
	TimestampTz deadline;
	TimestampTz wake_at;	  /* for the timers that it leaves alone */
	List *queue;			  /* of DueTimer, whose streams are ours */
	bool others_have_written; /* so what is known of those streams may be out of date */

	/* A run is one subtransaction, which fires from "next" to the deadline, or else up to "end". */
	int next;
	int end;
} Turn;

#define UNTIL_DEADLINE (-1)

static TimestampTz
next_look_at(const Turn *turn, const Timer *timer)
{
	long late_ms =
		TimestampDifferenceMilliseconds(Max(timer->wake_at, turn->now - USECS_PER_HOUR), turn->now);

	return TimestampTzPlusMilliseconds(turn->now, Min(late_ms / 4, LONGEST_LOOK_MS));
}

static bool
queue_if_free(const Timer *timer, void *arg)
{
	Turn *turn = arg;
	DueTimer *due;

	if (timer->wake_at > turn->now || list_length(turn->queue) == MAX_STREAMS_PER_TURN)
	{
		turn->wake_at = Min(turn->wake_at, Max(timer->wake_at, turn->now));
		return false;
	}
	due = due_timer(timer);
	if (try_lock_stream(due->stream, &due->known))
		turn->queue = lappend(turn->queue, due);
	else
		turn->wake_at = Min(turn->wake_at, next_look_at(turn, timer));
	return true;
}

static bool
run_goes_on(const Turn *turn, int first)
{
	if (turn->next >= list_length(turn->queue))
		return false;
	if (turn->end != UNTIL_DEADLINE)
		return turn->next < turn->end;
	return turn->next == first || GetCurrentTimestamp() < turn->deadline;
}

/* The queue's entries stay as they are, since the run may be undone. */
static void
fire_next(Turn *turn, MemoryContext scratch)
{
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	const DueTimer *due = list_nth(turn->queue, turn->next);
	Timer *timer = timer_still_due(due, turn->now);
	Stream known = due->known;
	Firing firing = {};

	if (timer != NULL)
		firing = timer_fire(timer, turn->others_have_written ? NULL : &known);
	turn->others_have_written |= firing.others_have_written;
	MemoryContextSwitchTo(caller);
	if (firing.next != NULL && firing.next->due_at <= turn->now)
	{
		DueTimer *following = due_timer(firing.next);

		following->known = known;
		following->known.name = following->stream;
		turn->queue = lappend(turn->queue, following);
	}
}

static void
run(void *arg)
{
	Turn *turn = arg;
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "timer", ALLOCSET_DEFAULT_SIZES);

	for (int first = turn->next; run_goes_on(turn, first); turn->next++)
	{
		CHECK_FOR_INTERRUPTS();
		watchdog_note_progress();
		fire_next(turn, scratch);
		MemoryContextReset(scratch);
	}
	MemoryContextDelete(scratch);
}

static void
note_failure(const Turn *turn, const DueTimer *due, const ErrorData *error)
{
	Timer *timer = timer_still_due(due, turn->now);
	int64 back_off_ms;

	if (timer == NULL)
		return;
	back_off_ms = Min((int64) FIRST_BACK_OFF_MS << Min(timer->attempts, 20), LONGEST_BACK_OFF_MS);
	if (timer->attempts == 0)
		timer->failing_since = turn->now;
	timer->attempts++;
	timer->error = failure_from(error, 0, NULL).message;
	timer->wake_at = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), back_off_ms);
	timer_update(timer);
}

/* Fires up to the first timer that fails, and notes that one.  Returns whether it fired any. */
static bool
fire_until_failure(Turn *turn)
{
	int first = turn->next;
	int length = list_length(turn->queue);
	const DueTimer *failed = NULL;
	ErrorData *failure = NULL;
	ErrorData *error;

	/* The error has undone those before it too, and any of them may fail the second time. */
	turn->end = UNTIL_DEADLINE;
	while (turn->end != first && (error = attempt_watched(run, turn, CurrentMemoryContext)) != NULL)
	{
		if (turn->next >= list_length(turn->queue))
			ReThrowError(error);
		failure = error;
		failed = list_nth(turn->queue, turn->next);
		turn->queue = list_truncate(turn->queue, length);
		turn->end = turn->next;
		turn->next = first;
	}
	if (failed != NULL)
	{
		note_failure(turn, failed, failure);
		turn->next++;
	}
	return turn->end != first;
}

static void
fire_queue(Turn *turn)
{
	int runs = 0;

	/* An inline projection's deferred check would fail the commit, with no timer to blame. */
	make_constraints_immediate();
	(void) set_config_option("lock_timeout", LOCK_TIMEOUT, PGC_SUSET, PGC_S_OVERRIDE,
							 GUC_ACTION_LOCAL, true, ERROR, false);
	pause_point("timer_streams_locked");

	turn->deadline = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), TURN_MS);
	do
		runs += fire_until_failure(turn);
	while (turn->next < list_length(turn->queue) && runs < MAX_RUNS_PER_TURN &&
		   GetCurrentTimestamp() < turn->deadline);

	/* Readers of a stream must not see an event that a crash would undo, and bring again. */
	ForceSyncCommit();
	pause_point("timers_fired");
}

TaskOutcome
timers_run_task(const TaskSpec *task)
{
	Turn turn = {.now = GetCurrentTimestamp(), .wake_at = DT_NOEND};

	timers_each_by_wake(queue_if_free, &turn);
	if (turn.queue != NIL)
	{
		fire_queue(&turn);
		return (TaskOutcome){.due_at = turn.now};
	}
	if (turn.wake_at == DT_NOEND)
		return (TaskOutcome){.rest_ms = REST_MS};
	if (turn.wake_at > TimestampTzPlusMilliseconds(turn.now, FAR_OFF_MS))
		turn.wake_at = TimestampTzPlusMilliseconds(turn.wake_at, -HEAD_START_MS);
	return (TaskOutcome){.rest_ms = REST_MS, .due_at = turn.wake_at};
}
