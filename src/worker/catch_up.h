/*
 * catch_up.h
 *		Doing a projection's background jobs in the caller's transaction.
 */
#ifndef WORKER_CATCH_UP_H
#define WORKER_CATCH_UP_H

/* Returns how many events it applied.  What a handler appends for itself may be left for later. */
extern int64 catch_up(text *name, bool includes_own_appends);

#endif
