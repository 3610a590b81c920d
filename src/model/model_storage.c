/*
 * model_storage.c
 *		Reading and writing a reducer's rows.
 *
 * A plain table is reached through its access methods, which is several times faster than a
 * statement for each row.  Any other goes through model_sql.c.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/tableam.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "core/compat.h"
#include "model/model.h"

/* For the first so many columns of the primary key. */
static ScanKey
key_conditions(const Model *model, int count)
{
	ScanKey conditions = palloc(count * sizeof(ScanKeyData));

	for (int i = 0; i < count; i++)
		ScanKeyEntryInitialize(&conditions[i], 0, (AttrNumber) (i + 1), BTEqualStrategyNumber,
							   InvalidOid, model->key->columns[i].collation,
							   get_opcode(model->key->columns[i].equality), (Datum) 0);
	return conditions;
}

static Row
row_from_slot(Model *model, TupleTableSlot *slot)
{
	slot_getallattrs(slot);
	return model_compute_virtual(model, model_form_row(model, slot->tts_values, slot->tts_isnull));
}

static void
begin_key_scan(Model *model)
{
	MemoryContext caller = MemoryContextSwitchTo(model->estate->es_query_cxt);
	int count = model->key->count;

	model->key_conditions = key_conditions(model, count);
	model->fetched = table_slot_create(model->table, &model->estate->es_tupleTable);
	model->key_index = index_open(model->key->index, AccessShareLock);

	/* A key has one writer at a time, which needs the latest row whatever its isolation level. */
	model->key_scan = compat_index_beginscan(model->table, model->key_index, SnapshotSelf, count);
	MemoryContextSwitchTo(caller);
}

static Row
fetch_directly(Model *model, RowPlace *place)
{
	MemoryContext caller;
	bool found;

	if (model->key_scan == NULL)
		begin_key_scan(model);
	for (int i = 0; i < model->key->count; i++)
		model->key_conditions[i].sk_argument = place->key_values[i];

	/* The index scan keeps what it allocates here for later fetches. */
	caller = MemoryContextSwitchTo(model->estate->es_query_cxt);
	index_rescan(model->key_scan, model->key_conditions, model->key->count, NULL, 0);
	found = index_getnext_slot(model->key_scan, ForwardScanDirection, model->fetched);
	MemoryContextSwitchTo(caller);
	if (!found)
		return NULL;

	place->tid = model->fetched->tts_tid;
	return row_from_slot(model, model->fetched);
}

/* Returns the row for place->key_values, or NULL, and notes in the place where to write it. */
Row
model_fetch(Model *model, RowPlace *place)
{
	Row row = model->needs_sql ? model_fetch_by_sql(model, place->key_values)
							   : fetch_directly(model, place);

	place->occupied = row != NULL;
	return row;
}

/*
 * Returns a PlacedRow, without its key's values, for each of one parent's rows in a child table.
 * This may run in a subtransaction, so it keeps no scan open.
 */
List *
model_fetch_children(Model *child, const Datum *parent_key_values)
{
	int count = child->parent->key->count;
	List *rows = NIL;
	ScanKey conditions;
	TupleTableSlot *slot;
	IndexScanDesc scan;
	Relation index;

	if (child->needs_sql)
		return model_fetch_children_by_sql(child, parent_key_values);

	conditions = key_conditions(child, count);
	for (int i = 0; i < count; i++)
		conditions[i].sk_argument = parent_key_values[i];
	index = index_open(child->key->index, AccessShareLock);
	slot = table_slot_create(child->table, NULL);
	scan = compat_index_beginscan(child->table, index, SnapshotSelf, count);
	index_rescan(scan, conditions, count, NULL, 0);
	while (index_getnext_slot(scan, ForwardScanDirection, slot))
	{
		PlacedRow *found = palloc(sizeof(PlacedRow));

		*found = (PlacedRow){child, {NULL, true, slot->tts_tid}, row_from_slot(child, slot)};
		rows = lappend(rows, found);
	}
	index_endscan(scan);
	ExecDropSingleTupleTableSlot(slot);
	index_close(index, NoLock);
	return rows;
}

/* Raises if somebody has changed the row since it was fetched.  This SQLSTATE has the batch retried. */
static void
require_unchanged(Model *model, TM_Result result)
{
	if (result != TM_Ok)
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				errmsg("a row of read model \"%s\" was changed by another statement",
					   RelationGetRelationName(model->table)),
				errhint("Only its projection should write a read model."));
}

static void
write_directly(Model *model, Statement statement, RowPlace *place, Row row)
{
	TU_UpdateIndexes indexes = TU_All;
	TM_FailureData failure;
	TupleTableSlot *slot;

	if (statement != STATEMENT_INSERT)
		CheckCmdReplicaIdentity(model->table,
								statement == STATEMENT_UPDATE ? CMD_UPDATE : CMD_DELETE);
	if (statement == STATEMENT_DELETE)
	{
		require_unchanged(model, table_tuple_delete(model->table, &place->tid,
													GetCurrentCommandId(true), InvalidSnapshot,
													InvalidSnapshot, true, &failure, false));
		return;
	}

	slot = model_deform_row(model, row);
	for (int i = -1; (i = bms_next_member(model->virtual_columns, i)) >= 0;)
		slot->tts_isnull[i] = true;
	if (statement == STATEMENT_INSERT)
		simple_table_tuple_insert(model->table, slot);
	else
		require_unchanged(model, compat_update_tuple(model->table, &place->tid, slot, &indexes));
	place->tid = slot->tts_tid;
	if (indexes != TU_None)
		(void) compat_insert_index_tuples(model->target, slot, model->estate, indexes);
}

/* Like model_write, but leaves the row's children alone. */
void
model_write_alone(Model *model, RowPlace *place, Row row)
{
	Statement statement = row == NULL		? STATEMENT_DELETE
						  : place->occupied ? STATEMENT_UPDATE
											: STATEMENT_INSERT;

	if (row == NULL && !place->occupied)
		return;

	/* The foreign keys have to see a deletion, in case somebody else has added a child row. */
	if (model->needs_sql || (row == NULL && model->child_links != NIL))
		model_write_by_sql(model, statement, place->key_values, row);
	else
		write_directly(model, statement, place, row);
	place->occupied = row != NULL;
}
