/*
 * isolate.h
 *		Running a projection's code for one event, and parking whatever fails.
 */
#ifndef PROJECTION_ISOLATE_H
#define PROJECTION_ISOLATE_H

#include "projection/fold.h"

/* A handler that appends can lose a race for its stream and win the next, so it gets these tries. */
#define MAX_CONFLICTS 5

/* Counts of the steps that have run in subtransactions of their own. */
typedef struct Isolation
{
	int64 parked_count;
	int success_streak; /* since the last failure */
	int writer_count;	/* those that kept a transaction id */
} Isolation;

extern bool isolated_apply(Isolation *isolation, Fold *fold, CachedRow *cached, const Event *event);
extern List *isolated_find_keys(Isolation *isolation, Fold *fold, const Event *event);
extern List *find_keys(Fold *fold, const Event *event);
extern void park_failure(int32 consumer, const Activity *activity, const ErrorData *error);

#endif
