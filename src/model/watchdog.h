/*
 * watchdog.h
 *		Cancelling a projection's code when it makes no progress.
 */
#ifndef MODEL_WATCHDOG_H
#define MODEL_WATCHDOG_H

#include <signal.h>

extern volatile sig_atomic_t watchdog_idle_ticks;

/* Only workers install it.  Elsewhere these do nothing, and statement_timeout applies. */
extern void watchdog_install(void);
extern ErrorData *attempt_watched(void (*work)(void *arg), void *arg, MemoryContext context);
extern bool watchdog_stop(void);

static inline void
watchdog_note_progress(void)
{
	watchdog_idle_ticks = 0;
}

#endif
