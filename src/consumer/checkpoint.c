/*
 * checkpoint.c
 *		How far each partition of a consumer has got.
 *
 * Partitions are seldom level, so when their number changes, a new one inherits slots that stand
 * at different positions.  It starts from the lowest, and passes over what the others have seen.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/snapmgr.h"

#include "consumer/checkpoint.h"
#include "core/lock.h"
#include "core/query.h"

enum
{
	COLUMN_CONSUMER,
	COLUMN_PARTITION,
	COLUMN_POSITION,
	COLUMN_EVENT_COUNT,
	COLUMN_ERROR_POSITION,
	COLUMN_FAILED,
	COLUMN_SQLSTATE,
	COLUMN_ERROR,
	COLUMN_ERROR_KEY,
	COLUMN_AHEAD,
	COLUMN_COUNT
};

static TableSpec checkpoints_table = {
	.name = "checkpoints",
	.column_count = COLUMN_COUNT,
	.nullable_columns = COLUMN_BIT(COLUMN_ERROR_POSITION) | COLUMN_BIT(COLUMN_SQLSTATE) |
						COLUMN_BIT(COLUMN_ERROR) | COLUMN_BIT(COLUMN_ERROR_KEY) |
						COLUMN_BIT(COLUMN_AHEAD),
	.index_names = {"checkpoints_by_consumer"},
};

static Checkpoint *
checkpoint_from_row(RowCopy row)
{
	Checkpoint *checkpoint = palloc(sizeof(Checkpoint));

	*checkpoint = (Checkpoint){
		.consumer = DatumGetInt32(row.values[COLUMN_CONSUMER]),
		.partition = DatumGetInt32(row.values[COLUMN_PARTITION]),
		.position = DatumGetInt64(row.values[COLUMN_POSITION]),
		.event_count = DatumGetInt64(row.values[COLUMN_EVENT_COUNT]),
		.ahead = ROW_POINTER(row, COLUMN_AHEAD),
		.failed = DatumGetBool(row.values[COLUMN_FAILED]),
		.failure.sqlstate = ROW_POINTER(row, COLUMN_SQLSTATE),
		.failure.message = ROW_POINTER(row, COLUMN_ERROR),
		.failure.position = DatumGetInt64(row.values[COLUMN_ERROR_POSITION]),
		.failure.key = ROW_POINTER(row, COLUMN_ERROR_KEY),
		.row = row.tid,
	};
	return checkpoint;
}

static bool
find_under(Snapshot snapshot, Table *table, int32 consumer, int partition, TableScan *scan)
{
	/* Backward, since an old snapshot elsewhere keeps old versions, and they mostly lie first. */
	*scan = table_scan_open(table, 0, snapshot, BackwardScanDirection,
							BOUND_EQUAL(0, Int32GetDatum(consumer)),
							BOUND_EQUAL(1, Int32GetDatum(partition)));
	return table_scan_next(scan);
}

/*
 * SnapshotSelf takes no predicate locks, which would make serializable consumers of different
 * partitions fail each other.  Without the partition's lock it can miss a row that is being updated.
 */
bool
partition_row_find(Table *table, int32 consumer, int partition, TableScan *scan)
{
	if (find_under(SnapshotSelf, table, consumer, partition, scan))
		return true;
	if (store_holds_lock(STORE_LOCK_PARTITION, PARTITION_LOCK_KEY(consumer, partition),
						 ExclusiveLock))
		return false;
	table_scan_close(scan);
	return find_under(LATEST_ROWS, table, consumer, partition, scan);
}

Checkpoint *
checkpoint_read(const Consumer *consumer, int partition)
{
	Checkpoint *checkpoint = NULL;
	Table table;
	TableScan scan;

	store_table_open(&table, &checkpoints_table, AccessShareLock);
	if (partition_row_find(&table, consumer->id, partition, &scan))
	{
		checkpoint = checkpoint_from_row(table_scan_copy_row(&scan));
		checkpoint->partitions = consumer->partitions;
	}
	table_scan_close(&scan);
	store_table_close(&table);
	return checkpoint;
}

/* Each is looked up by itself, since a scan would pass every version that an old snapshot keeps. */
List *
checkpoints_read(const Consumer *consumer)
{
	List *checkpoints = NIL;
	ListCell *cell;
	Snapshot snapshot;
	Table table;
	TableScan scan;

	store_table_open(&table, &checkpoints_table, AccessShareLock);
	snapshot = RegisterSnapshot(GetLatestSnapshot());
	while (find_under(snapshot, &table, consumer->id, list_length(checkpoints), &scan))
	{
		checkpoints = lappend(checkpoints, checkpoint_from_row(table_scan_copy_row(&scan)));
		table_scan_close(&scan);
	}
	table_scan_close(&scan);
	UnregisterSnapshot(snapshot);
	store_table_close(&table);

	/* A reader without a lock may have the consumer's row from before a change. */
	foreach(cell, checkpoints)
		((Checkpoint *) lfirst(cell))->partitions = list_length(checkpoints);
	return checkpoints;
}

Checkpoint *
checkpoints_find_failed(List *checkpoints)
{
	ListCell *cell;

	foreach(cell, checkpoints)
		if (((Checkpoint *) lfirst(cell))->failed)
			return lfirst(cell);
	return NULL;
}

int64
checkpoints_lowest(List *checkpoints)
{
	int64 lowest = MAX_POSITION;
	ListCell *cell;

	foreach(cell, checkpoints)
		lowest = Min(lowest, ((Checkpoint *) lfirst(cell))->position);
	return lowest;
}

/* No key has had an event beyond this.  0 if there are no checkpoints. */
int64
checkpoints_furthest(List *checkpoints)
{
	int64 furthest = 0;
	ListCell *cell;

	foreach(cell, checkpoints)
		furthest = Max(furthest, checkpoint_furthest_slot(lfirst(cell)));
	return furthest;
}

int64
checkpoint_furthest_slot(const Checkpoint *checkpoint)
{
	int64 furthest = checkpoint->position;

	for (int slot = checkpoint->partition; checkpoint->ahead != NULL && slot < SLOT_COUNT;
		 slot += checkpoint->partitions)
		furthest = Max(furthest, checkpoint_slot_position(checkpoint, slot));
	return furthest;
}

/* In memory only.  A checkpoint never goes back. */
void
checkpoint_advance(Checkpoint *checkpoint, int64 position)
{
	checkpoint->position = Max(checkpoint->position, position);
	if (checkpoint_furthest_slot(checkpoint) == checkpoint->position)
		checkpoint->ahead = NULL;
}

/* Inserts it if it has no row yet.  Those who wait for the consumer hear of it at commit. */
void
checkpoint_save(Checkpoint *checkpoint)
{
	const Failure *failure = &checkpoint->failure;
	Datum values[COLUMN_COUNT] = {
		[COLUMN_CONSUMER] = Int32GetDatum(checkpoint->consumer),
		[COLUMN_PARTITION] = Int32GetDatum(checkpoint->partition),
		[COLUMN_POSITION] = Int64GetDatum(checkpoint->position),
		[COLUMN_EVENT_COUNT] = Int64GetDatum(checkpoint->event_count),
		[COLUMN_ERROR_POSITION] = Int64GetDatum(failure->position),
		[COLUMN_FAILED] = BoolGetDatum(checkpoint->failed),
		[COLUMN_SQLSTATE] = PointerGetDatum(failure->sqlstate),
		[COLUMN_ERROR] = PointerGetDatum(failure->message),
		[COLUMN_ERROR_KEY] = PointerGetDatum(failure->key),
		[COLUMN_AHEAD] = PointerGetDatum(checkpoint->ahead),
	};

	store_table_save(&checkpoints_table, &checkpoint->row, values);
	topic_signal_at_end(TOPIC_PROGRESS(checkpoint->consumer));
}

void
checkpoints_remove(const Consumer *consumer)
{
	store_query("DELETE FROM event_store.checkpoints WHERE consumer = $1", ARG_INT4(consumer->id));
}

/* Replaces the checkpoints with copies of a model, each at the lowest of its slots. */
static void
replace_checkpoints(const Consumer *consumer, Checkpoint model)
{
	checkpoints_remove(consumer);
	for (int partition = 0; partition < consumer->partitions; partition++)
	{
		Checkpoint checkpoint = model;
		int64 lowest = PG_INT64_MAX;

		checkpoint.consumer = consumer->id;
		checkpoint.partition = partition;
		checkpoint.partitions = consumer->partitions;
		for (int slot = partition; slot < SLOT_COUNT; slot += consumer->partitions)
			lowest = Min(lowest, checkpoint_slot_position(&checkpoint, slot));
		checkpoint_advance(&checkpoint, lowest);
		checkpoint_save(&checkpoint);
	}
}

void
checkpoints_reset(const Consumer *consumer, int64 position)
{
	replace_checkpoints(consumer, (Checkpoint){.position = position});
}

/* Every key keeps its place, and a failure stays on record. */
void
checkpoints_repartition(Consumer *consumer, int partitions)
{
	List *old = checkpoints_read(consumer);
	Checkpoint *failed = checkpoints_find_failed(old);
	Checkpoint model = {.event_count = PG_INT64_MAX};
	Datum positions[SLOT_COUNT];

	consumer->partitions = partitions;
	consumer_save(consumer);
	if (old == NIL || list_length(old) == partitions)
		return;

	for (int slot = 0; slot < SLOT_COUNT; slot++)
	{
		Checkpoint *owner = checkpoint_of_slot(old, slot);

		positions[slot] = Int64GetDatum(checkpoint_slot_position(owner, slot));
		model.event_count = Min(model.event_count, owner->event_count);
	}
	model.ahead = construct_array(positions, SLOT_COUNT, INT8OID, sizeof(int64), FLOAT8PASSBYVAL,
								  TYPALIGN_DOUBLE);
	if (failed != NULL)
	{
		model.failed = true;
		model.failure = failed->failure;
	}
	replace_checkpoints(consumer, model);
}

void
checkpoints_clear_failure(int32 id)
{
	ListCell *cell;

	foreach(cell, checkpoints_read(&(Consumer){.id = id}))
	{
		Checkpoint *checkpoint = lfirst(cell);

		if (checkpoint->failure.sqlstate == NULL)
			continue;
		checkpoint->failed = false;
		checkpoint->failure = (Failure){};
		checkpoint_save(checkpoint);
	}
}
