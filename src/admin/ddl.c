/*
 * ddl.c
 *		The utility commands that the store has to know about.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/namespace.h"
#include "commands/defrem.h"
#include "commands/extension.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "tcop/utility.h"
#include "utils/lsyscache.h"

#include "access/limits.h"
#include "admin/ddl.h"
#include "admin/restored_grants.h"
#include "admin/table_guard.h"
#include "admin/update.h"
#include "core/compat.h"
#include "core/extension.h"
#include "core/lock.h"
#include "core/role.h"
#include "core/topic.h"
#include "lifecycle/binding.h"
#include "log/event.h"
#include "projection/outside_writes.h"
#include "worker/pool.h"

static ProcessUtility_hook_type next_utility_hook;
static bool may_open_database;

/* A view can have no trigger on TRUNCATE. */
static void
before_truncate(TruncateStmt *statement)
{
	ListCell *cell;

	foreach(cell, statement->relations)
	{
		RangeVar *name = lfirst(cell);

		if (strcmp(name->relname, "events") == 0 && extension_is_installed() &&
			RangeVarGetRelid(name, NoLock, true) == extension_relation_if_any("events"))
			refuse_change_of_history("truncate", name->relname);
	}
}

/* Newest first: a statement locks a view before the older ones that it is made of. */
static void
lock_views(Oid schema)
{
	Relation catalog = table_open(RelationRelationId, AccessShareLock);
	SysScanDesc scan = systable_beginscan(catalog, InvalidOid, false, NULL, 0, NULL);
	List *views = NIL;
	HeapTuple tuple;

	while (HeapTupleIsValid(tuple = systable_getnext(scan)))
	{
		Form_pg_class relation = (Form_pg_class) GETSTRUCT(tuple);

		if (relation->relnamespace == schema &&
			(relation->relkind == RELKIND_VIEW || relation->relkind == RELKIND_FOREIGN_TABLE))
			views = lappend_oid(views, relation->oid);
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);

	list_sort(views, list_oid_cmp);
	for (int i = list_length(views) - 1; i >= 0; i--)
		LockRelationOid(list_nth_oid(views, i), AccessExclusiveLock);
}

/* The schema has the extension's name. */
static bool
can_drop_store(const DropStmt *statement)
{
	return statement->removeType == OBJECT_EXTENSION ||
		   (statement->removeType == OBJECT_SCHEMA && statement->behavior == DROP_CASCADE);
}

/* A statement locks the views that it names, then the events table; so must this, not to deadlock. */
static void
before_drop_extension(DropStmt *statement)
{
	Oid extension = get_extension_oid(EXTENSION_NAME, true);
	Oid events = extension_relation_if_any(stored_events.name);

	if (list_member(statement->objects, makeString(EXTENSION_NAME)) && OidIsValid(extension) &&
		OidIsValid(events) && compat_owns_extension(extension, GetUserId()))
	{
		/* The launcher sees this lock, and keeps the workers out for as long as it lasts. */
		store_lock(STORE_LOCK_WORKERS, 0, AccessExclusiveLock);
		topic_signal_at_end(TOPIC_DEFINITIONS);
		lock_views(get_rel_namespace(events));
		LockRelationOid(events, AccessExclusiveLock);
	}
}

/* An update replaces every view, and must take them in the order of a statement that reads one. */
static void
before_update_extension(AlterExtensionStmt *statement)
{
	Oid extension = get_extension_oid(EXTENSION_NAME, true);

	if (strcmp(statement->extname, EXTENSION_NAME) == 0 && OidIsValid(extension) &&
		!extension_is_installed() && superuser())
	{
		lock_views(extension_schema());
		topic_signal_at_end(TOPIC_DEFINITIONS);
	}
}

/* A copy of a database has the original's backlog, and perhaps no client to ask for workers. */
static bool
may_copy_store(CreatedbStmt *statement)
{
	ListCell *cell;

	foreach(cell, statement->options)
	{
		DefElem *option = lfirst(cell);

		if (strcmp(option->defname, "template") == 0 && option->arg != NULL)
			return strcmp(defGetString(option), "template0") != 0;
	}
	return false;
}

static void
announce_databases(XactEvent event, void *arg)
{
	if (may_open_database && event == XACT_EVENT_COMMIT)
	{
		may_open_database = false;
		pool_announce_databases();
	}
}

static void
process_utility(PlannedStmt *planned, const char *text, bool read_only_tree,
				ProcessUtilityContext context, ParamListInfo parameters,
				QueryEnvironment *environment, DestReceiver *destination,
				QueryCompletion *completion)
{
	Node *statement = planned->utilityStmt;
	bool is_restored_grant = IsA(statement, GrantStmt) && context == PROCESS_UTILITY_TOPLEVEL &&
							 !XactReadOnly && grant_is_restored((GrantStmt *) statement);
	BindingsBefore *bindings = NULL;
	Jsonb *limits = NULL;

	if (is_restored_grant)
	{
		planned = copyObject(planned);
		if (!restored_grant_prepare((GrantStmt *) planned->utilityStmt))
			return;
	}
	else if (IsA(statement, TruncateStmt))
		before_truncate((TruncateStmt *) statement);
	else if (IsA(statement, DropStmt) && can_drop_store((DropStmt *) statement) && !XactReadOnly)
		before_drop_extension((DropStmt *) statement);
	else if (IsA(statement, AlterExtensionStmt) && !XactReadOnly)
		before_update_extension((AlterExtensionStmt *) statement);
	else if (IsA(statement, AlterDatabaseStmt) ||
			 (IsA(statement, CreatedbStmt) && may_copy_store((CreatedbStmt *) statement)))
		may_open_database = true;

	table_guard_before(statement);
	if (context != PROCESS_UTILITY_SUBCOMMAND)
	{
		bindings = bindings_before_command(statement);
		limits = limits_before_command(statement);
	}
	next_utility_hook(planned, text, read_only_tree, context, parameters, environment, destination,
					  completion);
	limits_after_command(statement, limits);
	bindings_after_command(statement, bindings);
	table_guard_after(statement);

	if (is_restored_grant)
		restored_grant_finish((GrantStmt *) statement);
}

void
ddl_install(void)
{
	next_utility_hook = ProcessUtility_hook ? ProcessUtility_hook : standard_ProcessUtility;
	ProcessUtility_hook = process_utility;
	RegisterXactCallback(announce_databases, NULL);
	update_guard_install();
	role_install();
	outside_writes_install();
}
