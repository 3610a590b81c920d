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

static void
begin_key_scan(Model *model)
{
	MemoryContext caller = MemoryContextSwitchTo(model->estate->es_query_cxt);
	int count = model->key->count;

	model->key_conditions = palloc(count * sizeof(ScanKeyData));
	for (int i = 0; i < count; i++)
		ScanKeyEntryInitialize(&model->key_conditions[i], 0, (AttrNumber) (i + 1),
							   BTEqualStrategyNumber, InvalidOid, model->key->columns[i].collation,
							   get_opcode(model->key->columns[i].equality), (Datum) 0);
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
	slot_getallattrs(model->fetched);
	return model_compute_virtual(
		model, model_form_row(model, model->fetched->tts_values, model->fetched->tts_isnull));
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

/*
 * Makes the table hold the row, or with NULL no row, at a place that model_fetch has filled in.
 * Writing the same place again needs a CommandCounterIncrement in between.
 */
void
model_write(Model *model, RowPlace *place, Row row)
{
	Statement statement = row == NULL		? STATEMENT_DELETE
						  : place->occupied ? STATEMENT_UPDATE
											: STATEMENT_INSERT;

	if (row == NULL && !place->occupied)
		return;
	if (model->needs_sql)
		model_write_by_sql(model, statement, place->key_values, row);
	else
		write_directly(model, statement, place, row);
	place->occupied = row != NULL;
}
