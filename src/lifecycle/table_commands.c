/*
 * table_commands.c
 *		Utility commands that write to a read model, or give it code to run.
 *
 * A read model's triggers, rules, policies, defaults, constraints and index expressions all run as
 * its projection's owner.  The table's owner may be a lesser role, and GRANT ALL lets yet others
 * add triggers.  Commands are looked at once they have run, when their tables are locked.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"

#include "lifecycle/binding.h"
#include "projection/definition.h"
#include "projection/outside_writes.h"
#include "core/owner.h"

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

static void
check_new_code(const RangeVar *name)
{
	Oid table = table_named(name);
	int32 id = OidIsValid(table) ? read_model_consumer(table) : 0;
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

static bool
computes_values(const IndexStmt *index)
{
	ListCell *cell;

	foreach(cell, index->indexParams)
		if (lfirst_node(IndexElem, cell)->expr != NULL)
			return true;
	return index->whereClause != NULL;
}

static void
after_alteration(const RangeVar *table, const AlterTableCmd *change)
{
	if (change->subtype == AT_AddInherit)
		check_new_code((RangeVar *) change->def);

	/* Whatever has an expression or a type has it here, in every release of PostgreSQL. */
	else if (change->def != NULL && !IsA(change->def, List) && !IsA(change->def, Integer) &&
			 !IsA(change->def, String) && !IsA(change->def, ReplicaIdentityStmt))
		check_new_code(table);

	if (change->subtype == AT_AlterColumnType && ((ColumnDef *) change->def)->raw_default != NULL &&
		OidIsValid(table_named(table)))
		table_was_written(table_named(table), false);
}

void
tables_after_command(Node *command)
{
	ListCell *cell;

	switch (nodeTag(command))
	{
		case T_CopyStmt:
			if (((CopyStmt *) command)->is_from)
				table_was_written(table_named(((CopyStmt *) command)->relation), true);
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
			if (computes_values((IndexStmt *) command))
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
