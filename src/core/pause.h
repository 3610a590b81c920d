/*
 * pause.h
 *		Named places at which a test can stop a process, to bring about a race.
 */
#ifndef CORE_PAUSE_H
#define CORE_PAUSE_H

#include "core/settings.h"

extern void pause_while_locked(const char *name);

/* Not for a place that holds a spinlock or an LWLock, or is within a critical section. */
static inline void
pause_point(const char *name)
{
	if (unlikely(setting_pause_points))
		pause_while_locked(name);
}

#endif
