/*
 * owners.c
 *		What commands on roles do to the projections and upcasters that run as those roles.
 *
 * Roles belong to the whole server, and a command in another database cannot reach our tables.  But
 * each owner has an entry in pg_shdepend, from owner_record.  PostgreSQL refuses to
 * drop a role that has one, and we refuse to rename it from where the new name cannot be recorded.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/dependency.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_extension.h"
#include "catalog/pg_shdepend.h"
#include "commands/dbcommands.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/fmgroids.h"

#include "core/arguments.h"
#include "core/extension.h"
#include "core/query.h"
#include "lifecycle/binding.h"
#include "core/owner.h"

/* InvalidOid if there is none. */
static Oid
other_database_that_needs(Oid role, RoleNeed need)
{
	Relation catalog = table_open(SharedDependRelationId, AccessShareLock);
	Oid database = InvalidOid;
	ScanKeyData keys[2];
	SysScanDesc scan;
	HeapTuple tuple;

	ScanKeyInit(&keys[0], Anum_pg_shdepend_refclassid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(AuthIdRelationId));
	ScanKeyInit(&keys[1], Anum_pg_shdepend_refobjid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(role));
	scan = systable_beginscan(catalog, SharedDependReferenceIndexId, true, NULL, 2, keys);
	while (HeapTupleIsValid(tuple = systable_getnext(scan)))
	{
		Form_pg_shdepend entry = (Form_pg_shdepend) GETSTRUCT(tuple);

		if (entry->classid == ExtensionRelationId && entry->deptype == SHARED_DEPENDENCY_ACL &&
			entry->objsubid == (int32) need && entry->dbid != MyDatabaseId)
			database = entry->dbid;
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return database;
}

static void
refuse_renaming_from_afar(const char *role)
{
	Oid database = other_database_that_needs(get_role_oid(role, true), NEEDED_AS_OWNER);

	if (OidIsValid(database))
		ereport(
			ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
			errmsg("role \"%s\" owns projections or upcasters in database \"%s\"", role,
				   get_database_name(database)),
			errhint("Rename it while connected to that database, or run REASSIGN OWNED there."));

	database = other_database_that_needs(get_role_oid(role, true), NEEDED_BY_GRANT);
	if (OidIsValid(database))
		ereport(
			ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
			errmsg("role \"%s\" has limits or subscriptions in database \"%s\"", role,
				   get_database_name(database)),
			errhint("Rename it while connected to that database, or call revoke_access there."));
}

/* Raises if the role owns anything here, and otherwise lets PostgreSQL drop it. */
static void
release_role(const RoleSpec *given)
{
	Oid role = given->roletype == ROLESPEC_PUBLIC ? InvalidOid : get_rolespec_oid(given, true);
	QueryResult owned;

	if (!OidIsValid(role))
		return;
	owned = store_query("SELECT kind || ' ' || name FROM event_store.bindings"
						" WHERE runner = $1 AND NOT is_table ORDER BY 1 LIMIT 1",
						{OIDOID, ObjectIdGetDatum(role)});
	if (owned.count > 0)
		ereport(
			ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
			errmsg("role \"%s\" owns projections or upcasters", GetUserNameFromId(role, false)),
			errdetail("The %s runs as this role.", TextDatumGetCString(query_value(owned, 0, 0))),
			errhint("Give them to another role with REASSIGN OWNED first."));
	owner_release(role);
}

void
owners_before_command(Node *command)
{
	List *retired = retired_roles(command);
	ListCell *cell;

	if (IsA(command, RenameStmt) && ((RenameStmt *) command)->renameType == OBJECT_ROLE)
		refuse_renaming_from_afar(((RenameStmt *) command)->subname);
	if (retired != NIL && extension_is_usable())
		foreach(cell, retired)
			release_role(lfirst(cell));
}

/* Returns whether any projection has changed hands. */
static bool
replace_owner(const char *old, const char *new)
{
	return store_query("WITH upcasters AS (UPDATE event_store.stored_event_types"
					   "  SET upcast_owner = $2 WHERE upcast_owner = $1)"
					   " UPDATE event_store.projection_definitions SET owner = $2 WHERE owner = $1",
					   ARG_CSTRING(old), ARG_CSTRING(new))
			   .count > 0;
}

static void
reassign(const char *old, Oid new)
{
	char *name = GetUserNameFromId(new, false);

	if (replace_owner(old, name) &&
		pg_class_aclcheck(extension_relation("events"), new, ACL_SELECT) != ACLCHECK_OK)
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("role \"%s\" may not read events, and so cannot own projections", name),
				errhint("Call event_store.grant_access for it first."));
	bindings_complete();
}

void
owners_after_command(Node *command)
{
	ListCell *cell;

	if (IsA(command, RenameStmt) && ((RenameStmt *) command)->renameType == OBJECT_ROLE)
		(void) replace_owner(((RenameStmt *) command)->subname, ((RenameStmt *) command)->newname);
	if (!IsA(command, ReassignOwnedStmt))
		return;
	foreach(cell, ((ReassignOwnedStmt *) command)->roles)
	{
		Oid old = get_rolespec_oid(lfirst(cell), false);
		Oid new = get_rolespec_oid(((ReassignOwnedStmt *) command)->newrole, false);

		owner_release(old);
		reassign(GetUserNameFromId(old, false), new);
	}
}

PG_FUNCTION_INFO_V1(es_take_over);
Datum
es_take_over(PG_FUNCTION_ARGS)
{
	char *role = text_to_cstring(REQUIRED_NAME(0, "missing_role"));

	PreventCommandIfReadOnly("take_over()");
	if (OidIsValid(get_role_oid(role, true)))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("role \"%s\" exists", role), errhint("Use REASSIGN OWNED instead."));
	reassign(role, GetUserId());
	PG_RETURN_VOID();
}
