/*
 * erase.h
 *		Erasing protected values from timers that have yet to fire.
 */
#ifndef TIMER_ERASE_H
#define TIMER_ERASE_H

#include "types/personal.h"

/* Both lock the streams whose timers they change. */
extern void timers_forget(const Subject *subject);
extern void timers_scrub_error(text *stream);

#endif
