/*
 * table.c
 *		Opening the store's own tables directly, for the paths that are too hot for SQL.
 *
 * Going past the executor must not go past anything that a DBA has added to a table.  An added
 * index is maintained; any other addition makes the table refuse to open, with the reason.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/pg_am.h"
#include "catalog/pg_trigger.h"
#include "commands/trigger.h"
#include "storage/lmgr.h"
#include "utils/inval.h"
#include "utils/memutils.h"

#include "core/extension.h"
#include "core/logical_copy.h"
#include "core/table.h"

static TableSpec *registered_specs;

static void
forget_definition(Datum arg, Oid relation)
{
	for (TableSpec *spec = registered_specs; spec != NULL; spec = spec->next)
		if (!OidIsValid(relation) || relation == spec->relation)
		{
			spec->relation = InvalidOid;
			spec->inspected = false;
		}
}

static void
register_spec(TableSpec *spec)
{
	if (registered_specs == NULL)
		CacheRegisterRelcacheCallback(forget_definition, (Datum) 0);
	spec->next = registered_specs;
	registered_specs = spec;
	spec->registered = true;
}

void
store_table_refuse(Relation relation, const char *addition)
{
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("table \"%s.%s\" has %s, which the store would bypass", EXTENSION_NAME,
				   RelationGetRelationName(relation), addition),
			errhint("Undo that change. Indexes are the only thing that may be added to the store's "
					"tables."));
}

static const char *
find_bar_to_reading(TableSpec *spec, Relation relation)
{
	TupleDesc columns = RelationGetDescr(relation);

	if (relation->rd_rel->relam != HEAP_TABLE_AM_OID)
		return "another access method";
	if (relation->rd_rel->relrowsecurity)
		return "row-level security";
	for (int i = 0; i < spec->column_count; i++)
		if (i >= columns->natts || TupleDescAttr(columns, i)->attisdropped)
			return "lost a column";
	return NULL;
}

static const char *
find_bar_to_writing(TableSpec *spec, Relation relation)
{
	TupleDesc columns = RelationGetDescr(relation);

	for (int i = 0; i < columns->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(columns, i);

		if (i >= spec->column_count && !column->attisdropped)
			return "an added column";
		if (i < spec->column_count && column->attnotnull &&
			(spec->nullable_columns & COLUMN_BIT(i)))
			return "an added NOT NULL constraint";
	}
	if (columns->constr != NULL && columns->constr->num_check > 0)
		return "a check constraint";
	if (relation->rd_rules != NULL)
		return "a rule";
	for (int i = 0; relation->trigdesc != NULL && i < relation->trigdesc->numtriggers; i++)
	{
		Trigger *trigger = &relation->trigdesc->triggers[i];

		if (trigger->tgenabled != TRIGGER_DISABLED && strcmp(trigger->tgname, "append_only") != 0)
			return "a trigger or foreign key";
	}
	return NULL;
}

static void
inspect_table(TableSpec *spec, Relation relation)
{
	const char *bar = find_bar_to_reading(spec, relation);
	int count = 0;

	if (bar != NULL)
		store_table_refuse(relation, bar);

	/* An invalidation that arrives from here on clears this, and so voids the inspection. */
	spec->relation = RelationGetRelid(relation);
	extension_require();
	for (int i = 0; i < spec->column_count; i++)
		if (spec->leading_columns[i] != NULL)
			FreeTupleDesc(spec->leading_columns[i]);
	memset(spec->leading_columns, 0, sizeof(spec->leading_columns));
	for (; count < MAX_TABLE_INDEXES && spec->index_names[count] != NULL; count++)
		spec->indexes[count] = extension_relation(spec->index_names[count]);
	spec->has_added_indexes = list_length(RelationGetIndexList(relation)) > count;
	spec->unwritable_because = find_bar_to_writing(spec, relation);
	spec->inspected = OidIsValid(spec->relation);
}

/* Taking the lock may bring news that the extension was dropped, or dropped and created again. */
static Oid
lock_table(TableSpec *spec, LOCKMODE lock)
{
	for (;;)
	{
		Oid relation = spec->inspected ? spec->relation : extension_relation(spec->name);

		LockRelationOid(relation, lock);
		if (spec->inspected || relation == extension_relation(spec->name))
			return relation;
		UnlockRelationOid(relation, lock);
	}
}

/* Any lock above AccessShareLock declares the intent to write.  It is held to transaction end. */
void
store_table_open(Table *table, TableSpec *spec, LOCKMODE lock)
{
	if (!spec->registered)
		register_spec(spec);
	if (lock != AccessShareLock)
		logical_copy_refuse_writes();

	*table = (Table){.relation = table_open(lock_table(spec, lock), NoLock),
					 .spec = spec,
					 .lock = Min(lock, RowExclusiveLock)};
	if (!spec->inspected)
		inspect_table(spec, table->relation);
	if (lock != AccessShareLock && spec->unwritable_because != NULL)
		store_table_refuse(table->relation, spec->unwritable_because);
	memcpy(table->index_ids, spec->indexes, sizeof(table->index_ids));
	table->has_added_indexes = spec->has_added_indexes;
}

static bool
is_copy_of(Relation other, Relation own)
{
	Form_pg_index a = other->rd_index;
	Form_pg_index b = own->rd_index;

	return other != own && a->indisready && a->indimmediate && !a->indisexclusion &&
		   other->rd_rel->relam == own->rd_rel->relam && a->indisunique == b->indisunique &&
		   a->indnatts == b->indnatts && a->indnkeyatts == b->indnkeyatts &&
		   memcmp(a->indkey.values, b->indkey.values, a->indnatts * sizeof(int16)) == 0 &&
		   memcmp(other->rd_opfamily, own->rd_opfamily, a->indnkeyatts * sizeof(Oid)) == 0 &&
		   equal(RelationGetIndexExpressions(other), RelationGetIndexExpressions(own)) &&
		   equal(RelationGetIndexPredicate(other), RelationGetIndexPredicate(own));
}

/*
 * REINDEX CONCURRENTLY swaps an index with its copy while writers are at work, and others may then
 * look for their uncommitted rows in either.  So a copy cannot be left for later, as added ones are.
 */
static void
open_copies(Table *table, int index)
{
	List *all = RelationGetIndexList(table->relation);
	ListCell *cell;

	foreach(cell, all)
	{
		Relation other = index_open(lfirst_oid(cell), table->lock);

		if (is_copy_of(other, table->indexes[index]))
		{
			MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);

			table->copies[index] = lappend(table->copies[index], other);
			MemoryContextSwitchTo(caller);
		}
		else
			index_close(other, NoLock);
	}
	list_free(all);
}

Relation
store_table_index(Table *table, int index)
{
	if (table->indexes[index] == NULL)
	{
		table->indexes[index] = index_open(table->index_ids[index], table->lock);
		if (table->has_added_indexes && table->lock != AccessShareLock)
			open_copies(table, index);
	}
	return table->indexes[index];
}

void
store_table_close(Table *table)
{
	ListCell *row;

	foreach(row, table->unindexed_rows)
		store_table_index_added(table, lfirst(row));
	list_free_deep(table->unindexed_rows);

	for (int i = 0; i < MAX_TABLE_INDEXES; i++)
		if (table->indexes[i] != NULL)
		{
			ListCell *cell;

			foreach(cell, table->copies[i])
				index_close(lfirst(cell), NoLock);
			list_free(table->copies[i]);
			index_close(table->indexes[i], NoLock);
		}
	table_close(table->relation, NoLock);
}
