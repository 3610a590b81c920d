/*
 * tags.c
 *		The index of live events by tag.
 *
 * Queries read only the B-tree, since they go on to fetch the event, which says whether it is visible
 * and really matches.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/itup.h"
#include "miscadmin.h"
#include "utils/arrayaccess.h"
#include "utils/fmgroids.h"
#include "utils/snapmgr.h"

#include "core/compat.h"
#include "core/text.h"
#include "index/tags.h"

enum
{
	COLUMN_POSITION,
	COLUMN_ROW_HINT,
	COLUMN_TAG,
	COLUMN_TYPE,
	COLUMN_COUNT
};

/* Attribute numbers in the index. */
enum
{
	ENTRY_TAG = 1,
	ENTRY_POSITION,
	ENTRY_TYPE,
	ENTRY_ROW_HINT,
};

TableSpec stored_tags = {
	.name = "stored_tags",
	.column_count = COLUMN_COUNT,
	.index_names = {"stored_tags_by_tag"},
};

bool
tags_contain(const Tags *tags, const text *tag)
{
	for (int i = 0; i < tags->count; i++)
		if (text_equal(tags->names[i], tag))
			return true;
	return false;
}

/* The names point into the event, or into a detoasted copy of its tags. */
void
event_tags(const Event *event, Tags *tags)
{
	AnyArrayType *array;
	array_iter iterator;
	int count;

	tags->count = 0;
	if (event->tags == NULL)
		return;
	array = (AnyArrayType *) pg_detoast_datum(event->tags);
	count = ArrayGetNItems(AARR_NDIM(array), AARR_DIMS(array));
	if (count > MAX_TAGS)
		elog(ERROR, "event at position %lld has %d tags", (long long) event->position, count);

	array_iter_setup(&iterator, array);
	for (int i = 0; i < count; i++)
	{
		bool isnull;
		Datum tag = array_iter_next(&iterator, &isnull, i, -1, false, TYPALIGN_INT);

		if (!isnull && !tags_contain(tags, (text *) DatumGetPointer(tag)))
			tags->names[tags->count++] = (text *) DatumGetPointer(tag);
	}
}

static Datum
tag_key(const text *tag)
{
	return Int64GetDatum((int64) name_key(tag));
}

/* Waits for no transaction.  Rows that a DBA's indexes still lack are added to the list. */
void
tags_insert(Table *table, const Event *event, ItemPointer event_row, List **unindexed)
{
	Datum position = Int64GetDatum(event->position);
	Datum row_hint = PointerGetDatum(event_row);
	Datum type_prefix = Int16GetDatum((int16) KEY_PREFIX(name_key(event->type)));
	Tags tags;

	event_tags(event, &tags);
	for (int i = 0; i < tags.count; i++)
	{
		Datum values[] = {position, row_hint, PointerGetDatum(tags.names[i]),
						  PointerGetDatum(event->type)};
		Datum keys[] = {tag_key(tags.names[i]), position, type_prefix, row_hint};
		HeapTuple row = store_table_form_row(table, values);

		simple_heap_insert(table->relation, row);
		store_table_index_insert(table, TAGS_BY_TAG, keys, &row->t_self);
		if (table->has_added_indexes)
			*unindexed = lappend(*unindexed, row);
		else
			heap_freetuple(row);
	}
}

static TableScan
scan_row(Table *table, const text *tag, int64 position, Snapshot snapshot)
{
	return table_scan_open(table, TAGS_BY_TAG, snapshot, ForwardScanDirection,
						   BOUND_EQUAL(ENTRY_TAG - 1, tag_key(tag)),
						   BOUND_EQUAL(ENTRY_POSITION - 1, Int64GetDatum(position)));
}

/* For an event that is being archived or removed, under the archive lock. */
void
tags_delete(Table *table, const Event *event)
{
	Tags tags;

	event_tags(event, &tags);
	for (int i = 0; i < tags.count; i++)
	{
		TableScan scan = scan_row(table, tags.names[i], event->position, SnapshotSelf);

		while (table_scan_next(&scan))
			store_table_delete(table, &scan.row->tts_tid);
		table_scan_close(&scan);
	}
}

/*
 * Every failed condition leaves entries behind, and a contended tag can have more dead than live
 * ones long before vacuum comes.  A scan that visits a dead row marks its entry to be skipped.
 */
void
tag_entry_drop_if_dead(Table *table, const text *tag, int64 position, Snapshot snapshot)
{
	TableScan scan = scan_row(table, tag, position, snapshot);

	(void) table_scan_next(&scan);
	table_scan_close(&scan);
}

IndexScanDesc
tag_entries_open(Table *table, Snapshot snapshot)
{
	IndexScanDesc entries =
		compat_index_beginscan(table->relation, store_table_index(table, TAGS_BY_TAG), snapshot, 3);

	entries->xs_want_itup = true;
	return entries;
}

void
tag_entries_seek(IndexScanDesc entries, const text *tag, int64 first, int64 last)
{
	ScanKeyData keys[3];

	ScanKeyInit(&keys[0], ENTRY_TAG, BTEqualStrategyNumber, F_INT8EQ, tag_key(tag));
	ScanKeyInit(&keys[1], ENTRY_POSITION, BTGreaterEqualStrategyNumber, F_INT8GE,
				Int64GetDatum(first));
	ScanKeyInit(&keys[2], ENTRY_POSITION, BTLessEqualStrategyNumber, F_INT8LE, Int64GetDatum(last));
	index_rescan(entries, keys, lengthof(keys), NULL, 0);
}

bool
tag_entries_next(IndexScanDesc entries, ScanDirection direction, TagEntry *entry)
{
	Datum values[ENTRY_ROW_HINT];
	bool nulls[ENTRY_ROW_HINT];

	CHECK_FOR_INTERRUPTS();
	if (index_getnext_tid(entries, direction) == NULL)
		return false;
	index_deform_tuple(entries->xs_itup, entries->xs_itupdesc, values, nulls);
	entry->position = DatumGetInt64(values[ENTRY_POSITION - 1]);
	entry->type_prefix = (uint16) DatumGetInt16(values[ENTRY_TYPE - 1]);
	entry->row_hint = *(ItemPointer) DatumGetPointer(values[ENTRY_ROW_HINT - 1]);
	return true;
}
