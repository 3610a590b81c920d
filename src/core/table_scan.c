/*
 * table_scan.c
 *		Reading the store's own tables along their indexes.
 */
#include "postgres.h"

#include "access/tableam.h"
#include "miscadmin.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "core/compat.h"
#include "core/table.h"

#define MAX_ROWS_PASSED 16

/* Scan keys need an operator's function only to step along the index, so few are ever used. */
static FmgrInfo *
comparison_function(Relation index, const IndexBound *bound)
{
	static struct
	{
		Oid type;
		StrategyNumber strategy;
		FmgrInfo function;
	} known[32];
	static size_t known_count;
	Oid type = index->rd_opcintype[bound->column];
	Oid function;

	for (size_t i = 0; i < known_count; i++)
		if (known[i].type == type && known[i].strategy == bound->strategy)
			return &known[i].function;

	if (known_count == lengthof(known))
		elog(ERROR, "too many kinds of index condition");
	function = get_opcode(get_opfamily_member(index->rd_opfamily[bound->column], type, type,
											  (int16) bound->strategy));
	fmgr_info_cxt(function, &known[known_count].function, TopMemoryContext);
	known[known_count].type = type;
	known[known_count].strategy = bound->strategy;
	return &known[known_count++].function;
}

static bool
names_one_row(Relation index, int count, const IndexBound *bounds)
{
	for (int i = 0; i < count; i++)
		if (bounds[i].strategy != BTEqualStrategyNumber)
			return false;
	return index->rd_index->indisunique && count == IndexRelationGetNumberOfKeyAttributes(index);
}

void
table_scan_restart(TableScan *scan, ScanDirection direction, int count, const IndexBound *bounds)
{
	Relation relation = scan->index_scan->indexRelation;
	ScanKeyData keys[MAX_SCAN_KEYS];

	Assert(count <= MAX_SCAN_KEYS);
	for (int i = 0; i < count; i++)
		ScanKeyEntryInitializeWithInfo(&keys[i], 0, (AttrNumber) (bounds[i].column + 1),
									   bounds[i].strategy, InvalidOid,
									   relation->rd_indcollation[bounds[i].column],
									   comparison_function(relation, &bounds[i]), bounds[i].value);
	scan->direction = direction;
	index_rescan(scan->index_scan, keys, count, NULL, 0);
}

TableScan
table_scan_open_with(Table *table, int index, Snapshot snapshot, ScanDirection direction, int count,
					 const IndexBound *bounds)
{
	Relation relation = store_table_index(table, index);
	TableScan scan = {};

	if (snapshot == LATEST_ROWS)
		snapshot = scan.own_snapshot = RegisterSnapshot(GetLatestSnapshot());

	/*
	 * An old snapshot elsewhere keeps every version of a row that is rewritten for each batch.  Equal
	 * keys are indexed in the order of the heap, so the current version is at or near their end.
	 */
	if (IsMVCCSnapshot(snapshot) && names_one_row(relation, count, bounds))
		direction = BackwardScanDirection;
	scan.row = table_slot_create(table->relation, NULL);
	scan.index_scan = compat_index_beginscan(table->relation, relation, snapshot, count);
	table_scan_restart(&scan, direction, count, bounds);
	return scan;
}

bool
table_scan_step(TableScan *scan)
{
	CHECK_FOR_INTERRUPTS();
	return index_getnext_slot(scan->index_scan, scan->direction, scan->row);
}

bool
table_scan_next(TableScan *scan)
{
	if (!table_scan_step(scan))
		return false;
	slot_getallattrs(scan->row);
	return true;
}

bool
table_scan_row_is_visible(TableScan *scan, Snapshot snapshot)
{
	return table_tuple_satisfies_snapshot(scan->index_scan->heapRelation, scan->row, snapshot);
}

void
table_scan_close(TableScan *scan)
{
	index_endscan(scan->index_scan);
	ExecDropSingleTupleTableSlot(scan->row);
	UnregisterSnapshot(scan->own_snapshot);
}

/* Closes the scan. */
bool
table_scan_finds_row(TableScan scan)
{
	bool found = table_scan_step(&scan);

	table_scan_close(&scan);
	return found;
}

RowCopy
table_scan_copy_row(const TableScan *scan)
{
	const TupleTableSlot *row = scan->row;
	RowCopy copy = {.exists = true, .tid = row->tts_tid};

	for (int i = 0; i < Min(row->tts_nvalid, MAX_TABLE_COLUMNS); i++)
	{
		Form_pg_attribute column = TupleDescAttr(row->tts_tupleDescriptor, i);

		if (row->tts_isnull[i])
			continue;
		copy.values[i] = column->attlen == -1
							 ? PointerGetDatum(row_copy_of(row, i))
							 : datumCopy(row->tts_values[i], column->attbyval, column->attlen);
	}
	return copy;
}

/* Closes the scan. */
RowCopy
table_scan_first_row(TableScan scan)
{
	RowCopy copy = table_scan_next(&scan) ? table_scan_copy_row(&scan) : (RowCopy){};

	table_scan_close(&scan);
	return copy;
}

RowCopy
store_table_fetch_with(TableSpec *spec, int index, Snapshot snapshot, ScanDirection direction,
					   int count, const IndexBound *bounds)
{
	RowCopy copy;
	Table table;

	store_table_open(&table, spec, AccessShareLock);
	copy = table_scan_first_row(
		table_scan_open_with(&table, index, snapshot, direction, count, bounds));
	store_table_close(&table);
	return copy;
}

/*
 * Closes the scan.  False is certain, and true is not: it gives up among rows that are gone, since a
 * transaction that has deleted many would otherwise pass them all, each time that it asks.
 */
bool
table_scan_may_find_row(TableScan scan)
{
	bool may_find = false;

	for (int count = 0; !may_find && index_getnext_tid(scan.index_scan, scan.direction) != NULL;
		 count++)
		may_find = count == MAX_ROWS_PASSED || index_fetch_heap(scan.index_scan, scan.row);
	table_scan_close(&scan);
	return may_find;
}
