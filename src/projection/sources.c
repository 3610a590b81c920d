/*
 * sources.c
 *		Which streams have fed which keys.
 *
 * With a key function or follows, nothing else says which streams hold a key's events, or which rows
 * an erasure in a stream concerns.  There is one row for each pair of key and stream, written when
 * the first event goes that way, even if the key is parked.  Only the key's partition writes it.
 *
 * A replay marks the pairs outdated, and unmarks those that it comes across again.  The others
 * still describe the row that readers see, and are deleted once that row has been replaced.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/hsearch.h"
#include "utils/snapmgr.h"

#include "core/query.h"
#include "core/text.h"
#include "projection/sources.h"

#define MAX_NOTED_PAIRS 500000

enum
{
	COLUMN_CONSUMER,
	COLUMN_OUTDATED,
	COLUMN_KEY,
	COLUMN_STREAM,
	COLUMN_COUNT
};

enum
{
	SOURCES_BY_KEY,
	SOURCES_BY_STREAM
};

static TableSpec key_sources = {
	.name = "key_sources",
	.column_count = COLUMN_COUNT,
	.index_names = {"key_sources_by_key", "key_sources_by_stream"},
};

struct Sources
{
	int32 consumer;
	bool has_key_function;
	Table table;
	HTAB *noted; /* the pairs that are known to be stored, as hashes */
};

typedef struct Pair
{
	uint64 key;
	uint64 stream;
} Pair;

static uint32
hash_pair(const void *entry, Size size)
{
	const Pair *pair = entry;

	return (uint32) (pair->key ^ pair->stream >> 32);
}

Sources *
sources_open(const Projection *projection)
{
	Sources *sources = palloc(sizeof(Sources));
	HASHCTL options = {.keysize = sizeof(Pair),
					   .entrysize = sizeof(Pair),
					   .hash = hash_pair,
					   .hcxt = CurrentMemoryContext};

	sources->consumer = projection->consumer->id;
	sources->has_key_function = projection_has(projection, FUNCTION_KEY);
	sources->noted = hash_create("sources", 16, &options, HASH_ELEM | HASH_FUNCTION | HASH_CONTEXT);
	store_table_open(&sources->table, &key_sources, RowExclusiveLock);

	/* An index that a subtransaction opened could not stay open after it. */
	(void) store_table_index(&sources->table, SOURCES_BY_KEY);
	(void) store_table_index(&sources->table, SOURCES_BY_STREAM);
	return sources;
}

void
sources_close(Sources *sources)
{
	store_table_close(&sources->table);
	hash_destroy(sources->noted);
}

static bool
was_noted(Sources *sources, const text *key, const text *stream)
{
	Pair pair = {name_key(key), name_key(stream)};
	bool found;

	(void) hash_search(
		sources->noted, &pair,
		hash_get_num_entries(sources->noted) < MAX_NOTED_PAIRS ? HASH_ENTER : HASH_FIND, &found);
	return found;
}

/* Stores the pair, or unmarks it.  This is safe in a subtransaction that may be rolled back. */
void
sources_record(Sources *sources, const text *key, const text *stream)
{
	Datum values[] = {Int32GetDatum(sources->consumer), BoolGetDatum(false), PointerGetDatum(key),
					  PointerGetDatum(stream)};
	TableScan scan;

	/* Without a key function every key is fed by the stream of its name, which needs no row. */
	if (!sources->has_key_function && text_equal(key, stream))
		return;

	scan =
		table_scan_open(&sources->table, SOURCES_BY_KEY, SnapshotSelf, ForwardScanDirection,
						BOUND_EQUAL(0, values[COLUMN_CONSUMER]), BOUND_EQUAL(1, values[COLUMN_KEY]),
						BOUND_EQUAL(2, values[COLUMN_STREAM]));
	if (!table_scan_next(&scan))
		store_table_insert(&sources->table, values);
	else if (DatumGetBool(scan.row->tts_values[COLUMN_OUTDATED]))
	{
		ItemPointerData row = scan.row->tts_tid;

		store_table_write(&sources->table, &row, values);
	}
	table_scan_close(&scan);
}

/* The same, but it remembers the pair, and then costs no look-up for the stream's later events. */
void
sources_note(Sources *sources, const text *key, const text *stream)
{
	if ((sources->has_key_function || !text_equal(key, stream)) && !was_noted(sources, key, stream))
		sources_record(sources, key, stream);
}

static TableScan
scan_key(Sources *sources, const text *key, Snapshot snapshot)
{
	return table_scan_open(&sources->table, SOURCES_BY_KEY, snapshot, ForwardScanDirection,
						   BOUND_EQUAL(0, Int32GetDatum(sources->consumer)),
						   BOUND_EQUAL(1, PointerGetDatum(key)));
}

/* The names of the key's streams, or of the first so many. */
List *
sources_of_key(Sources *sources, const text *key, int max_count)
{
	List *streams = sources->has_key_function ? NIL : list_make1(text_copy(key));
	TableScan scan = scan_key(sources, key, SnapshotSelf);

	while (list_length(streams) < max_count && table_scan_next(&scan))
		streams = lappend(streams, row_copy_of(scan.row, COLUMN_STREAM));
	table_scan_close(&scan);
	return streams;
}

/* Without a key function, this leaves out the key that has the stream's own name. */
List *
sources_keys_fed_by(Sources *sources, const text *stream, bool only_outdated)
{
	List *keys = NIL;
	TableScan scan = table_scan_open(&sources->table, SOURCES_BY_STREAM, SnapshotSelf,
									 ForwardScanDirection, BOUND_EQUAL(0, PointerGetDatum(stream)),
									 BOUND_EQUAL(1, Int32GetDatum(sources->consumer)));

	while (table_scan_next(&scan))
		if (!only_outdated || DatumGetBool(scan.row->tts_values[COLUMN_OUTDATED]))
			keys = lappend(keys, row_copy_of(scan.row, COLUMN_KEY));
	table_scan_close(&scan);
	return keys;
}

void
sources_outdate_key(Sources *sources, const text *key)
{
	TableScan scan = scan_key(sources, key, LATEST_ROWS);

	while (table_scan_next(&scan))
	{
		RowCopy pair = table_scan_copy_row(&scan);

		if (DatumGetBool(pair.values[COLUMN_OUTDATED]))
			continue;
		pair.values[COLUMN_OUTDATED] = BoolGetDatum(true);
		store_table_write(&sources->table, &pair.tid, pair.values);
	}
	table_scan_close(&scan);
	CommandCounterIncrement();
}

/* Deletes the key's outdated pairs.  Returns whether it has any others. */
bool
sources_prune_key(Sources *sources, const text *key)
{
	TableScan scan = scan_key(sources, key, LATEST_ROWS);
	bool any_left = false;

	while (table_scan_next(&scan))
		if (DatumGetBool(scan.row->tts_values[COLUMN_OUTDATED]))
			store_table_delete(&sources->table, &scan.row->tts_tid);
		else
			any_left = true;
	table_scan_close(&scan);
	CommandCounterIncrement();
	return any_left;
}

/*
 * Gives a key the pairs that it has in a successor.  Those that it had before stay as outdated ones if
 * it keeps its old row.
 */
void
sources_take_over_key(Sources *sources, int32 successor, const text *key, bool keeps_old_row)
{
	TableScan scan = table_scan_open(&sources->table, SOURCES_BY_KEY, LATEST_ROWS,
									 ForwardScanDirection, BOUND_EQUAL(0, Int32GetDatum(successor)),
									 BOUND_EQUAL(1, PointerGetDatum(key)));

	sources_outdate_key(sources, key);
	while (table_scan_next(&scan))
		if (!DatumGetBool(scan.row->tts_values[COLUMN_OUTDATED]))
			sources_record(sources, key, DatumGetTextPP(scan.row->tts_values[COLUMN_STREAM]));
	table_scan_close(&scan);
	CommandCounterIncrement();
	if (!keeps_old_row)
		(void) sources_prune_key(sources, key);
}

void
sources_outdate_all(int32 consumer)
{
	store_query("UPDATE event_store.key_sources SET outdated = true"
				" WHERE consumer = $1 AND NOT outdated",
				ARG_INT4(consumer));
}

/* For the end of a rebuild.  A parked key has kept its old row, so it keeps its old pairs too. */
void
sources_prune_all(int32 consumer)
{
	store_query("DELETE FROM event_store.key_sources s WHERE consumer = $1 AND outdated"
				" AND NOT EXISTS (SELECT FROM event_store.parked_keys p"
				"  WHERE p.consumer = $1 AND p.key = s.key)",
				ARG_INT4(consumer));
}

void
sources_remove_all(int32 consumer)
{
	store_query("DELETE FROM event_store.key_sources WHERE consumer = $1", ARG_INT4(consumer));
}
