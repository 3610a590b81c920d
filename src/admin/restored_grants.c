/*
 * restored_grants.c
 *		Fitting the grants in an older version's dump to this version's objects.
 *
 * A dump names no version of the extension, so it is always restored into the newest.  Its grants name
 * functions by their old signatures, name internal objects that may be gone, and know nothing of what
 * the levels have gained.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "miscadmin.h"
#include "parser/parse_func.h"
#include "storage/lmgr.h"
#include "utils/guc.h"

#include "admin/restored_grants.h"
#include "core/extension.h"
#include "core/query.h"

static bool
is_in_our_schema(Node *object)
{
	const char *schema = NULL;

	if (IsA(object, RangeVar))
		schema = ((RangeVar *) object)->schemaname;
	else if (IsA(object, ObjectWithArgs) && list_length(((ObjectWithArgs *) object)->objname) == 2)
		schema = strVal(linitial(((ObjectWithArgs *) object)->objname));
	return schema != NULL && strcmp(schema, EXTENSION_NAME) == 0;
}

/*
 * Is this a dump's GRANT or REVOKE on something of ours?  Every dump turns check_function_bodies off,
 * and names one object at a time.  pg_upgrade keeps the extension's version, so it needs no help.
 */
bool
grant_is_restored(const GrantStmt *statement)
{
	return !check_function_bodies && !IsBinaryUpgrade && list_length(statement->objects) == 1 &&
		   is_in_our_schema(linitial(statement->objects)) && extension_is_installed();
}

/* Points the statement at the object that has the name now.  Returns false if there is none. */
bool
restored_grant_prepare(GrantStmt *statement)
{
	Node *object = linitial(statement->objects);
	ObjectWithArgs *function;

	/* The jobs of a parallel restore must see each other's grants, and not change one object at once. */
	if (superuser())
		LockRelationOid(extension_relation("required_levels"), ExclusiveLock);

	if (IsA(object, RangeVar))
		return OidIsValid(RangeVarGetRelid((RangeVar *) object, NoLock, true));

	function = castNode(ObjectWithArgs, object);
	statement->objtype = OBJECT_ROUTINE;
	if (OidIsValid(LookupFuncWithArgs(OBJECT_ROUTINE, function, true)))
		return true;
	function->objargs = function->objfuncargs = NIL;
	function->args_unspecified = true;
	return OidIsValid(LookupFuncWithArgs(OBJECT_ROUTINE, function, true));
}

/* Nothing says which of a dump's grants is the last, so this follows each that may complete a level. */
void
restored_grant_finish(const GrantStmt *statement)
{
	Node *object = linitial(statement->objects);

	if (superuser() && IsA(object, ObjectWithArgs))
		store_query("SELECT event_store.complete_levels() "
					"WHERE (SELECT count(*) FROM event_store.dump_formats) = 1 "
					"AND $1 IN (SELECT name FROM event_store.level_signs)",
					ARG_CSTRING(strVal(llast(((ObjectWithArgs *) object)->objname))));
}
