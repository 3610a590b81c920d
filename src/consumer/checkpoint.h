/*
 * checkpoint.h
 *		How far each partition of a consumer has got.
 */
#ifndef CONSUMER_CHECKPOINT_H
#define CONSUMER_CHECKPOINT_H

#include "common/hashfn.h"
#include "consumer/failure.h"
#include "port/pg_crc32c.h"

#include "consumer/consumer.h"
#include "log/encoding.h"

#define SLOT_COUNT 256

typedef struct Checkpoint
{
	int32 consumer;
	int partition;
	int partitions;
	int64 position;
	int64 event_count;
	ArrayType *ahead; /* NULL, or a position for each slot, of which some are beyond ours */
	bool failed;	  /* else a failure is a passing one */
	Failure failure;
	ItemPointerData row;
} Checkpoint;

/* Checkpoints depend on this, so it must be the same on every platform and in every version. */
static inline uint32
key_hash(const text *key)
{
	pg_crc32c crc;

	key = text_at_home(key);
	INIT_CRC32C(crc);
	COMP_CRC32C(crc, VARDATA_ANY(key), VARSIZE_ANY_EXHDR(key));
	return murmurhash32(crc);
}

/* The high bits, which leaves the low ones to hash tables. */
#define SLOT_OF_HASH(hash) ((int) ((hash) >> 24))
#define SLOT_OF_KEY(key) SLOT_OF_HASH(key_hash(key))

static inline int64
checkpoint_slot_position(const Checkpoint *checkpoint, int slot)
{
	if (checkpoint->ahead == NULL)
		return checkpoint->position;
	return Max(checkpoint->position, ((int64 *) ARR_DATA_PTR(checkpoint->ahead))[slot]);
}

static inline bool
checkpoint_owns(const Checkpoint *checkpoint, int slot)
{
	return slot % checkpoint->partitions == checkpoint->partition;
}

/* Is an event for a key in that slot this partition's, and still to be dealt with? */
static inline bool
checkpoint_awaits(const Checkpoint *checkpoint, int slot, int64 position)
{
	return checkpoint_owns(checkpoint, slot) &&
		   position > checkpoint_slot_position(checkpoint, slot);
}

/* Among all of a consumer's, of which there must be some. */
static inline Checkpoint *
checkpoint_of_slot(const List *checkpoints, int slot)
{
	return list_nth(checkpoints, slot % list_length(checkpoints));
}

/* For tables whose first index is on consumer and partition.  The caller closes the scan. */
extern bool partition_row_find(Table *table, int32 consumer, int partition, TableScan *scan);

/* NULL if there is none.  The caller holds the consumer's lock. */
extern Checkpoint *checkpoint_read(const Consumer *consumer, int partition);

/* A list of Checkpoint, by partition.  Empty for a projection that workers do not keep. */
extern List *checkpoints_read(const Consumer *consumer);
extern Checkpoint *checkpoints_find_failed(List *checkpoints);
extern int64 checkpoints_lowest(List *checkpoints);
extern int64 checkpoints_furthest(List *checkpoints);
extern void checkpoint_advance(Checkpoint *checkpoint, int64 position);
extern int64 checkpoint_furthest_slot(const Checkpoint *checkpoint);
extern void checkpoint_save(Checkpoint *checkpoint);

/* These need the consumer's exclusive lock. */
extern void checkpoints_reset(const Consumer *consumer, int64 position);
extern void checkpoints_repartition(Consumer *consumer, int partitions);
extern void checkpoints_clear_failure(int32 id);
extern void checkpoints_remove(const Consumer *consumer);

#endif
