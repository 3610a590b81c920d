/*
 * partition.h
 *		One partition of a subscription: its locks, and every change to where it stands.
 */
#ifndef SUBSCRIPTION_PARTITION_H
#define SUBSCRIPTION_PARTITION_H

#include "subscription/inbox.h"
#include "subscription/lease.h"

typedef struct Partition
{
	const Consumer *consumer;
	Checkpoint *checkpoint; /* NULL if there is no such partition */
	Lease lease;
	Parking parking;
	ParkedKey *released; /* the stream whose turn it is, or NULL for all that are not parked */
	TimestampTz next_retry_at; /* when a rest ends that was found not to be over, or DT_NOEND */
	bool checkpoint_changed;
	bool lease_changed;
	bool released_changed;
} Partition;

/* The caller holds the consumer's lock in ShareLock. */
extern bool partition_claim(int32 consumer, int number, bool wait);
extern void partition_unclaim(int32 consumer, int number);

/*
 * A caller that changes nothing needs no lock.  Closing saves the changes and returns whether there
 * were any, in which case the locks must be kept until the transaction ends.
 */
extern void partition_open(Partition *partition, const Consumer *consumer, int number);
extern bool partition_close(Partition *partition);
extern Inbox partition_inbox(Partition *partition, const Feed *feed);

/* An event of the receipt, and how many of those come before it. */
typedef struct ReceiptEvent
{
	int64 position;
	text *stream; /* NULL if the receipt has no event there */
	int preceding_count;
	int64 preceding_position;
} ReceiptEvent;

extern ReceiptEvent partition_find_in_receipt(Partition *partition, int64 position);
extern int partition_failures_of(const Partition *partition, int64 position);
extern bool partition_turn_to_rested(Partition *partition, int64 passed);
extern void partition_advance(Partition *partition, int64 position);
extern void partition_acknowledge(Partition *partition, int64 position, int count);
extern bool partition_turn_is_over(Partition *partition, const Feed *feed);
extern void partition_reject(Partition *partition, ReceiptEvent event, const char *reason,
							 TimestampTz retry_at);
extern void partition_park_unreadable(Partition *partition, Failure failure);
extern void partition_expire_lease(Partition *partition);

#endif
