/*
 * seal.c
 *		Storing the log's digest as the log grows.
 *
 * Sealing starts again from the beginning of the last seal's block, and replaces that seal only if
 * it still fits.  So no change to a sealed event is ever sealed over.
 *
 * A seal at an unsealed event has the digest of the one before it, and only says how far sealing has
 * come.  The next one replaces it.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/timestamp.h"

#include "audit/entries.h"
#include "audit/seal.h"
#include "core/lock.h"
#include "core/result.h"
#include "log/encoding.h"
#include "read/cursor.h"

/* A worker's transaction stays short, and one that keeps up is mostly at rest. */
#define RUN_MS 100
#define LEAST_REST_MS 1000
#define REST_PER_WORK 10

enum
{
	COLUMN_POSITION,
	COLUMN_DIGEST,
	COLUMN_COUNT
};

TableSpec stored_seals = {
	.name = "stored_seals",
	.column_count = COLUMN_COUNT,
	.index_names = {"stored_seals_by_position"},
};

typedef struct Sealer
{
	bool stores;
	TimestampTz deadline;
	Table table;
	Chain chain;
	Seal last; /* its row is valid while a later seal of the block may replace it */
	bool last_adds_nothing;
	bool was_cut_short;
} Sealer;

Seal
seal_next(TableScan *scan)
{
	if (!table_scan_next(scan))
		return (Seal){};
	return (Seal){DatumGetInt64(scan->row->tts_values[COLUMN_POSITION]),
				  digest_from_datum(scan->row->tts_values[COLUMN_DIGEST]), scan->row->tts_tid};
}

Seal
seal_last_through(Table *seals, int64 position, Snapshot snapshot)
{
	TableScan scan = table_scan_open(seals, 0, snapshot, BackwardScanDirection,
									 BOUND_TO(0, Int64GetDatum(position)));
	Seal seal = seal_next(&scan);

	table_scan_close(&scan);
	return seal;
}

static void
seal_at(Sealer *sealer, int64 position)
{
	Seal seal = {position, chain_digest(&sealer->chain)};
	Datum values[COLUMN_COUNT] = {[COLUMN_POSITION] = Int64GetDatum(position),
								  [COLUMN_DIGEST] = digest_to_datum(seal.digest)};

	if (sealer->stores && ItemPointerIsValid(&sealer->last.row) &&
		(BLOCK_OF(sealer->last.position) == BLOCK_OF(position) || sealer->last_adds_nothing))
		store_table_delete(&sealer->table, &sealer->last.row);
	if (sealer->stores)
		store_table_insert(&sealer->table, values);
	sealer->last_adds_nothing = false;
	pfree(DatumGetPointer(values[COLUMN_DIGEST]));
	sealer->last = seal;
}

/* Returns the first entry beyond the last seal. */
static const Entry *
pass_last_seal(Sealer *sealer, Entries *entries)
{
	Seal *last = &sealer->last;
	const Entry *entry;

	while ((entry = entries_next(entries)) != NULL && entry->position <= last->position)
		chain_add(&sealer->chain, entry);
	if (last->position > 0 && !chain_accept_seal(&sealer->chain, last->position, last->digest))
	{
		ereport(WARNING, errcode(ERRCODE_DATA_CORRUPTED),
				errmsg("the log no longer matches its seal at position %lld",
					   (long long) last->position),
				errhint("Run event_store.verify()."));
		ItemPointerSetInvalid(&last->row);
	}
	return entry;
}

static void
seal_entries(Sealer *sealer, Entries *entries)
{
	const Entry *entry = pass_last_seal(sealer, entries);
	bool is_due = false;

	while (entry != NULL && !sealer->was_cut_short)
	{
		int64 position = entry->position;

		chain_add(&sealer->chain, entry);
		is_due |= !entry->is_unsealed;
		entry = entries_next(entries);
		if (entry != NULL && BLOCK_OF(entry->position) == BLOCK_OF(position))
			continue;
		sealer->was_cut_short = entry != NULL && GetCurrentTimestamp() >= sealer->deadline;
		if (is_due || entry == NULL || sealer->was_cut_short)
			seal_at(sealer, position);
		is_due = false;
	}
}

/* To store, the caller must hold the seal lock. */
static void
seal_settled_log(Sealer *sealer)
{
	Feed feed = feed_open(NULL, 0, FEED_LATEST);

	store_table_open(&sealer->table, &stored_seals,
					 sealer->stores ? RowExclusiveLock : AccessShareLock);
	sealer->last = seal_last_through(&sealer->table, MAX_POSITION, feed.snapshot);
	if (feed.bound > sealer->last.position)
	{
		int64 start = BLOCK_OF(Max(sealer->last.position, 1)) * BLOCK_POSITIONS;
		Digest before = seal_last_through(&sealer->table, start, feed.snapshot).digest;
		TimestampTz opened_at = GetCurrentTimestamp();
		Entries *entries = entries_open(start, feed.bound, feed.snapshot);

		/* Opening sorts the removed events ahead, which must not take up most of each run. */
		if (sealer->deadline != DT_NOEND)
			sealer->deadline += 3 * (GetCurrentTimestamp() - opened_at);
		sealer->last_adds_nothing = digests_equal(before, sealer->last.digest);
		if (sealer->stores)
			home_encoding_record();
		chain_start(&sealer->chain, before);
		seal_entries(sealer, entries);
		chain_end(&sealer->chain);
		entries_close(entries);
	}
	store_table_close(&sealer->table);
	feed_close(&feed);
	CommandCounterIncrement();
}

TaskOutcome
seal_run_task(const TaskSpec *task)
{
	TimestampTz start = GetCurrentTimestamp();
	Sealer sealer = {.stores = true, .deadline = TimestampTzPlusMilliseconds(start, RUN_MS)};
	int64 work_ms;

	log_lock_first();
	if (!store_try_lock(STORE_LOCK_SEAL, 0, ExclusiveLock))
		return (TaskOutcome){.again = true, .rest_ms = LEAST_REST_MS};
	seal_settled_log(&sealer);
	if (sealer.was_cut_short)
		return (TaskOutcome){.again = true};
	work_ms = TimestampDifferenceMilliseconds(start, GetCurrentTimestamp());
	return (TaskOutcome){.rest_ms =
							 (int) Max(LEAST_REST_MS, Min(work_ms * REST_PER_WORK, PG_INT32_MAX))};
}

PG_FUNCTION_INFO_V1(es_seal);
Datum
es_seal(PG_FUNCTION_ARGS)
{
	Sealer sealer = {.stores = !XactReadOnly, .deadline = DT_NOEND};
	bool nulls[2] = {};

	log_lock_first();
	if (sealer.stores)
		store_lock(STORE_LOCK_SEAL, 0, ExclusiveLock);
	seal_settled_log(&sealer);

	/* A digest that leaves the database must not cover events that a crash could undo. */
	feed_make_durable();
	return result_row(
		fcinfo, (Datum[]){Int64GetDatum(sealer.last.position), digest_to_datum(sealer.last.digest)},
		nulls);
}
