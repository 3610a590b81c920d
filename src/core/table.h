/*
 * table.h
 *		Direct access to the store's own tables, for the paths that are too hot for SQL.
 */
#ifndef CORE_TABLE_H
#define CORE_TABLE_H

#include "access/genam.h"
#include "access/relscan.h"
#include "access/stratnum.h"
#include "executor/tuptable.h"
#include "nodes/execnodes.h"
#include "utils/rel.h"

#define MAX_TABLE_COLUMNS 20
#define MAX_TABLE_INDEXES 4
#define MAX_SCAN_KEYS 4

/* One static instance describes each table as the install script creates it. */
typedef struct TableSpec
{
	const char *name;
	int column_count;
	uint32 nullable_columns; /* by COLUMN_BIT */
	const char *index_names[MAX_TABLE_INDEXES];

	/* Cached, until the table's definition changes. */
	struct TableSpec *next;
	bool registered;
	bool inspected;
	Oid relation;
	Oid indexes[MAX_TABLE_INDEXES];
	bool has_added_indexes;
	const char *unwritable_because;
	TupleDesc leading_columns[MAX_TABLE_COLUMNS]; /* the first one, the first two, and so on */
} TableSpec;

/* Columns count from 0, like arrays of values. */
#define COLUMN_BIT(column) (1U << (column))

typedef struct Table
{
	TableSpec *spec;
	Relation relation;
	LOCKMODE lock;
	Oid index_ids[MAX_TABLE_INDEXES];
	Relation indexes[MAX_TABLE_INDEXES];
	List *copies[MAX_TABLE_INDEXES]; /* of each open index, if the table is open for writing */
	bool has_added_indexes;

	/* For a table that is written at moments when no wait is allowed: added indexes get its rows when it is closed. */
	bool defers_added_indexes;
	List *unindexed_rows;
} Table;

extern void store_table_open(Table *table, TableSpec *spec, LOCKMODE lock);
extern Relation store_table_index(Table *table, int index);
extern void store_table_close(Table *table);
extern void store_table_refuse(Relation relation, const char *addition);

/* For tables whose own indexes are all on plain columns.  In a nullable column, zero is NULL. */
extern void store_table_insert(Table *table, Datum *values);
extern void store_table_write(Table *table, ItemPointer row, Datum *values);
extern void store_table_delete(Table *table, ItemPointer row);

/* Opens the table, writes one row, and shows it to later scans. */
extern void store_table_save(TableSpec *spec, ItemPointer row, Datum *values);

/* For tables that do their own inserting. */
extern HeapTuple store_table_form_row(Table *table, Datum *values);
extern void store_table_index_insert(Table *table, int index, Datum *keys, ItemPointer row);
extern void store_table_index_added(Table *table, HeapTuple row);

/* A condition on an index column, counted from 0.  The value has that column's type. */
typedef struct IndexBound
{
	int column;
	StrategyNumber strategy;
	Datum value;
} IndexBound;

#define BOUND_EQUAL(column, value) ((IndexBound) {column, BTEqualStrategyNumber, value})
#define BOUND_FROM(column, value) ((IndexBound) {column, BTGreaterEqualStrategyNumber, value})
#define BOUND_AFTER(column, value) ((IndexBound) {column, BTGreaterStrategyNumber, value})
#define BOUND_TO(column, value) ((IndexBound) {column, BTLessEqualStrategyNumber, value})

typedef struct TableScan
{
	IndexScanDesc index_scan;
	ScanDirection direction;
	TupleTableSlot *row;
	Snapshot own_snapshot;
} TableScan;

/* In place of a snapshot: all that has committed, and what earlier commands of ours have written. */
#define LATEST_ROWS InvalidSnapshot

extern TableScan table_scan_open_with(Table *table, int index, Snapshot snapshot,
									  ScanDirection direction, int count, const IndexBound *bounds);
#define COUNTED_BOUNDS(...) \
	lengthof(((IndexBound[]) {__VA_ARGS__})), (IndexBound[]) \
	{ \
		__VA_ARGS__ \
	}
#define table_scan_open(table, index, snapshot, direction, ...) \
	table_scan_open_with(table, index, snapshot, direction, COUNTED_BOUNDS(__VA_ARGS__))

/* Starts an open scan anew, with as many bounds as before. */
extern void table_scan_restart(TableScan *scan, ScanDirection direction, int count,
							   const IndexBound *bounds);

/* The row's tts_values, tts_isnull and tts_tid hold until the next call. */
extern bool table_scan_next(TableScan *scan);
extern bool table_scan_step(TableScan *scan); /* leaves the row undeformed */
extern int table_scan_prefetch(const TableScan *scan);
extern bool table_scan_row_is_visible(TableScan *scan, Snapshot snapshot);
extern void table_scan_close(TableScan *scan);

extern bool table_scan_may_find_row(TableScan scan);
extern bool table_scan_finds_row(TableScan scan);
#define table_has_row(table, index, ...) \
	table_scan_finds_row( \
		table_scan_open(table, index, LATEST_ROWS, ForwardScanDirection, __VA_ARGS__))

/* A row that outlasts its scan.  NULL is zero, and so is every field if there is no row. */
typedef struct RowCopy
{
	bool exists;
	ItemPointerData tid;
	Datum values[MAX_TABLE_COLUMNS];
} RowCopy;

#define ROW_POINTER(row, column) ((void *) DatumGetPointer((row).values[column]))

extern RowCopy table_scan_copy_row(const TableScan *scan);
extern RowCopy table_scan_first_row(TableScan scan);

/* Opens the table, and returns the first row that such a scan finds. */
extern RowCopy store_table_fetch_with(TableSpec *spec, int index, Snapshot snapshot,
									  ScanDirection direction, int count, const IndexBound *bounds);
#define store_table_fetch(spec, index, snapshot, direction, ...) \
	store_table_fetch_with(spec, index, snapshot, direction, COUNTED_BOUNDS(__VA_ARGS__))

/* A detoasted copy of a column of variable length, or NULL. */
static inline void *
row_copy_of(const TupleTableSlot *row, int column)
{
	return row->tts_isnull[column] ? NULL : PG_DETOAST_DATUM_COPY(row->tts_values[column]);
}

#endif
