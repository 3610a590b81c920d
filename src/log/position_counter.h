/*
 * position_counter.h
 *		The sequence that positions are drawn from.
 */
#ifndef LOG_POSITION_COUNTER_H
#define LOG_POSITION_COUNTER_H

#include "log/event.h"

/* The last of the live events; all zero if there is none. */
typedef struct NewestEvent
{
	int64 position;
	TimestampTz recorded_at;
} NewestEvent;

extern bool counter_is_ready(const Table *events);
extern void counter_prepare(const Table *events, int64 highest_stored, NewestEvent newest);
extern void counter_forget(void);
extern void counter_draw(Event *events, int count);
extern int64 counter_last_drawn(void);

#endif
