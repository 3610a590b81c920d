/*
 * inbox.h
 *		The events that a partition, or one released stream, has still to deliver.
 */
#ifndef SUBSCRIPTION_INBOX_H
#define SUBSCRIPTION_INBOX_H

#include "utils/hsearch.h"

#include "consumer/parking.h"
#include "read/fetch.h"
#include "subscription/routes.h"

typedef struct Inbox
{
	/* What to read.  The caller zeroes the rest. */
	const Consumer *consumer;
	const Checkpoint *checkpoint;
	Parking *parking;
	const ParkedKey *released; /* NULL for the streams that are not parked */
	const Feed *feed;		   /* NULL for a range that is known to be settled */
	int64 through;			   /* the end of that range */
	int64 max_passed;		   /* if not 0, give up after passing over about this many events */

	int64 passed; /* the last event before the one returned: where a checkpoint can move to */
	bool gave_up;

	/* The rest is private. */
	Feed source;
	EventFilter filter;
	EventCursor *cursor; /* NULL if events are found by the next three instead */
	Routes *routes;
	int next_route;
	Fetcher *fetcher;
	int64 current;
	int64 passed_count;
	HTAB *held;
} Inbox;

extern void inbox_open(Inbox *inbox);
extern const Event *inbox_next(Inbox *inbox);
extern void inbox_close(Inbox *inbox);

/* The parked keys' held events are counted once, by whoever moves the checkpoint past them. */
extern void inbox_count_held_events(Inbox *inbox);

#endif
