/*
 * lease.c
 *		Who has a partition's next events, and how often they have failed.
 *
 * A receipt is a UUID of version 8.  It names its consumer and partition, which spares the table an
 * index on a column that changes with every batch, and has 82 random bits.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "port/pg_bswap.h"
#include "utils/guc.h"
#include "utils/snapmgr.h"

#include "consumer/checkpoint.h"
#include "core/arguments.h"
#include "core/query.h"
#include "subscription/lease.h"

#define RECEIPT_PARTITION_BYTE 4
#define RECEIPT_VERSION_BYTE 6
#define RECEIPT_VARIANT_BYTE 8
#define RECEIPT_VERSION 8

enum
{
	COLUMN_CONSUMER,
	COLUMN_PARTITION,
	COLUMN_BUSY_UNTIL,
	COLUMN_LEASED_AT,
	COLUMN_LAST_POSITION,
	COLUMN_ERASURES,
	COLUMN_EVENT_COUNT,
	COLUMN_BATCH_LIMIT,
	COLUMN_PID,
	COLUMN_RECEIPT,
	COLUMN_ROLE,
	COLUMN_APPLICATION_NAME,
	COLUMN_KEY,
	COLUMN_FAILURES,
	COLUMN_OLD_CATEGORIES,
	COLUMN_OLD_TYPES,
	COLUMN_COUNT
};

static TableSpec partition_leases = {
	.name = "partition_leases",
	.column_count = COLUMN_COUNT,
	.nullable_columns = COLUMN_BIT(COLUMN_BUSY_UNTIL) | COLUMN_BIT(COLUMN_LEASED_AT) |
						COLUMN_BIT(COLUMN_RECEIPT) | COLUMN_BIT(COLUMN_ROLE) |
						COLUMN_BIT(COLUMN_APPLICATION_NAME) | COLUMN_BIT(COLUMN_KEY) |
						COLUMN_BIT(COLUMN_FAILURES) | COLUMN_BIT(COLUMN_OLD_CATEGORIES) |
						COLUMN_BIT(COLUMN_OLD_TYPES),
	.index_names = {"partition_leases_by_consumer"},
};

static void
fill_from_row(Lease *lease, RowCopy row)
{
	ArrayType *failures = ROW_POINTER(row, COLUMN_FAILURES);

	lease->busy_until = DatumGetTimestampTz(row.values[COLUMN_BUSY_UNTIL]);
	lease->leased_at = DatumGetTimestampTz(row.values[COLUMN_LEASED_AT]);
	lease->last_position = DatumGetInt64(row.values[COLUMN_LAST_POSITION]);
	lease->erasures = DatumGetInt64(row.values[COLUMN_ERASURES]);
	lease->event_count = DatumGetInt32(row.values[COLUMN_EVENT_COUNT]);
	lease->batch_limit = DatumGetInt32(row.values[COLUMN_BATCH_LIMIT]);
	lease->pid = DatumGetInt32(row.values[COLUMN_PID]);
	lease->receipt = ROW_POINTER(row, COLUMN_RECEIPT);
	lease->role = ROW_POINTER(row, COLUMN_ROLE);
	lease->application_name = ROW_POINTER(row, COLUMN_APPLICATION_NAME);
	lease->key = ROW_POINTER(row, COLUMN_KEY);
	lease->old_categories = ROW_POINTER(row, COLUMN_OLD_CATEGORIES);
	lease->old_types = ROW_POINTER(row, COLUMN_OLD_TYPES);
	if (failures != NULL)
	{
		lease->failures = (int64 *) ARR_DATA_PTR(failures);
		lease->failure_count = ArrayGetNItems(ARR_NDIM(failures), ARR_DIMS(failures));
	}
	lease->row = row.tid;
}

/* A partition without a row is free. */
Lease
lease_read(int32 consumer, int partition)
{
	Lease lease = {.consumer = consumer, .partition = partition};
	Table table;
	TableScan scan;

	store_table_open(&table, &partition_leases, AccessShareLock);
	if (partition_row_find(&table, consumer, partition, &scan))
	{
		fill_from_row(&lease, table_scan_copy_row(&scan));
		lease.is_newer_than_snapshot = IsolationUsesXactSnapshot() &&
									   !table_scan_row_is_visible(&scan, GetTransactionSnapshot());
	}
	table_scan_close(&scan);
	store_table_close(&table);
	return lease;
}

static ArrayType *
failures_as_array(const Lease *lease)
{
	Datum *positions;

	if (lease->failure_count == 0)
		return NULL;
	positions = palloc(lease->failure_count * sizeof(Datum));
	for (int i = 0; i < lease->failure_count; i++)
		positions[i] = Int64GetDatum(lease->failures[i]);
	return construct_array(positions, lease->failure_count, INT8OID, sizeof(int64), FLOAT8PASSBYVAL,
						   TYPALIGN_DOUBLE);
}

/* Waiting consumers hear of it at commit, and so learn when the lease will run out. */
void
lease_save(Lease *lease)
{
	Datum values[COLUMN_COUNT] = {
		[COLUMN_CONSUMER] = Int32GetDatum(lease->consumer),
		[COLUMN_PARTITION] = Int32GetDatum(lease->partition),
		[COLUMN_BUSY_UNTIL] = TimestampTzGetDatum(lease->busy_until),
		[COLUMN_LEASED_AT] = TimestampTzGetDatum(lease->leased_at),
		[COLUMN_LAST_POSITION] = Int64GetDatum(lease->last_position),
		[COLUMN_ERASURES] = Int64GetDatum(lease->erasures),
		[COLUMN_EVENT_COUNT] = Int32GetDatum(lease->event_count),
		[COLUMN_BATCH_LIMIT] = Int32GetDatum(lease->batch_limit),
		[COLUMN_PID] = Int32GetDatum(lease->pid),
		[COLUMN_RECEIPT] = PointerGetDatum(lease->receipt),
		[COLUMN_ROLE] = PointerGetDatum(lease->role),
		[COLUMN_APPLICATION_NAME] = PointerGetDatum(lease->application_name),
		[COLUMN_KEY] = PointerGetDatum(lease->key),
		[COLUMN_FAILURES] = PointerGetDatum(failures_as_array(lease)),
		[COLUMN_OLD_CATEGORIES] = PointerGetDatum(lease->old_categories),
		[COLUMN_OLD_TYPES] = PointerGetDatum(lease->old_types),
	};

	Assert((lease->receipt != NULL) == (lease->event_count > 0));
	store_table_save(&partition_leases, &lease->row, values);
	topic_signal_at_end(TOPIC_PROGRESS(lease->consumer));
}

/* Voids every receipt.  Needs the consumer's exclusive lock. */
void
leases_remove_all(int32 consumer)
{
	store_query("DELETE FROM event_store.partition_leases WHERE consumer = $1", ARG_INT4(consumer));
}

/* Call this before the filter changes, under the consumer's exclusive lock. */
void
leases_keep_filter(const Consumer *consumer)
{
	store_query("UPDATE event_store.partition_leases"
				" SET old_categories = coalesce($2, '{}'), old_types = coalesce($3, '{}')"
				" WHERE consumer = $1 AND receipt IS NOT NULL AND old_categories IS NULL",
				ARG_INT4(consumer->id), ARG_POINTER(TEXTARRAYOID, consumer->category_names),
				ARG_POINTER(TEXTARRAYOID, consumer->type_names));
}

/* The consumer with the filter that the receipt's events were read through. */
const Consumer *
lease_consumer(const Lease *lease, const Consumer *current)
{
	Consumer *old;

	if (lease->old_categories == NULL)
		return current;
	old = palloc(sizeof(Consumer));
	*old = *current;
	old->category_names = ARR_NDIM(lease->old_categories) > 0 ? lease->old_categories : NULL;
	old->type_names = ARR_NDIM(lease->old_types) > 0 ? lease->old_types : NULL;
	old->categories = category_set(old->category_names, "categories");
	old->types = type_set(old->type_names);
	return old;
}

/* Whether the partition has events out that nobody may take over yet. */
bool
lease_is_running(const Lease *lease)
{
	return lease->receipt != NULL && lease->busy_until > GetCurrentTimestamp();
}

int64
lease_length_argument(FunctionCallInfo fcinfo, int number)
{
	double length = interval_argument(fcinfo, number, "lease");

	if (length <= 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("lease must be positive"),
				errhint("Allow as long as a batch can take, up to an hour."));
	if (length > USECS_PER_HOUR)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("lease must not be longer than an hour"),
				errhint("Call extend_lease while the work goes on."));
	return (int64) length;
}

static pg_uuid_t *
new_receipt(const Lease *lease)
{
	pg_uuid_t *receipt = palloc(UUID_LEN);
	uint32 consumer = pg_hton32(lease->consumer);
	unsigned char *bytes = receipt->data;

	if (!pg_strong_random(bytes, UUID_LEN))
		elog(ERROR, "could not generate a receipt");
	memcpy(bytes, &consumer, sizeof(consumer));
	bytes[RECEIPT_PARTITION_BYTE] = (unsigned char) lease->partition;
	bytes[RECEIPT_VERSION_BYTE] = RECEIPT_VERSION << 4 | (bytes[RECEIPT_VERSION_BYTE] & 0x0f);
	bytes[RECEIPT_VARIANT_BYTE] = 0x80 | (bytes[RECEIPT_VARIANT_BYTE] & 0x3f);
	return receipt;
}

/* Returns false for a UUID that cannot be a receipt. */
bool
receipt_decode(const pg_uuid_t *receipt, int32 *consumer, int *partition)
{
	uint32 id;

	memcpy(&id, receipt->data, sizeof(id));
	*consumer = (int32) pg_ntoh32(id);
	*partition = receipt->data[RECEIPT_PARTITION_BYTE];
	return receipt->data[RECEIPT_VERSION_BYTE] >> 4 == RECEIPT_VERSION && *consumer > 0 &&
		   *partition < MAX_PARTITIONS;
}

bool
lease_has_receipt(const Lease *lease, const pg_uuid_t *receipt)
{
	return lease->receipt != NULL && memcmp(lease->receipt, receipt, UUID_LEN) == 0;
}

/* Draws a receipt and names the holder.  The caller sets event_count and last_position. */
void
lease_begin(Lease *lease, int64 length_us, const Consumer *consumer)
{
	lease->erasures = consumer->erasures;
	lease->receipt = new_receipt(lease);
	lease->leased_at = GetCurrentTimestamp();
	lease->busy_until = lease->leased_at + length_us;
	lease->pid = MyProcPid;
	lease->role = cstring_to_text(GetUserNameFromId(GetOuterUserId(), false));
	lease->application_name = application_name[0] ? cstring_to_text(application_name) : NULL;
}

void
lease_end(Lease *lease)
{
	*lease = (Lease){.consumer = lease->consumer,
					 .partition = lease->partition,
					 .key = lease->key,
					 .failures = lease->failures,
					 .failure_count = lease->failure_count,
					 .batch_limit = lease->batch_limit,
					 .row = lease->row};
}

/* Counts an attempt against every event that is owed, up to that position. */
void
lease_add_failure(Lease *lease, int64 through)
{
	int64 *failures = palloc((lease->failure_count + 1) * sizeof(int64));

	for (int i = 0; i < lease->failure_count; i++)
		failures[i] = lease->failures[i];
	failures[lease->failure_count++] = through;
	lease->failures = failures;
}

int
lease_failures_of(const Lease *lease, int64 position)
{
	int count = 0;

	for (int i = 0; i < lease->failure_count; i++)
		count += lease->failures[i] >= position;
	return count;
}

/* Drops the failures that count against no later event. */
void
lease_forget_failures(Lease *lease, int64 through)
{
	int kept = 0;

	for (int i = 0; i < lease->failure_count; i++)
		if (lease->failures[i] > through)
			lease->failures[kept++] = lease->failures[i];
	lease->failure_count = kept;
	if (kept == 0)
		lease->batch_limit = 0;
}
