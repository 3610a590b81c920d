/*
 * lease.h
 *		Who has a partition's next events, and how often they have failed.
 */
#ifndef SUBSCRIPTION_LEASE_H
#define SUBSCRIPTION_LEASE_H

#include "consumer/consumer.h"

typedef struct Lease
{
	int32 consumer;
	int partition;
	TimestampTz busy_until; /* when the lease runs out */
	pg_uuid_t *receipt;		/* NULL unless events are out; stays after the lease has run out */
	int64 last_position;
	int event_count;
	int64 erasures; /* the consumer's, when the events were received */

	/* NULL, unless a revision has changed the filter since then.  An empty array stands for all. */
	ArrayType *old_categories;
	ArrayType *old_types;

	/* The holder. */
	TimestampTz leased_at;
	int pid;
	text *role;
	text *application_name;

	/* The stream that the latest batch was for alone, or NULL.  The failures are that batch's. */
	text *key;

	/*
	 * The last position of each batch whose lease ran out.  A batch starts at the first event that
	 * is owed, so each counts as an attempt against all that are still owed up to there.
	 */
	int64 *failures;
	int failure_count;
	int batch_limit; /* the size that batches have been narrowed to, or 0 */

	bool is_newer_than_snapshot; /* only ever above READ COMMITTED */
	ItemPointerData row;
} Lease;

extern Lease lease_read(int32 consumer, int partition);
extern void lease_save(Lease *lease);
extern void leases_remove_all(int32 consumer);
extern void leases_keep_filter(const Consumer *consumer);
extern const Consumer *lease_consumer(const Lease *lease, const Consumer *current);
extern bool lease_is_running(const Lease *lease);

extern int64 lease_length_argument(FunctionCallInfo fcinfo, int number);
extern void lease_begin(Lease *lease, int64 length_us, const Consumer *consumer);
extern void lease_end(Lease *lease);
extern bool lease_has_receipt(const Lease *lease, const pg_uuid_t *receipt);
extern bool receipt_decode(const pg_uuid_t *receipt, int32 *consumer, int *partition);

extern void lease_add_failure(Lease *lease, int64 through);
extern int lease_failures_of(const Lease *lease, int64 position);
extern void lease_forget_failures(Lease *lease, int64 through);

#endif
