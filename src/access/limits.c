/*
 * limits.c
 *		Setting limits, and keeping them tied to the roles and functions that they name.
 *
 * A row holds names, since OIDs do not survive a dump.  What they stand for is noted before a command
 * that can rename things or give them away, and they are written anew afterwards.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/namespace.h"
#include "miscadmin.h"
#include "parser/parse_func.h"
#include "utils/lsyscache.h"
#include "utils/varlena.h"

#include "access/limits.h"
#include "access/tenant.h"
#include "access/tenant_function.h"
#include "core/arguments.h"
#include "core/compat.h"
#include "core/extension.h"
#include "core/owner.h"
#include "core/query.h"

#define MAX_CATEGORIES 1000

#define ARG_OID(value) ((QueryArgument){OIDOID, ObjectIdGetDatum(value), !OidIsValid(value)})

void
limits_record_roles(void)
{
	QueryResult changes = store_query(
		"WITH named AS (SELECT r.oid FROM event_store.stored_grants JOIN pg_roles r ON rolname = role),"
		" recorded AS (SELECT refobjid AS oid FROM pg_shdepend s JOIN pg_database d ON d.oid = dbid"
		"  WHERE datname = current_database() AND classid = 'pg_extension'::regclass"
		"  AND deptype = 'a' AND objsubid = $1)"
		" (SELECT oid, true FROM named EXCEPT SELECT oid, true FROM recorded) UNION ALL"
		" (SELECT oid, false FROM recorded EXCEPT SELECT oid, false FROM named)",
		ARG_INT4(NEEDED_BY_GRANT));

	for (uint64 i = 0; i < changes.count; i++)
		role_set_needed(DatumGetObjectId(query_value(changes, i, 0)), NEEDED_BY_GRANT,
						DatumGetBool(query_value(changes, i, 1)));
}

PG_FUNCTION_INFO_V1(es_record_granted_roles);
Datum
es_record_granted_roles(PG_FUNCTION_ARGS)
{
	limits_record_roles();
	PG_RETURN_VOID();
}

static void
check_categories(ArrayType *categories)
{
	int count;
	Datum *names = text_array_elements(categories, "categories", &count);

	if (count < 1 || count > MAX_CATEGORIES)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("categories must have 1 to %d names", MAX_CATEGORIES),
				errhint("To leave a role no category, call revoke_access."));
	for (int i = 0; i < count; i++)
	{
		char *name = text_to_cstring(checked_name(DatumGetTextPP(names[i]), "a category"));

		if (strchr(name, '-') != NULL)
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("\"%s\" in categories is not a category", name),
					errhint("A category is a stream's name up to its first \"-\"."));
	}
}

static Oid
tenant_function_named(text *name, Oid role)
{
	Oid function = LookupFuncName(textToQualifiedNameList(name), 0, NULL, true);

	if (!OidIsValid(function) || !is_tenant_function(function) ||
		isAnyTempNamespace(get_func_namespace(function)))
		ereport(
			ERROR,
			errcode(OidIsValid(function) ? ERRCODE_INVALID_FUNCTION_DEFINITION
										 : ERRCODE_UNDEFINED_FUNCTION),
			errmsg("\"%s\" is not a usable function () RETURNS text", text_to_cstring(name)),
			errhint(
				"Give the name, without parentheses, of one that is neither temporary nor IMMUTABLE."));
	if (!has_privs_of_role(GetUserId(), function_author(function)))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("must be owner of function %s", text_to_cstring(name)),
				errdetail("It will run with its owner's rights."),
				errhint("Call it from a function of your own."));
	if (is_member_of_role_nosuper(role, function_author(function)))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("role \"%s\" could replace function %s, and so choose its tenant",
					   GetUserNameFromId(role, false), text_to_cstring(name)),
				errhint("Give the function another owner."));
	return function;
}

PG_FUNCTION_INFO_V1(es_limit_access);
Datum
es_limit_access(PG_FUNCTION_ARGS)
{
	Oid role = DatumGetObjectId(required_argument(fcinfo, 0, "role"));
	ArrayType *categories = OPTIONAL_ARRAY(1);
	text *tenant = PG_ARGISNULL(2) ? NULL : REQUIRED_NAME(2, "tenant");
	text *tenant_from = PG_ARGISNULL(3) ? NULL : REQUIRED_NAME(3, "tenant_from");
	Oid function = InvalidOid;

	PreventCommandIfReadOnly("limit_access()");
	if (categories == NULL && tenant == NULL && tenant_from == NULL)
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("no limit is given"),
			errhint("Give categories, tenant or tenant_from. Only revoke_access lifts limits."));
	if (tenant != NULL && tenant_from != NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("tenant and tenant_from exclude each other"),
				errhint("For several tenants, make the role a member of one role for each."));
	if ((tenant != NULL || tenant_from != NULL) && !store_has_tenants())
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("store has no tenants"), errhint("Call enable_tenants first."));
	if (categories != NULL)
		check_categories(categories);
	if (tenant_from != NULL)
		function = tenant_function_named(tenant_from, role);

	store_query("SELECT event_store.set_limits($1, $2, $3, $4)",
				{REGROLEOID, ObjectIdGetDatum(role)}, ARG_POINTER(TEXTARRAYOID, categories),
				ARG_TEXT(tenant), ARG_OID(function));
	PG_RETURN_VOID();
}

static bool
may_change_names(const Node *command)
{
	ObjectType type;

	if (IsA(command, RenameStmt))
		type = ((const RenameStmt *) command)->renameType;
	else if (IsA(command, AlterObjectSchemaStmt))
		type = ((const AlterObjectSchemaStmt *) command)->objectType;
	else if (IsA(command, AlterOwnerStmt))
		type = ((const AlterOwnerStmt *) command)->objectType;
	else
		return IsA(command, ReassignOwnedStmt);
	return type == OBJECT_ROLE || type == OBJECT_SCHEMA || type == OBJECT_FUNCTION ||
		   type == OBJECT_ROUTINE || type == OBJECT_EXTENSION;
}

Jsonb *
limits_before_command(Node *command)
{
	ListCell *cell;
	Datum rows;

	if (XactReadOnly || (!may_change_names(command) && retired_roles(command) == NIL) ||
		!extension_is_usable())
		return NULL;

	/* PostgreSQL cannot drop these entries.  Those of roles that stay are put back afterwards. */
	foreach(cell, retired_roles(command))
		if (((RoleSpec *) lfirst(cell))->roletype != ROLESPEC_PUBLIC)
			role_set_needed(get_rolespec_oid(lfirst(cell), true), NEEDED_BY_GRANT, false);

	rows = query_value(store_query_plain("SELECT jsonb_agg(g) FROM event_store.granted_objects g"),
					   0, 0);
	return rows != (Datum) 0 ? DatumGetJsonbP(rows) : NULL;
}

/* A role may run DROP OWNED on itself, which takes none of its privileges away. */
static void
forget_retired_roles(Node *command, QueryArgument before)
{
	ListCell *cell;

	store_query("DELETE FROM event_store.stored_grants g"
				" USING jsonb_populate_recordset(NULL::event_store.granted_objects, $1) b"
				" WHERE g.role = b.role AND b.role_id NOT IN (SELECT oid FROM pg_roles)",
				before);
	foreach(cell, IsA(command, DropOwnedStmt) ? retired_roles(command) : NIL)
		store_query("DELETE FROM event_store.stored_grants WHERE role = pg_get_userbyid($1)"
					" AND NOT EXISTS (SELECT FROM event_store.securables, aclexplode(acl)"
					"  WHERE grantee = $1) AND $2",
					ARG_OID(get_rolespec_oid(lfirst(cell), false)), ARG_BOOL(caller_is_admin()));
	limits_record_roles();
}

static void
follow_names(QueryArgument before)
{
	store_query("UPDATE event_store.stored_grants g"
				" SET function_schema = nspname, function_name = proname,"
				"  function_owner = pg_get_userbyid(proowner)"
				" FROM jsonb_populate_recordset(NULL::event_store.granted_objects, $1) b"
				" JOIN pg_proc p ON p.oid = b.function JOIN pg_namespace n ON n.oid = pronamespace"
				" WHERE g.role = b.role AND g.function_name = b.function_name"
				"  AND (g.function_schema, g.function_name, g.function_owner)"
				"  <> (nspname, proname, pg_get_userbyid(proowner))",
				before);
	store_query("UPDATE event_store.stored_grants g SET role = rolname"
				" FROM jsonb_populate_recordset(NULL::event_store.granted_objects, $1) b"
				" JOIN pg_roles r ON r.oid = b.role_id WHERE g.role = b.role AND g.role <> rolname",
				before);
}

void
limits_after_command(Node *command, Jsonb *before)
{
	if (before == NULL)
		return;
	CommandCounterIncrement();
	if (!extension_is_usable())
		return;
	if (retired_roles(command) != NIL)
		forget_retired_roles(command, ARG_POINTER(JSONBOID, before));
	else
		follow_names(ARG_POINTER(JSONBOID, before));
}
