/*
 * table_write.c
 *		Writing the rows of the store's own tables, and their index entries.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "utils/datum.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "core/compat.h"
#include "core/role.h"
#include "core/table.h"

/*
 * The store's own indexes are B-trees without NULLs, which need no IndexInfo.  A key that a row had
 * before is unique already.  To check it again would visit every version that an old snapshot keeps.
 */
static void
enter_index(Table *table, int index, Datum *keys, ItemPointer row, bool is_unchanged)
{
	Relation relation = store_table_index(table, index);
	IndexUniqueCheck check =
		relation->rd_index->indisunique && !is_unchanged ? UNIQUE_CHECK_YES : UNIQUE_CHECK_NO;
	bool nulls[INDEX_MAX_KEYS] = {};
	ListCell *cell;

	(void) index_insert(relation, keys, nulls, row, table->relation, check, is_unchanged, NULL);
	foreach(cell, table->copies[index])
		(void) index_insert(lfirst(cell), keys, nulls, row, table->relation, check, is_unchanged,
							NULL);
}

void
store_table_index_insert(Table *table, int index, Datum *keys, ItemPointer row)
{
	enter_index(table, index, keys, row, false);
}

static bool
is_own_index(Table *table, Relation index)
{
	for (int i = 0; i < MAX_TABLE_INDEXES; i++)
		if (table->index_ids[i] == RelationGetRelid(index) ||
			list_member_ptr(table->copies[i], index))
			return true;
	return false;
}

/*
 * Enters a new row into the indexes that a DBA has added.  That runs their expressions, as the
 * table's owner like REINDEX does, and may wait for another transaction.
 */
static void
enter_added_indexes(Table *table, HeapTuple row, TU_UpdateIndexes which)
{
	RoleSwitch previous = role_become(table->relation->rd_rel->relowner, NULL);
	EState *estate = CreateExecutorState();
	MemoryContext caller = MemoryContextSwitchTo(estate->es_query_cxt);
	ResultRelInfo *target = makeNode(ResultRelInfo);
	TupleTableSlot *slot =
		MakeSingleTupleTableSlot(RelationGetDescr(table->relation), &TTSOpsHeapTuple);

	InitResultRelInfo(target, table->relation, 0, NULL, 0);
	ExecOpenIndices(target, false);
	for (int i = 0; i < target->ri_NumIndices; i++)
		if (is_own_index(table, target->ri_IndexRelationDescs[i]))
			target->ri_IndexRelationInfo[i]->ii_ReadyForInserts = false;

	ExecStoreHeapTuple(row, slot, false);
	slot->tts_tableOid = RelationGetRelid(table->relation);
	if (compat_insert_index_tuples(target, slot, estate, which) != NIL)
		store_table_refuse(table->relation, "a deferrable constraint");

	ExecCloseIndices(target);
	ExecDropSingleTupleTableSlot(slot);
	MemoryContextSwitchTo(caller);
	FreeExecutorState(estate);
	role_restore(previous);
}

void
store_table_index_added(Table *table, HeapTuple row)
{
	enter_added_indexes(table, row, TU_All);
}

static bool
has_value(TupleTableSlot *row, AttrNumber number, Datum value)
{
	Form_pg_attribute column = TupleDescAttr(row->tts_tupleDescriptor, number - 1);
	bool isnull;
	Datum own = slot_getattr(row, number, &isnull);

	return !isnull && datum_image_eq(own, value, column->attbyval, column->attlen);
}

/* The replaced version is invalid for a new row. */
static void
index_row(Table *table, HeapTuple row, const Datum *values, ItemPointer replaced)
{
	TupleTableSlot *old =
		ItemPointerIsValid(replaced) ? table_slot_create(table->relation, NULL) : NULL;
	bool has_old =
		old != NULL && table_tuple_fetch_row_version(table->relation, replaced, SnapshotAny, old);

	for (int i = 0; i < MAX_TABLE_INDEXES && OidIsValid(table->index_ids[i]); i++)
	{
		Form_pg_index index = store_table_index(table, i)->rd_index;
		Datum keys[INDEX_MAX_KEYS];
		bool is_unchanged = has_old;
		bool has_null = false;

		for (int column = 0; column < index->indnatts; column++)
		{
			AttrNumber number = index->indkey.values[column];

			keys[column] = values[number - 1];
			has_null |= (table->spec->nullable_columns & COLUMN_BIT(number - 1)) &&
						keys[column] == (Datum) 0;
			is_unchanged = is_unchanged && !has_null && has_value(old, number, keys[column]);
		}

		/* An index on a nullable column is declared WHERE that column IS NOT NULL. */
		if (!has_null)
			enter_index(table, i, keys, &row->t_self, is_unchanged);
	}
	if (old != NULL)
		ExecDropSingleTupleTableSlot(old);
	if (table->has_added_indexes && table->defers_added_indexes)
	{
		MemoryContext caller = MemoryContextSwitchTo(CurTransactionContext);

		table->unindexed_rows = lappend(table->unindexed_rows, heap_copytuple(row));
		MemoryContextSwitchTo(caller);
	}
	else if (table->has_added_indexes)
		store_table_index_added(table, row);
}

static TupleDesc
leading_columns(Table *table, int count)
{
	TupleDesc *cached = &table->spec->leading_columns[count - 1];

	if (*cached == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(CacheMemoryContext);

		*cached = CreateTemplateTupleDesc(count);
		for (int number = 1; number <= count; number++)
			TupleDescCopyEntry(*cached, (AttrNumber) number, RelationGetDescr(table->relation),
							   (AttrNumber) number);
		MemoryContextSwitchTo(caller);
	}
	return *cached;
}

/*
 * NULLs at the end are left off, as in a row from before those columns were added.  That spares
 * most events the null bitmap, and with it eight bytes.
 */
HeapTuple
store_table_form_row(Table *table, Datum *values)
{
	const TableSpec *spec = table->spec;
	bool nulls[MAX_TABLE_COLUMNS];
	int count = 1;

	for (int i = 0; i < spec->column_count; i++)
	{
		nulls[i] = (spec->nullable_columns & COLUMN_BIT(i)) && values[i] == (Datum) 0;
		if (!nulls[i])
			count = i + 1;
	}
	return heap_form_tuple(leading_columns(table, count), values, nulls);
}

/*
 * Replaces *row, from which the caller's locks must keep other writers, or inserts if it is invalid.
 * Sets it to the new version.
 */
void
store_table_write(Table *table, ItemPointer row, Datum *values)
{
	HeapTuple written = store_table_form_row(table, values);
	TU_UpdateIndexes which = TU_All;

	if (ItemPointerIsValid(row))
		which = compat_heap_update(table->relation, row, written);
	else
		simple_heap_insert(table->relation, written);

	if (which == TU_All)
		index_row(table, written, values, row);
	else if (which == TU_Summarizing)
		enter_added_indexes(table, written, which);
	*row = written->t_self;
	heap_freetuple(written);
}

void
store_table_insert(Table *table, Datum *values)
{
	store_table_write(table, &(ItemPointerData){}, values);
}

void
store_table_delete(Table *table, ItemPointer row)
{
	simple_heap_delete(table->relation, row);
}

void
store_table_save(TableSpec *spec, ItemPointer row, Datum *values)
{
	Table table;

	store_table_open(&table, spec, RowExclusiveLock);
	store_table_write(&table, row, values);
	store_table_close(&table);
	CommandCounterIncrement();
}
