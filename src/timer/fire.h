/*
 * fire.h
 *		Turning a timer into its event.
 */
#ifndef TIMER_FIRE_H
#define TIMER_FIRE_H

#include "log/stream.h"
#include "timer/table.h"

/* A stream's first timer, as it was seen without the stream's lock. */
typedef struct DueTimer
{
	text *stream;
	text *name;
	Stream known; /* once it is locked; if this exists, it spares the append a probe */
} DueTimer;

typedef struct Firing
{
	bool has_appended;
	bool others_have_written; /* an inline projection has, and so maybe to any stream */
	Timer *next;			  /* what followed it, before they did */
} Firing;

extern DueTimer *due_timer(const Timer *timer);
extern Event timer_event(const Timer *timer);

/* The caller has locked the stream. */
extern Timer *timer_still_due(const DueTimer *due, TimestampTz now);
extern bool timer_is_called_off(const Timer *timer);
extern Firing timer_fire(Timer *timer, Stream *known);

/* For settle.  These wait for streams, and raise what an append raises. */
extern int64 timers_prepare_to_settle(TimestampTz as_of);
extern bool timers_fire_earliest(TimestampTz as_of, int64 *appended);

#endif
