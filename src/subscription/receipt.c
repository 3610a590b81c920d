/*
 * receipt.c
 *		ack, nack and extend_lease.
 *
 * A receipt is good until it is used up or its events are delivered again, even if the lease has
 * run out: the clock decides when a partition may be taken over, and never who holds it.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "core/arguments.h"
#include "core/errors.h"
#include "subscription/partition.h"

static void
refuse_unknown(const pg_uuid_t *receipt)
{
	ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
			errmsg("receipt %s belongs to no subscription", id_to_cstring(receipt)),
			errhint("Pass the receipt that receive returned, and not an event's id."));
}

static void
refuse_lost(const Consumer *consumer)
{
	ereport(ERROR, errcode(ERRCODE_LEASE_LOST),
			errmsg("the lease on %s has been lost", consumer_label(consumer)),
			errdetail("The receipt has been used up, its events have been delivered again, or the "
					  "subscription has been moved."),
			errhint("Roll back and receive again. Call ack once for a batch, not for each row. If "
					"batches outlast their lease, ask for a longer one or call extend_lease."));
}

/*
 * Waits for another's claim only while our lease is running: that claim is then a brief look, or a
 * call with the same receipt.  Afterwards it is a takeover, whose transaction may go on to need a row
 * that our caller has locked, so waiting could deadlock.
 */
static void
claim_for_receipt(const Consumer *consumer, int number, const pg_uuid_t *receipt)
{
	Lease lease;

	if (partition_claim(consumer->id, number, false))
		return;
	lease = lease_read(consumer->id, number);
	if (!lease_has_receipt(&lease, receipt) || !lease_is_running(&lease))
		refuse_lost(consumer);
	(void) partition_claim(consumer->id, number, true);
}

static void
open_by_receipt(Partition *partition, FunctionCallInfo fcinfo, const char *command)
{
	const pg_uuid_t *receipt = DatumGetUUIDP(required_argument(fcinfo, 0, "receipt"));
	Consumer *consumer;
	int32 id;
	int number;

	PreventCommandIfReadOnly(command);
	if (!receipt_decode(receipt, &id, &number))
		refuse_unknown(receipt);
	require_subscription_right(id);
	log_lock_first();
	consumer_lock(id, ShareLock);
	consumer = consumer_with_id(id);
	if (consumer == NULL || !consumer->is_subscription)
		refuse_unknown(receipt);

	claim_for_receipt(consumer, number, receipt);
	partition_open(partition, consumer, number);
	if (partition->checkpoint == NULL || !lease_has_receipt(&partition->lease, receipt))
		refuse_lost(consumer);
}

static ReceiptEvent
event_of_receipt(Partition *partition, int64 position)
{
	ReceiptEvent event = partition_find_in_receipt(partition, position);

	if (event.stream == NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("the receipt has no event at position %lld", (long long) position),
				errhint("Pass the position of an event that came with it, and is not acknowledged "
						"yet."));
	return event;
}

PG_FUNCTION_INFO_V1(es_ack);
Datum
es_ack(PG_FUNCTION_ARGS)
{
	Partition partition;
	int64 through;
	int count;

	open_by_receipt(&partition, fcinfo, "ack");
	through = optional_count(fcinfo, 1, "through", partition.lease.last_position);
	count = through == partition.lease.last_position
				? partition.lease.event_count
				: event_of_receipt(&partition, through).preceding_count + 1;
	partition_acknowledge(&partition, through, count);
	(void) partition_close(&partition);
	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(es_nack);
Datum
es_nack(PG_FUNCTION_ARGS)
{
	int64 position = REQUIRED_COUNT(1, "at_position");
	const char *reason =
		PG_ARGISNULL(2) ? "rejected by the consumer" : text_to_cstring(PG_GETARG_TEXT_PP(2));
	TimestampTz retry_at = PG_ARGISNULL(3) ? 0 : deadline_argument(fcinfo, 3, "retry_after");
	Partition partition;

	open_by_receipt(&partition, fcinfo, "nack");

	/*
	 * The reason may quote values that were erased after the events were received.  Under another
	 * filter the subscription would not even have been told of that.
	 */
	if (!PG_ARGISNULL(2) && (partition.lease.erasures != partition.consumer->erasures ||
							 partition.lease.old_categories != NULL))
		reason = SCRUBBED_MESSAGE;
	partition_reject(&partition, event_of_receipt(&partition, position), reason, retry_at);
	(void) partition_close(&partition);
	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(es_extend_lease);
Datum
es_extend_lease(PG_FUNCTION_ARGS)
{
	int64 length_us = lease_length_argument(fcinfo, 1);
	Partition partition;

	open_by_receipt(&partition, fcinfo, "extend_lease");
	partition.lease.busy_until = GetCurrentTimestamp() + length_us;
	partition.lease_changed = true;
	(void) partition_close(&partition);
	PG_RETURN_VOID();
}
