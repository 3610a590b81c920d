/*
 * table.h
 *		A timer in memory, and the table that stores it.
 */
#ifndef TIMER_TABLE_H
#define TIMER_TABLE_H

#include "utils/array.h"

#include "log/event.h"

typedef struct Timer
{
	Event event; /* only what an append is given */
	text *name;
	TimestampTz due_at;
	ArrayType *unless; /* or NULL */
	int64 since_version;
	bool has_erased_values;

	/* All zero unless it is its stream's first. */
	TimestampTz wake_at;
	TimestampTz failing_since;
	int32 attempts;
	text *error;

	ItemPointerData row;
} Timer;

/* The caller has locked the stream.  A timer that is returned is a copy, or NULL for none. */
extern Timer *timer_named(text *stream, text *name);
extern Timer *timer_first(text *stream);
extern void timer_set(Timer *timer);
extern void timer_update(Timer *timer);
extern void timer_wake_when_due(Timer *timer);
extern Timer *timer_remove(Timer *timer);
extern void timers_remove_of_stream(text *stream);

/* By the latest committed rows.  They need no lock. */
extern bool stream_has_timers(text *stream);
extern bool stream_has_failing_timer(text *stream);

/*
 * These show the latest committed timers, and lock nothing, until the visitor returns false.  A timer
 * points into its row, so its values may be toasted, and it holds only during the call.
 */
typedef bool (*TimerVisitor)(const Timer *timer, void *arg);

extern void timers_each(TimerVisitor visit, void *arg);
extern void timers_each_failing(TimerVisitor visit, void *arg);
extern void timers_each_by_wake(TimerVisitor visit, void *arg);

#endif
