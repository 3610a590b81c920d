/*
 * pass.h
 *		Applying a range of events to a projection.
 */
#ifndef PROJECTION_PASS_H
#define PROJECTION_PASS_H

#include "projection/isolate.h"

typedef struct Pass
{
	const Projection *projection;
	EventFilter filter;
	Snapshot snapshot;
	const Checkpoint *checkpoint; /* NULL for all keys, with nothing parked or skipped */
	RowHome home;				  /* of the keys that are not being rebuilt by themselves */

	/* A replay applies events to these released keys alone.  With NIL, parked keys get none. */
	List *replayed_keys;
	bool reads_by_key; /* through a key cursor, instead of scanning the log */

	bool writes_each_event; /* so that an error in writing a row has an event to blame */
	bool isolates;			/* it parks what fails and goes on; see isolate.c */
	TimestampTz deadline;	/* 0 for none; the first event is dealt with in any case */
	int max_writers;		/* with a deadline, a limit on isolation.writer_count */

	/* The result. */
	int64 reached;	 /* the position up to which it has dealt with every event */
	bool exhausted;	 /* it has come to the end of the filter's range */
	bool has_calmed; /* it has stopped because isolating no longer pays */
	int64 read_count;
	int64 applied_count; /* events, however many keys each had */
	Isolation isolation;
	Activity activity; /* its key is in memory that the pass has allocated */
} Pass;

extern void pass_run(Pass *pass);
extern void pass_run_on_latest(Pass *pass);

#endif
