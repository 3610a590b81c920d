/*
 * fire.h
 *		Turning a timer into its event.
 */
#ifndef TIMER_FIRE_H
#define TIMER_FIRE_H

#include "timer/table.h"

/* A stream's first timer, as it was seen without the stream's lock. */
typedef struct DueTimer
{
	text *stream;
	TimestampTz due_at;
} DueTimer;

extern DueTimer *due_timer(const Timer *timer);
extern Event timer_event(const Timer *timer);

/* The caller has locked the stream. */
extern Timer *timer_still_due(const DueTimer *due, TimestampTz now);
extern bool timer_fire(Timer *timer, Timer **next);

/* For settle.  These wait for streams, and raise what an append raises. */
extern int64 timers_prepare_to_settle(TimestampTz as_of);
extern bool timers_fire_earliest(TimestampTz as_of, int64 *appended);

#endif
