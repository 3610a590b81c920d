/*
 * table_guard.c
 *		Refusing changes to the store's own tables that it could not work with.
 *
 * The store reads and writes its tables past the executor, and relies on their columns and indexes.
 * So a command may tune them and add indexes, and all else is refused.  As with the system catalogs,
 * a superuser who knows better can set allow_system_table_mods.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/index.h"
#include "catalog/namespace.h"
#include "catalog/objectaddress.h"
#include "catalog/pg_type.h"
#include "commands/extension.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "storage/lmgr.h"
#include "tcop/utility.h"
#include "utils/lsyscache.h"

#include "admin/table_guard.h"
#include "archive/obstacles.h"
#include "core/compat.h"
#include "core/extension.h"
#include "core/query.h"

static bool
is_guarding(Node *statement)
{
	return (GetCommandLogLevel(statement) == LOGSTMT_DDL || IsA(statement, TruncateStmt)) &&
		   !creating_extension && !IsBinaryUpgrade && !allowSystemTableMods &&
		   extension_is_installed();
}

static bool
is_in_our_schema(Oid relation)
{
	return OidIsValid(relation) &&
		   get_rel_namespace(relation) == get_namespace_oid(EXTENSION_NAME, true);
}

static bool
is_own_object(Oid catalog, Oid object)
{
	Oid extension = getExtensionOfObject(catalog, object);

	return OidIsValid(extension) &&
		   (extension == get_extension_oid(EXTENSION_NAME, true) ||
			extension == get_extension_oid(EXTENSION_NAME "_message_db", true));
}

/* The relation, if it is a table, view, sequence or composite type of the extension. */
static Oid
own_relation(const RangeVar *name)
{
	Oid relation = name != NULL ? RangeVarGetRelid(name, NoLock, true) : InvalidOid;
	bool is_own = get_rel_relkind(relation) == RELKIND_COMPOSITE_TYPE
					  ? is_own_object(TypeRelationId, get_rel_type_id(relation))
					  : is_in_our_schema(relation) && is_own_object(RelationRelationId, relation);

	return is_own ? relation : InvalidOid;
}

/* The store's indexes and constraints are told from added ones by their names. */
static bool
is_own_index_name(Oid table, const char *name)
{
	const char *table_name = get_rel_name(table);
	const char *rest = name + strlen(table_name);

	return strncmp(name, table_name, strlen(table_name)) == 0 && strstr(rest, "_ccnew") == NULL &&
		   strstr(rest, "_ccold") == NULL &&
		   (strncmp(rest, "_by_", 4) == 0 || strcmp(rest, "_pkey") == 0 ||
			strcmp(rest, "_singleton") == 0);
}

static void
refuse(const char *action, Oid relation)
{
	if (OidIsValid(relation))
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("cannot %s \"%s.%s\", which is part of the event store", action,
				   get_namespace_name(get_rel_namespace(relation)), get_rel_name(relation)),
			errhint(
				"You may add indexes to the store's tables, and change their storage settings. To give space back, use VACUUM FULL."));
}

/* The store finds its functions and types by name. */
static void
guard_own_name(const char *action, ObjectType type, Node *name)
{
	ObjectAddress object;
	Relation none;

	if (type != OBJECT_FUNCTION && type != OBJECT_PROCEDURE && type != OBJECT_ROUTINE &&
		type != OBJECT_TYPE && type != OBJECT_DOMAIN)
		return;
	if (IsA(name, List))
		name = (Node *) makeTypeNameFromNameList((List *) name);
	object = get_object_address(type, name, &none, AccessShareLock, true);
	if (!OidIsValid(object.objectId))
		return;

	/* Two commands that kept this lock would deadlock when each went on to take its stronger one. */
	UnlockDatabaseObject(object.classId, object.objectId, 0, AccessShareLock);
	if (is_own_object(object.classId, object.objectId))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot %s %s, which is part of the event store", action,
					   getObjectDescription(&object, false)),
				errhint("To offer it under another name, wrap it in an object of your own."));
}

static void
guard_own_index(const char *action, const RangeVar *name)
{
	Oid index = RangeVarGetRelid(name, NoLock, true);
	Oid table = is_in_our_schema(index) ? IndexGetRelation(index, true) : InvalidOid;

	if (OidIsValid(table) &&
		OidIsValid(own_relation(makeRangeVar(EXTENSION_NAME, get_rel_name(table), -1))) &&
		is_own_index_name(table, name->relname))
		refuse(action, index);
}

/* A unique index can turn an append away.  On the tables that workers write, it would stop them. */
static void
guard_new_index(Oid table, const char *name, bool can_reject)
{
	const char *table_name = get_rel_name(table);

	if (name != NULL && is_own_index_name(table, name))
		ereport(ERROR, errcode(ERRCODE_RESERVED_NAME),
				errmsg("index name \"%s\" is reserved for the event store", name),
				errhint("Choose a name that does not start with the table's."));
	if (!can_reject || strcmp(table_name, "stored_streams") == 0)
		return;
	if (strcmp(table_name, "stored_events") != 0 && strcmp(table_name, "stored_tags") != 0)
		refuse("add a unique index to", table);
	archive_refuse_new_unique_index();
}

/* A foreign key puts triggers on the table that it refers to. */
static void
guard_references(Node *element)
{
	ListCell *cell;

	if (element != NULL && IsA(element, Constraint))
		refuse("add a foreign key that refers to", own_relation(((Constraint *) element)->pktable));
	else if (element != NULL && IsA(element, ColumnDef))
		foreach(cell, ((ColumnDef *) element)->constraints)
			guard_references(lfirst(cell));
}

static bool
is_harmless(Oid table, const AlterTableCmd *command)
{
	const Constraint *constraint = (Constraint *) command->def;

	switch (command->subtype)
	{
		case AT_SetStatistics:
		case AT_SetOptions:
		case AT_ResetOptions:
		case AT_SetCompression:
		case AT_SetRelOptions:
		case AT_ResetRelOptions:
		case AT_SetTableSpace:
		case AT_ClusterOn:
		case AT_DropCluster:
		case AT_SetLogged:
		case AT_DisableRowSecurity:
		case AT_NoForceRowSecurity:
		case AT_EnableTrig:
		case AT_EnableAlwaysTrig:
		case AT_EnableTrigAll:
		case AT_EnableTrigUser:
		case AT_DisableTrig:
		case AT_DisableTrigAll:
		case AT_DisableTrigUser:
			return true;
		case AT_ReplicaIdentity:
			return ((ReplicaIdentityStmt *) command->def)->identity_type == REPLICA_IDENTITY_FULL;
		case AT_DropConstraint:
			return !is_own_index_name(table, command->name) &&
				   strstr(command->name, "_not_null") == NULL;
		case AT_AddConstraint:
			if (constraint->deferrable ||
				(constraint->contype != CONSTR_UNIQUE && constraint->contype != CONSTR_EXCLUSION))
				return false;
			guard_new_index(table, constraint->conname, true);
			return true;
		default:
			return false;
	}
}

static void
guard_alter_table(const AlterTableStmt *statement)
{
	Oid table = own_relation(statement->relation);
	ListCell *cell;

	foreach(cell, statement->cmds)
	{
		AlterTableCmd *command = lfirst(cell);

		if (OidIsValid(table) && !is_harmless(table, command))
			refuse("alter", table);
		if (command->subtype == AT_AddInherit)
			refuse("inherit from", own_relation((RangeVar *) command->def));
		else if (command->subtype == AT_AttachPartition)
			refuse("make a partition of", own_relation(((PartitionCmd *) command->def)->name));
		else
			guard_references(command->def);
	}
}

static void
guard_drop(const DropStmt *statement)
{
	ListCell *cell;

	foreach(cell, statement->objects)
	{
		List *name = lfirst(cell);

		if (statement->removeType == OBJECT_INDEX)
			guard_own_index("drop", makeRangeVarFromNameList(name));
		else if (statement->removeType == OBJECT_TRIGGER && list_length(name) > 1)
			refuse("drop a trigger of", own_relation(makeRangeVarFromNameList(list_truncate(
											list_copy(name), list_length(name) - 1))));
	}
}

static void
guard_rename(const RenameStmt *statement)
{
	Oid table = own_relation(statement->relation);

	if (statement->renameType == OBJECT_SCHEMA && strcmp(statement->subname, EXTENSION_NAME) == 0)
		refuse("rename the schema of", extension_relation_if_any("events"));
	if (statement->renameType != OBJECT_POLICY)
		refuse(statement->subname != NULL ? "alter" : "rename", table);
	if (statement->relation != NULL)
		guard_own_index("rename", statement->relation);
	guard_own_name("rename", statement->renameType, statement->object);
}

static void
guard_move(const AlterObjectSchemaStmt *statement)
{
	refuse("move", own_relation(statement->relation));
	guard_own_name("move", statement->objectType, statement->object);
}

static void
guard_new_table(const CreateStmt *statement)
{
	ListCell *cell;

	foreach(cell, statement->inhRelations)
		refuse("inherit from", own_relation(lfirst(cell)));
	foreach(cell, statement->tableElts)
		guard_references(lfirst(cell));
}

static void
guard_statement(Node *statement)
{
	Oid table;

	if (IsA(statement, AlterTableStmt))
		guard_alter_table((AlterTableStmt *) statement);
	else if (IsA(statement, CreateStmt) || IsA(statement, CreateForeignTableStmt))
		guard_new_table((CreateStmt *) statement);
	else if (IsA(statement, DropStmt))
		guard_drop((DropStmt *) statement);
	else if (IsA(statement, RenameStmt))
		guard_rename((RenameStmt *) statement);
	else if (IsA(statement, AlterObjectSchemaStmt))
		guard_move((AlterObjectSchemaStmt *) statement);
	else if (IsA(statement, CreateTrigStmt))
		refuse("add a trigger to", own_relation(((CreateTrigStmt *) statement)->relation));
	else if (IsA(statement, RuleStmt))
		refuse("add a rule to", own_relation(((RuleStmt *) statement)->relation));
	else if (IsA(statement, AlterSeqStmt))
		refuse("alter", own_relation(((AlterSeqStmt *) statement)->sequence));
	else if (IsA(statement, IndexStmt) &&
			 OidIsValid(table = own_relation(((IndexStmt *) statement)->relation)))
		guard_new_index(table, ((IndexStmt *) statement)->idxname,
						((IndexStmt *) statement)->unique);
}

void
table_guard_before(Node *statement)
{
	if (is_guarding(statement))
		guard_statement(statement);
}

/*
 * ENABLE TRIGGER, as pg_restore --disable-triggers issues it, makes a trigger that sleeps while
 * session_replication_role is replica.  The store's have to fire then too.
 */
static void
mend_triggers(AlterTableStmt *statement, Oid table)
{
	ListCell *cell;

	foreach(cell, statement->cmds)
	{
		AlterTableType type = lfirst_node(AlterTableCmd, cell)->subtype;

		if (type == AT_EnableTrig || type == AT_EnableTrigAll || type == AT_EnableTrigUser)
			store_query("SELECT event_store.mend_triggers($1)",
						((QueryArgument){REGCLASSOID, ObjectIdGetDatum(table)}));
	}
}

void
table_guard_after(Node *statement)
{
	ListCell *cell;
	Oid table;

	if (!is_guarding(statement))
		return;
	CommandCounterIncrement();
	if (IsA(statement, CreatePublicationStmt) || IsA(statement, AlterPublicationStmt))
		archive_refuse_new_publication();
	else if (IsA(statement, AlterTableStmt) &&
			 OidIsValid(table = own_relation(((AlterTableStmt *) statement)->relation)))
		mend_triggers((AlterTableStmt *) statement, table);

	/* Only now, so that the tables of the log can give their own, better error. */
	else if (IsA(statement, TruncateStmt))
		foreach(cell, ((TruncateStmt *) statement)->relations)
			refuse("truncate", own_relation(lfirst(cell)));
}
