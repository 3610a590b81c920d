/*
 * batch.h
 *		One transaction's worth of work for one partition, failures included.
 */
#ifndef PROJECTION_BATCH_H
#define PROJECTION_BATCH_H

#include "consumer/checkpoint.h"
#include "projection/definition.h"

/* How many released keys are replayed together, at most. */
#define MAX_REPLAYED_KEYS 16384

typedef struct Batch
{
	const Projection *projection;
	Checkpoint *checkpoint; /* the batch moves it, and the caller saves it */
	const Feed *feed;

	/* The result. */
	int64 applied_count;
	bool progressed; /* there is something to commit */
	bool has_more;

	/* If it raises: the event and key that it stopped at, as far as known. */
	int64 failed_position;
	text *failed_key;
} Batch;

extern void make_constraints_immediate(void);
extern void batch_run(Batch *batch);
extern int64 batches_run_to_end(const Projection *projection, Checkpoint *checkpoint,
								const Feed *feed);
extern int64 partitions_catch_up(const Projection *projection, bool to_end_of_log);
extern void replay_keys_now(const Projection *projection, List *keys, int64 *failed_position);

#endif
