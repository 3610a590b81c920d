/*
 * give_way.h
 *		Having a worker drop its batch, rather than wait for a lock while others wait for it.
 */
#ifndef CONSUMER_GIVE_WAY_H
#define CONSUMER_GIVE_WAY_H

#include "core/lock.h"

/* Work always gives way to a session that waits for a consumer.  These add to that. */
typedef enum GiveWayTo
{
	GIVE_WAY_TO_CHANGES,
	GIVE_WAY_TO_WRITERS,	 /* whoever holds a row or a stream that the work needs */
	GIVE_WAY_TO_COMPARISONS, /* a session that is ending a rebuild itself */
} GiveWayTo;

/* For a consumer's lock, or a comparison's, which is locked like a partition. */
extern void lock_with_right_of_way(StoreLock kind, uint64 key, LOCKMODE mode);

/* Like attempt(). */
extern ErrorData *attempt_giving_way(GiveWayTo whom, void (*work)(void *arg), void *arg,
									 bool *gave_way);

#endif
