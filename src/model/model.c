/*
 * model.c
 *		What the rows of a reducer's table must be like.
 *
 * Rows are written once for each batch, but checked after every event, so that where a batch
 * happens to end changes nothing.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "catalog/catalog.h"
#include "catalog/pg_am.h"
#include "catalog/pg_type.h"
#include "executor/nodeModifyTable.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "optimizer/optimizer.h"
#include "rewrite/rewriteHandler.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/rls.h"
#include "utils/typcache.h"

#include "core/compat.h"
#include "core/extension.h"
#include "core/text.h"
#include "model/model.h"

static void
refuse_table(Relation table, const char *problem, const char *hint)
{
	ereport(
		ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		errmsg("table \"%s\" cannot be a read model: %s", RelationGetRelationName(table), problem),
		errhint("%s", hint));
}

static void
check_writable(Relation table)
{
	static const AclMode needed[] = {ACL_SELECT, ACL_INSERT, ACL_UPDATE, ACL_DELETE};
	char kind = table->rd_rel->relkind;

	if ((kind != RELKIND_RELATION && kind != RELKIND_PARTITIONED_TABLE) ||
		IsSystemRelation(table) ||
		extension_relation_if_any(RelationGetRelationName(table)) == RelationGetRelid(table))
		refuse_table(table, "it is not an ordinary table", "Use a table of your own.");
	if (!RelationIsPermanent(table))
		refuse_table(
			table, "it is temporary or unlogged",
			"It would lose rows that the checkpoint counts as written. Use a logged table.");

	for (size_t i = 0; i < lengthof(needed); i++)
		if (pg_class_aclcheck(RelationGetRelid(table), GetUserId(), needed[i]) != ACLCHECK_OK)
			ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
					errmsg("permission denied for table %s", RelationGetRelationName(table)),
					errhint("Role \"%s\" owns the projection, and needs SELECT, INSERT, UPDATE and "
							"DELETE on it.",
							GetUserNameFromId(GetUserId(), false)));
}

/* Checks the columns before the key, so that an unrelated table of that name gets the apt message. */
static void
describe_document_table(Model *model)
{
	static const Oid types[] = {TEXTOID, JSONBOID, INT8OID, INT8OID};
	static const char *const names[] = {"key", "state", "version", "position"};
	bool fits = model->columns->natts >= (int) lengthof(types);

	for (size_t i = 0; fits && i < lengthof(types); i++)
		fits = TupleDescAttr(model->columns, i)->atttypid == types[i] &&
			   namestrcmp(&TupleDescAttr(model->columns, i)->attname, names[i]) == 0;
	if (fits)
		model->key = primary_key_of(model->table);
	if (!fits || model->key->count != 1 || model->key->columns[0].attribute != DOCUMENT_KEY)
		refuse_table(
			model->table, "it is not a table of documents",
			"That starts with (key text PRIMARY KEY, state jsonb, version bigint, position "
			"bigint). Drop or rename it, or choose another name for the projection.");
}

/* A child's rows are written after their parent's, so the key that links them needs no check. */
static bool
has_triggers_to_fire(const Model *model)
{
	const TriggerDesc *triggers = model->table->trigdesc;
	List *links = (model->parent != NULL ? model->parent : model)->child_links;

	for (int i = 0; triggers != NULL && i < triggers->numtriggers; i++)
		if (!list_member_oid(links, triggers->triggers[i].tgconstraint))
			return true;
	return false;
}

static bool
needs_executor(const Model *model)
{
	Form_pg_class class = model->table->rd_rel;

	return class->relam != HEAP_TABLE_AM_OID || class->relispartition || class->relhassubclass ||
		   has_triggers_to_fire(model) || model->table->rd_rules != NULL;
}

static void
inspect_indexes(Model *model)
{
	for (int i = 0; i < model->target->ri_NumIndices; i++)
	{
		IndexInfo *index = model->target->ri_IndexRelationInfo[i];
		Bitmapset *used = NULL;
		int member = -1;

		if (RelationGetRelid(model->target->ri_IndexRelationDescs[i]) == model->key->index ||
			(!index->ii_Unique && index->ii_ExclusionOps == NULL))
			continue;
		model->writes_show = true;
		for (int column = 0; column < index->ii_NumIndexKeyAttrs; column++)
			used = bms_add_member(used, index->ii_IndexAttrNumbers[column] -
											FirstLowInvalidHeapAttributeNumber);
		pull_varattnos((Node *) list_make2(index->ii_Expressions, index->ii_Predicate), 1, &used);
		while ((member = bms_next_member(used, member)) >= 0)
			if (member + FirstLowInvalidHeapAttributeNumber > 0)
				model->unique_columns = bms_add_member(
					model->unique_columns, member + FirstLowInvalidHeapAttributeNumber - 1);
	}
}

static void
prepare_virtual_columns(Model *model)
{
	model->virtual_values = palloc0(model->columns->natts * sizeof(ExprState *));
	for (int i = 0; i < model->columns->natts; i++)
		if (TupleDescAttr(model->columns, i)->attgenerated == ATTRIBUTE_GENERATED_VIRTUAL)
		{
			model->virtual_columns = bms_add_member(model->virtual_columns, i);
			model->virtual_values[i] = ExecPrepareExpr(
				(Expr *) compat_generation_expression(model->table, i + 1), model->estate);
		}
}

static void
find_domain_columns(Model *model)
{
	model->domain_caches = palloc0(model->columns->natts * sizeof(void *));
	for (int i = 0; i < model->columns->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(model->columns, i);

		if (!column->attisdropped && DomainHasConstraints(column->atttypid))
			model->domain_columns = bms_add_member(model->domain_columns, i);
	}
}

static Model *
open_table(const Consumer *consumer, Oid table, bool is_document, LOCKMODE lock)
{
	Model *model = palloc0(sizeof(Model));

	model->consumer = consumer;
	model->table = table_open(table, lock);
	model->columns = RelationGetDescr(model->table);
	model->is_document = is_document;
	if (lock != AccessShareLock)
		check_writable(model->table);
	if (model->is_document)
		describe_document_table(model);
	else
		model->key = primary_key_of(model->table);

	model->estate = CreateExecutorState();
	model->slot = ExecAllocTableSlot(&model->estate->es_tupleTable, model->columns, &TTSOpsVirtual);
	model->target = makeNode(ResultRelInfo);
	InitResultRelInfo(model->target, model->table, 0, NULL, 0);
	prepare_virtual_columns(model);
	find_domain_columns(model);
	model->examines_rows = model->columns->constr->num_check > 0 ||
						   model->columns->constr->has_generated_stored ||
						   model->virtual_columns != NULL || model->domain_columns != NULL;
	return model;
}

static void
prepare_to_write(Model *model)
{
	ExecOpenIndices(model->target, false);
	model->has_policies =
		check_enable_rls(RelationGetRelid(model->table), InvalidOid, false) == RLS_ENABLED;
	model->needs_sql = model->has_policies || needs_executor(model);
	model->writes_show |= model->needs_sql;
	inspect_indexes(model);
}

/* With AccessShareLock, rows can be made and checked, but neither read nor written. */
Model *
model_open(const Projection *projection, LOCKMODE lock)
{
	Model *model =
		open_table(projection->consumer, projection->table, projection->is_document, lock);

	if (projection_has(projection, FUNCTION_REDUCER))
		key_check_source(model->key, model->table, projection->functions[FUNCTION_KEY]);
	if (lock != AccessShareLock)
	{
		children_open(model, projection);
		prepare_to_write(model);
	}
	return model;
}

static bool
is_link_to_parent(const Model *child, const ForeignKeyCacheInfo *foreign_key)
{
	const PrimaryKey *parent_key = child->parent->key;
	bool is_link = foreign_key->confrelid == RelationGetRelid(child->parent->table) &&
				   foreign_key->nkeys == parent_key->count;

	for (int i = 0; is_link && i < parent_key->count; i++)
		is_link = foreign_key->conkey[i] == child->key->columns[i].attribute + 1 &&
				  foreign_key->confkey[i] == parent_key->columns[i].attribute + 1;
	return is_link;
}

Model *
model_open_child(Model *parent, Oid table)
{
	Model *child = open_table(parent->consumer, table, false, RowExclusiveLock);
	bool fits = child->key->count >= parent->key->count;
	ListCell *cell;

	for (int i = 0; fits && i < parent->key->count; i++)
		fits = child->key->columns[i].base_type == parent->key->columns[i].base_type;
	if (!fits)
		refuse_table(child->table, "its primary key does not start with its parent's",
					 "Put columns of the same types as the reducer's key first in it.");

	child->parent = parent;
	foreach(cell, RelationGetFKeyList(child->table))
		if (is_link_to_parent(child, lfirst(cell)))
			parent->child_links =
				lappend_oid(parent->child_links, ((ForeignKeyCacheInfo *) lfirst(cell))->conoid);
	prepare_to_write(child);
	parent->writes_show |= child->writes_show;
	return child;
}

void
model_close(Model *model)
{
	children_close(model);
	if (model->key_scan != NULL)
	{
		index_endscan(model->key_scan);
		index_close(model->key_index, NoLock);
	}
	ExecResetTupleTable(model->estate->es_tupleTable, false);
	ExecCloseIndices(model->target);
	FreeExecutorState(model->estate);
	table_close(model->table, NoLock);
}

Row
model_form_row(Model *model, Datum *values, bool *nulls)
{
	return (Row) DatumGetPointer(HeapTupleGetDatum(heap_form_tuple(model->columns, values, nulls)));
}

/* Returns the model's only slot.  Its values point into the row, and hold until the next call. */
TupleTableSlot *
model_deform_row(Model *model, Row row)
{
	ExecStoreHeapTupleDatum(PointerGetDatum(row), model->slot);
	return model->slot;
}

/* Fills in the virtual generated columns, so that a reducer sees them wherever its row came from. */
Row
model_compute_virtual(Model *model, Row row)
{
	ExprContext *context;
	TupleTableSlot *slot;

	if (model->virtual_columns == NULL)
		return row;
	context = GetPerTupleExprContext(model->estate);
	context->ecxt_scantuple = slot = model_deform_row(model, row);
	for (int i = -1; (i = bms_next_member(model->virtual_columns, i)) >= 0;)
		slot->tts_values[i] = ExecEvalExpr(model->virtual_values[i], context, &slot->tts_isnull[i]);
	return model_form_row(model, slot->tts_values, slot->tts_isnull);
}

/* Is it a column that the store sets in a first row, in place of its default? */
static bool
is_filled_in(const Model *model, int attribute)
{
	for (int i = 0; i < model->key->count; i++)
		if (model->key->columns[i].attribute == attribute)
			return true;
	return model->is_document && attribute <= DOCUMENT_POSITION;
}

static void
prepare_defaults(Model *model)
{
	MemoryContext caller = MemoryContextSwitchTo(model->estate->es_query_cxt);

	model->defaults = palloc0(model->columns->natts * sizeof(ExprState *));
	for (int i = 0; i < model->columns->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(model->columns, i);

		if (!column->attisdropped && !column->attgenerated && !is_filled_in(model, i))
			model->defaults[i] =
				ExecPrepareExpr((Expr *) build_column_default(model->table, i + 1), model->estate);
	}
	MemoryContextSwitchTo(caller);
}

/* The state before a key's first event.  It need not pass the table's constraints. */
Row
model_first_row(Model *model, const Datum *key_values)
{
	Datum *values = palloc0(model->columns->natts * sizeof(Datum));
	bool *nulls = palloc(model->columns->natts * sizeof(bool));

	if (model->defaults == NULL)
		prepare_defaults(model);
	for (int i = 0; i < model->columns->natts; i++)
	{
		nulls[i] = !is_filled_in(model, i);
		if (model->defaults[i] != NULL)
			values[i] =
				ExecEvalExpr(model->defaults[i], GetPerTupleExprContext(model->estate), &nulls[i]);
	}
	for (int i = 0; i < model->key->count; i++)
		values[model->key->columns[i].attribute] = key_values[i];
	if (model->is_document)
		values[DOCUMENT_STATE] = DirectFunctionCall1(jsonb_in, CStringGetDatum("{}"));
	return model_form_row(model, values, nulls);
}

static bool
keeps_key(Model *model, Row row, const text *key, const Datum *key_values)
{
	HeapTupleData tuple = {.t_len = HeapTupleHeaderGetDatumLength(row), .t_data = row};
	Datum values[INDEX_MAX_KEYS];
	bool same_bytes = !model->key->is_plain_text;

	for (int i = 0; i < model->key->count; i++)
	{
		Form_pg_attribute column = TupleDescAttr(model->columns, model->key->columns[i].attribute);
		bool isnull;

		values[i] = heap_getattr(&tuple, column->attnum, model->columns, &isnull);
		if (isnull)
			return false;
		same_bytes = same_bytes &&
					 datum_image_eq(values[i], key_values[i], column->attbyval, column->attlen);
	}
	return same_bytes || text_equal(key_from_values(model->key, values), key);
}

/*
 * PostgreSQL checks a value against its domain when the value is made.  The nulls of a first row were
 * never made in that way, and reach the table if the reducer leaves them alone.
 */
static void
check_null_domains(Model *model, const TupleTableSlot *row)
{
	for (int i = -1; (i = bms_next_member(model->domain_columns, i)) >= 0;)
		if (row->tts_isnull[i])
			domain_check((Datum) 0, true, TupleDescAttr(model->columns, i)->atttypid,
						 &model->domain_caches[i], model->estate->es_query_cxt);
}

/*
 * Raises unless the table could take the row, which the slot holds too.  Returns it with its generated
 * columns computed.
 */
Row
model_complete_row(Model *model, TupleTableSlot *slot, Row row)
{
	TupleConstr *constraints = model->columns->constr;

	if (constraints->has_generated_stored)
	{
		ExecComputeStoredGenerated(model->target, model->estate, slot, CMD_INSERT);
		row = model_form_row(model, slot->tts_values, slot->tts_isnull);
	}
	row = model_compute_virtual(model, row);
	if (model->domain_columns != NULL)
		check_null_domains(model, slot);
	if (constraints->num_check > 0 || (row->t_infomask & HEAP_HASNULL))
		ExecConstraints(model->target, slot, model->estate);
	return row;
}

/* The same, for what a reducer has made of a key's row. */
Row
model_check(Model *model, Row row, const text *key, const Datum *key_values)
{
	if (!keeps_key(model, row, key, key_values))
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("reducer changed the primary key of its row"),
			errhint("Return the state with its key as it came. A key function decides which row "
					"an event goes to."));
	if (!model->examines_rows && !(row->t_infomask & HEAP_HASNULL))
		return row;
	return model_complete_row(model, model_deform_row(model, row), row);
}

/* Compares stored values, not by any operator.  NULL for the set means all columns. */
bool
model_same_columns(Model *model, Row a, Row b, const Bitmapset *columns)
{
	HeapTupleData other = {.t_len = HeapTupleHeaderGetDatumLength(b), .t_data = b};
	TupleTableSlot *slot = model_deform_row(model, a);

	for (int i = 0; i < model->columns->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(model->columns, i);
		bool isnull;
		Datum value;

		if (column->attisdropped || (columns != NULL && !bms_is_member(i, columns)))
			continue;
		value = heap_getattr(&other, i + 1, model->columns, &isnull);
		if (isnull != slot->tts_isnull[i] ||
			(!isnull &&
			 !datum_image_eq(value, slot->tts_values[i], column->attbyval, column->attlen)))
			return false;
	}
	return true;
}
