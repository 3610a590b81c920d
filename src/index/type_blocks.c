/*
 * type_blocks.c
 *		The index of settled events by type.
 *
 * A B-tree entry for each event's type would slow every append for the sake of the few queries that
 * name no tag.  So a worker lists, block by block, where each type occurs, and such a query scans
 * only the events after the last block.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "core/text.h"
#include "index/type_blocks.h"

enum
{
	COLUMN_LAST_POSITION,
	COLUMN_TYPE,
	COLUMN_GAPS,
	COLUMN_COUNT
};

#define BLOCKS_BY_TYPE 0

TableSpec type_blocks = {
	.name = "type_blocks",
	.column_count = COLUMN_COUNT,
	.index_names = {"type_blocks_by_type"},
};

typedef struct Occurrences
{
	text *type;
	ArrayBuildState *positions;
} Occurrences;

/* A block is some thousands of events of a few types, so a list serves. */
static Occurrences *
occurrences_of(TypeBlock *block, const text *type)
{
	MemoryContext caller;
	Occurrences *found;
	ListCell *cell;

	foreach(cell, block->types)
		if (text_equal(((Occurrences *) lfirst(cell))->type, type))
			return lfirst(cell);

	if (block->context == NULL)
		block->context =
			AllocSetContextCreate(CurrentMemoryContext, "type block", ALLOCSET_DEFAULT_SIZES);
	caller = MemoryContextSwitchTo(block->context);
	found = palloc(sizeof(Occurrences));
	*found = (Occurrences){text_copy(type), initArrayResult(INT8OID, block->context, false)};
	block->types = lappend(block->types, found);
	MemoryContextSwitchTo(caller);
	return found;
}

void
type_block_add(TypeBlock *block, const Event *event)
{
	(void) accumArrayResult(occurrences_of(block, event->type)->positions,
							Int64GetDatum(event->position), false, INT8OID, block->context);
}

static ArrayType *
gaps_between(ArrayBuildState *positions)
{
	ArrayType *gaps = DatumGetArrayTypeP(makeArrayResult(positions, positions->mcontext));

	for (int i = positions->nelems - 1; i > 0; i--)
		((int64 *) ARR_DATA_PTR(gaps))[i] -= ((int64 *) ARR_DATA_PTR(gaps))[i - 1];
	return gaps;
}

/* Leaves the block empty, for the next events. */
void
type_block_store(TypeBlock *block, int64 last_position)
{
	ListCell *cell;
	Table table;

	(void) occurrences_of(block, cstring_to_text(""));
	store_table_open(&table, &type_blocks, RowExclusiveLock);
	foreach(cell, block->types)
	{
		Occurrences *next = lfirst(cell);
		int count = next->positions->nelems;
		Datum values[] = {
			count > 0 ? next->positions->dvalues[count - 1] : Int64GetDatum(last_position),
			PointerGetDatum(next->type), PointerGetDatum(gaps_between(next->positions))};

		store_table_insert(&table, values);
	}
	store_table_close(&table);
	MemoryContextReset(block->context);
	block->types = NIL;
}

static TableScan
scan_blocks(Table *table, const text *type, int64 from, ScanDirection direction, Snapshot snapshot)
{
	return table_scan_open(table, BLOCKS_BY_TYPE, snapshot, direction,
						   BOUND_EQUAL(0, PointerGetDatum(type)),
						   ScanDirectionIsForward(direction) ? BOUND_FROM(1, Int64GetDatum(from))
															 : BOUND_TO(1, Int64GetDatum(from)));
}

/* The position up to which every event is in the index. */
int64
type_index_end(Snapshot snapshot)
{
	RowCopy last = store_table_fetch(&type_blocks, BLOCKS_BY_TYPE, snapshot, BackwardScanDirection,
									 BOUND_EQUAL(0, CStringGetTextDatum("")));

	return DatumGetInt64(last.values[COLUMN_LAST_POSITION]);
}

static ArrayType *
nearest_block(Table *table, const text *type, int64 from, ScanDirection direction,
			  Snapshot snapshot)
{
	TableScan scan = scan_blocks(table, type, from, direction, snapshot);
	ArrayType *positions =
		table_scan_next(&scan) ? DatumGetArrayTypePCopy(scan.row->tts_values[COLUMN_GAPS]) : NULL;

	table_scan_close(&scan);
	for (int i = 1; positions != NULL && ARR_NDIM(positions) > 0 && i < ARR_DIMS(positions)[0]; i++)
		((int64 *) ARR_DATA_PTR(positions))[i] += ((int64 *) ARR_DATA_PTR(positions))[i - 1];
	return positions;
}

/* The rising positions in the nearest block that has the type at or beyond "from", or NULL. */
ArrayType *
type_index_positions(Table *table, const text *type, int64 from, ScanDirection direction,
					 Snapshot snapshot)
{
	ArrayType *found;

	/* No event has the empty type: its rows only mark blocks as done, and have no positions. */
	if (VARSIZE_ANY_EXHDR(type) == 0)
		return NULL;

	found = nearest_block(table, type, from, ForwardScanDirection, snapshot);
	if (ScanDirectionIsForward(direction) ||
		(found != NULL && *(int64 *) ARR_DATA_PTR(found) <= from))
		return found;
	if (found != NULL)
		pfree(found);
	return nearest_block(table, type, from, BackwardScanDirection, snapshot);
}

/* The type's first position at or beyond "from", if that comes before the limit; else the limit. */
static int64
nearest_position(Table *table, const HashedName *type, int64 from, int64 limit,
				 ScanDirection direction, Snapshot snapshot)
{
	ArrayType *block = type_index_positions(
		table, cstring_to_text_with_len(type->bytes, type->length), from, direction, snapshot);

	for (int i = 0; block != NULL && i < ARR_DIMS(block)[0]; i++)
	{
		int64 position = ((int64 *) ARR_DATA_PTR(block))[i];

		if ((position - from) * direction >= 0 && (limit - position) * direction > 0)
			limit = position;
	}
	return limit;
}

/* Between the position and the one returned, in that direction, no event has one of the types. */
int64
type_index_next(const NameSet *types, int64 position, ScanDirection direction, Snapshot snapshot)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "types", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	int64 end = type_index_end(snapshot);
	int64 next = position;
	Table table;

	if (position < end)
	{
		next = ScanDirectionIsForward(direction) ? end : 0;
		store_table_open(&table, &type_blocks, AccessShareLock);
		for (int i = 0; i < types->count; i++)
			next = nearest_position(&table, &types->names[i], position + direction, next, direction,
									snapshot);
		store_table_close(&table);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	return next;
}
