/*
 * follows.c
 *		Which keys follow which streams.
 *
 * A row is inserted by the event at which the key begins to follow, and deleted by the one at which
 * it stops.  Both commit with the key's position, which therefore also says how much of the stream
 * the key has had.  So delivering a followed event writes nothing here.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/snapmgr.h"

#include "consumer/parking.h"
#include "core/query.h"
#include "projection/follows.h"

enum
{
	COLUMN_CONSUMER,
	COLUMN_STREAM,
	COLUMN_KEY,
	COLUMN_COUNT
};

enum
{
	FOLLOWS_BY_STREAM,
	FOLLOWS_BY_KEY
};

static TableSpec follows_table = {
	.name = "follows",
	.column_count = COLUMN_COUNT,
	.index_names = {"follows_by_stream", "follows_by_key"},
};

#define OF_CONSUMER(follows) BOUND_EQUAL(0, Int32GetDatum((follows)->consumer))

void
follows_open(Follows *follows, int32 consumer)
{
	follows->consumer = consumer;
	store_table_open(&follows->table, &follows_table, RowExclusiveLock);

	/* An index that a subtransaction opened could not stay open after it. */
	(void) store_table_index(&follows->table, FOLLOWS_BY_STREAM);
	(void) store_table_index(&follows->table, FOLLOWS_BY_KEY);
}

void
follows_close(Follows *follows)
{
	store_table_close(&follows->table);
}

bool
follows_has(Follows *follows, const text *key, const text *stream)
{
	return table_has_row(&follows->table, FOLLOWS_BY_STREAM, OF_CONSUMER(follows),
						 BOUND_EQUAL(1, PointerGetDatum(stream)),
						 BOUND_EQUAL(2, PointerGetDatum(key)));
}

/* Returns false if the key follows the stream already. */
bool
follows_add(Follows *follows, const text *key, const text *stream)
{
	Datum values[] = {Int32GetDatum(follows->consumer), PointerGetDatum(stream),
					  PointerGetDatum(key)};

	if (follows_has(follows, key, stream))
		return false;
	store_table_insert(&follows->table, values);
	CommandCounterIncrement();
	return true;
}

static void
remove_rows(Follows *follows, TableScan scan)
{
	while (table_scan_next(&scan))
		store_table_delete(&follows->table, &scan.row->tts_tid);
	table_scan_close(&scan);
	CommandCounterIncrement();
}

void
follows_remove(Follows *follows, const text *key, const text *stream)
{
	remove_rows(follows, table_scan_open(&follows->table, FOLLOWS_BY_STREAM, LATEST_ROWS,
										 ForwardScanDirection, OF_CONSUMER(follows),
										 BOUND_EQUAL(1, PointerGetDatum(stream)),
										 BOUND_EQUAL(2, PointerGetDatum(key))));
}

static TableScan
scan_key(Follows *follows, const text *key)
{
	return table_scan_open(&follows->table, FOLLOWS_BY_KEY, LATEST_ROWS, ForwardScanDirection,
						   OF_CONSUMER(follows), BOUND_EQUAL(1, PointerGetDatum(key)));
}

void
follows_remove_key(Follows *follows, const text *key)
{
	remove_rows(follows, scan_key(follows, key));
}

/* The names of the streams that it follows. */
List *
follows_of_key(Follows *follows, const text *key)
{
	TableScan scan = scan_key(follows, key);
	List *streams = NIL;

	while (table_scan_next(&scan))
		streams = lappend(streams, row_copy_of(scan.row, COLUMN_STREAM));
	table_scan_close(&scan);
	return streams;
}

void
follows_remove_all(int32 consumer)
{
	store_query("DELETE FROM event_store.follows WHERE consumer = $1", ARG_INT4(consumer));
}

TableScan
followers_open(Follows *follows, const text *stream)
{
	return table_scan_open(&follows->table, FOLLOWS_BY_STREAM, LATEST_ROWS, ForwardScanDirection,
						   OF_CONSUMER(follows), BOUND_EQUAL(1, PointerGetDatum(stream)));
}

text *
followers_next(TableScan *scan)
{
	return table_scan_next(scan) ? DatumGetTextPP(scan->row->tts_values[COLUMN_KEY]) : NULL;
}

/* Has the stream more than so many followers?  It looks at no more than that. */
bool
followers_outnumber(Follows *follows, const text *stream, int count)
{
	TableScan scan = followers_open(follows, stream);

	while (count >= 0 && table_scan_step(&scan))
		count--;
	table_scan_close(&scan);
	return count < 0;
}

static int64
position_of_key(const Consumer *consumer, text *key)
{
	List *checkpoints = checkpoints_read(consumer);
	ParkedKey *parked = parked_key_get(consumer->id, key);
	int slot = SLOT_OF_KEY(key);

	if (parked->state != KEY_NOT_PARKED || checkpoints == NIL)
		return parked->resume_after;
	return checkpoint_slot_position(checkpoint_of_slot(checkpoints, slot), slot);
}

PG_FUNCTION_INFO_V1(es_followed_version);
Datum
es_followed_version(PG_FUNCTION_ARGS)
{
	const Scope *scope = caller_scope(LEVEL_READ);
	Consumer *consumer = consumer_with_id(PG_GETARG_INT32(0));
	EventFilter filter = ALL_EVENTS;
	Event *last;

	if (consumer == NULL)
		PG_RETURN_NULL();
	filter.stream = scope_require(scope, PG_GETARG_TEXT_PP(2));
	filter.through = position_of_key(consumer, scope_require(scope, PG_GETARG_TEXT_PP(1)));
	filter.backward = true;
	last = first_event(filter, GetActiveSnapshot());
	PG_RETURN_INT64(last != NULL ? last->version : 0);
}
