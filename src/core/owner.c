/*
 * owner.c
 *		The role that a definition's code runs as, and whose code it may be.
 *
 * Whoever defines a projection or registers an upcaster trusts the roles that own what it names, as
 * with any function that one calls.  Those roles are recorded.  An object that is later found under
 * the same name must belong to one of them, or to a role that has the owner's rights anyway.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/pg_class.h"
#include "catalog/pg_extension.h"
#include "catalog/pg_proc.h"
#include "commands/extension.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/syscache.h"

#include "core/extension.h"
#include "core/owner.h"
#include "core/query.h"

Oid
function_author(Oid function)
{
	return GetSysCacheOid1(PROCOID, Anum_pg_proc_proowner, ObjectIdGetDatum(function));
}

Oid
table_author(Oid table)
{
	return GetSysCacheOid1(RELOID, Anum_pg_class_relowner, ObjectIdGetDatum(table));
}

bool
owner_trusts(Oid owner, ArrayType *trusted, Oid author)
{
	Datum *names;
	int count;

	if (trusted == NULL || has_privs_of_role(author, owner))
		return true;
	deconstruct_array(trusted, NAMEOID, NAMEDATALEN, false, TYPALIGN_CHAR, &names, NULL, &count);
	for (int i = 0; i < count; i++)
		if (OidIsValid(author) && get_role_oid(NameStr(*DatumGetName(names[i])), true) == author)
			return true;
	return false;
}

void
owner_require_trust(Oid owner, ArrayType *trusted, Oid author, const char *object)
{
	if (!owner_trusts(owner, trusted, author))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("%s belongs to role \"%s\", which may not run code as role \"%s\"", object,
					   GetUserNameFromId(author, false), GetUserNameFromId(owner, false)),
				errhint("Drop it, or if you trust all of its code, make \"%s\" its owner.",
						GetUserNameFromId(owner, false)));
}

/* Takes a list of OIDs. */
ArrayType *
trusted_owners_of(List *authors)
{
	Datum *names = palloc(list_length(authors) * sizeof(Datum));

	for (int i = 0; i < list_length(authors); i++)
		names[i] = DirectFunctionCall1(
			namein, CStringGetDatum(GetUserNameFromId(list_nth_oid(authors, i), false)));
	return construct_array(names, list_length(authors), NAMEOID, NAMEDATALEN, false, TYPALIGN_CHAR);
}

void
owner_require_rights(Oid owner, const char *object)
{
	if (OidIsValid(owner) && !has_privs_of_role(GetUserId(), owner))
		ereport(
			ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			errmsg("permission denied to change the code of %s", object),
			errdetail("The event store runs it as role \"%s\".", GetUserNameFromId(owner, false)),
			errhint("Make the change as that role, or first define the projection or upcaster "
					"again as yours."));
}

/*
 * The entry says that the role has privileges on the extension.  No extension has privileges, so it
 * is known to be ours.  It goes when the extension does.  The function frees the array.
 */
void
role_set_needed(Oid role, RoleNeed need, bool adds)
{
	Oid *roles = palloc(sizeof(Oid));

	roles[0] = role;
	updateAclDependencies(ExtensionRelationId, get_extension_oid(EXTENSION_NAME, false), need,
						  InvalidOid, adds ? 0 : 1, adds ? NULL : roles, adds ? 1 : 0,
						  adds ? roles : NULL);
	CommandCounterIncrement();
}

void
owner_record(Oid owner)
{
	if (store_query("SELECT FROM pg_shdepend s JOIN pg_database d ON d.oid = s.dbid"
					" WHERE d.datname = current_database() AND s.classid = 'pg_extension'::regclass"
					" AND s.deptype = 'a' AND s.objsubid = $2 AND s.refobjid = $1",
					{OIDOID, ObjectIdGetDatum(owner)}, ARG_INT4(NEEDED_AS_OWNER))
			.count == 0)
		role_set_needed(owner, NEEDED_AS_OWNER, true);
}

void
owner_release(Oid owner)
{
	role_set_needed(owner, NEEDED_AS_OWNER, false);
}

/* The RoleSpec of each role that the command drops, or strips of what it owns. */
List *
retired_roles(const Node *command)
{
	return IsA(command, DropRoleStmt)	 ? ((const DropRoleStmt *) command)->roles
		   : IsA(command, DropOwnedStmt) ? ((const DropOwnedStmt *) command)->roles
										 : NIL;
}
