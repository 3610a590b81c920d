/*
 * table_commands.c
 *		Utility commands that write to a read model, or give it code to run.
 *
 * A read model's triggers, rules, policies, defaults, constraints and index expressions all run as
 * its projection's owner.  The table's owner may be a lesser role, and GRANT ALL lets yet others
 * add triggers, or foreign keys whose actions fire the triggers of other tables.  A read model also
 * gets the code of the tables above it.  Commands are looked at once they have run, when their tables
 * are locked.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_inherits.h"
#include "commands/tablecmds.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"

#include "core/extension.h"
#include "core/owner.h"
#include "core/query.h"
#include "lifecycle/binding.h"
#include "projection/definition.h"
#include "projection/outside_writes.h"

static Oid
table_named(const RangeVar *name)
{
	return RangeVarGetRelid(name, NoLock, true);
}

static bool
is_temporary(const RangeVar *name)
{
	Oid table = name->schemaname == NULL ? RelnameGetRelid(name->relname) : InvalidOid;

	return OidIsValid(table) && get_rel_persistence(table) == RELPERSISTENCE_TEMP;
}

/* Applications run these often, and no definition can name such a table. */
bool
command_is_on_temporary_tables(Node *command)
{
	ListCell *cell;

	if (IsA(command, AlterTableStmt))
		return is_temporary(((AlterTableStmt *) command)->relation);
	if (!IsA(command, DropStmt) || ((DropStmt *) command)->removeType != OBJECT_TABLE)
		return false;
	foreach(cell, ((DropStmt *) command)->objects)
		if (!is_temporary(makeRangeVarFromNameList(lfirst(cell))))
			return false;
	return true;
}

/* The named table, and the read models that are its partitions or inherit from it. */
static List *
tables_reached(const RangeVar *name)
{
	Oid table = table_named(name);
	List *tables = OidIsValid(table) ? list_make1_oid(table) : NIL;
	QueryResult below;

	if (tables == NIL || !has_subclass(table) || !extension_is_usable())
		return tables;
	below =
		store_query("WITH RECURSIVE above (model, oid) AS ("
					" SELECT t::oid, t::oid FROM event_store.projection_definitions,"
					"  unnest(read_model || child_tables) n, to_regclass(n) t"
					" UNION SELECT model, inhparent FROM above JOIN pg_inherits ON inhrelid = oid)"
					" SELECT model FROM above WHERE oid = $1 AND model <> $1",
					{OIDOID, ObjectIdGetDatum(table)});
	for (uint64 i = 0; i < below.count; i++)
		tables = lappend_oid(tables, DatumGetObjectId(query_value(below, i, 0)));
	return tables;
}

static void
require_rights_of_keeper(Oid table)
{
	int32 id = read_model_consumer(table);
	Consumer *consumer = id != 0 ? consumer_with_id(id) : NULL;
	ListCell *cell;

	if (consumer == NULL)
		return;
	foreach(cell, consumer_generations(consumer))
	{
		Projection *projection = projection_read_if_any(lfirst(cell));

		if (projection != NULL)
			owner_require_rights(get_role_oid(projection->owner_name, true),
								 psprintf("table %s", table_name_to_store(table)));
	}
}

static void
check_new_code(const RangeVar *name)
{
	ListCell *cell;

	foreach(cell, tables_reached(name))
		require_rights_of_keeper(lfirst_oid(cell));
}

static void
note_write(const RangeVar *name, bool only_loads)
{
	ListCell *cell;

	foreach(cell, tables_reached(name))
		table_was_written(lfirst_oid(cell), only_loads);
}

static bool
computes_values(const IndexStmt *index)
{
	ListCell *cell;

	foreach(cell, index->indexParams)
		if (lfirst_node(IndexElem, cell)->expr != NULL)
			return true;
	return index->whereClause != NULL;
}

static bool
action_writes(char action)
{
	return action != FKCONSTR_ACTION_NOACTION && action != FKCONSTR_ACTION_RESTRICT;
}

/* Before PostgreSQL 18, an action's AFTER triggers run as whoever wrote to the referenced table. */
static void
check_foreign_keys(List *constraints)
{
	ListCell *cell;

	foreach(cell, constraints)
	{
		const Constraint *key = lfirst_node(Constraint, cell);

		if (key->contype == CONSTR_FOREIGN &&
			(action_writes(key->fk_del_action) || action_writes(key->fk_upd_action)))
			check_new_code(key->pktable);
	}
}

static void
after_alteration(const RangeVar *table, const AlterTableCmd *change)
{
	if (change->subtype == AT_AddConstraint)
		check_foreign_keys(list_make1(change->def));
	if (change->subtype == AT_AddColumn)
		check_foreign_keys(((ColumnDef *) change->def)->constraints);

	if (change->subtype == AT_AddInherit)
		check_new_code((RangeVar *) change->def);

	/* Whatever has an expression or a type has it here, in every release of PostgreSQL. */
	else if (change->def != NULL && !IsA(change->def, List) && !IsA(change->def, Integer) &&
			 !IsA(change->def, String) && !IsA(change->def, ReplicaIdentityStmt))
		check_new_code(table);

	if (change->subtype == AT_AlterColumnType && change->def != NULL &&
		((ColumnDef *) change->def)->raw_default != NULL)
		note_write(table, false);

	/* A crash may empty it before it is logged again. */
	if (change->subtype == AT_SetUnLogged)
		note_write(table, false);
}

/* Takes the lock that the command itself is about to, with the same check of its rights. */
void
tables_before_command(Node *command)
{
	/* Such an index is committed, and kept by every write, long before the command ends. */
	if (IsA(command, IndexStmt))
	{
		IndexStmt *index = (IndexStmt *) command;

		if (!index->concurrent || !computes_values(index) || !extension_is_usable())
			return;
		(void) RangeVarGetRelidExtended(index->relation, ShareUpdateExclusiveLock, 0,
										RangeVarCallbackOwnsRelation, NULL);
		check_new_code(index->relation);
	}

	/* What the table was like before must be read after any migration that we have to wait for. */
	if (IsA(command, AlterTableStmt))
	{
		AlterTableStmt *alter = (AlterTableStmt *) command;

		if (read_model_consumer(table_named(alter->relation)) != 0)
			(void) AlterTableLookupRelation(alter, AlterTableGetLockLevel(alter->cmds));
	}
}

void
tables_after_command(Node *command)
{
	ListCell *cell;

	switch (nodeTag(command))
	{
		case T_CopyStmt:
			if (((CopyStmt *) command)->is_from)
				note_write(((CopyStmt *) command)->relation, true);
			break;
		case T_CreateTrigStmt:
			check_new_code(((CreateTrigStmt *) command)->relation);
			break;
		case T_RuleStmt:
			check_new_code(((RuleStmt *) command)->relation);
			break;
		case T_CreatePolicyStmt:
			check_new_code(((CreatePolicyStmt *) command)->table);
			break;
		case T_AlterPolicyStmt:
			check_new_code(((AlterPolicyStmt *) command)->table);
			break;
		case T_IndexStmt:
			if (!((IndexStmt *) command)->concurrent && computes_values((IndexStmt *) command))
				check_new_code(((IndexStmt *) command)->relation);
			break;
		case T_CreateStmt:
			foreach(cell, ((CreateStmt *) command)->inhRelations)
				check_new_code(lfirst(cell));
			break;
		case T_AlterTableStmt:
			foreach(cell, ((AlterTableStmt *) command)->cmds)
				after_alteration(((AlterTableStmt *) command)->relation, lfirst(cell));
			break;
		default:
			break;
	}
}
