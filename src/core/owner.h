/*
 * owner.h
 *		The role that a definition's code runs as, and whose code it may be.
 */
#ifndef CORE_OWNER_H
#define CORE_OWNER_H

#include "nodes/pg_list.h"
#include "utils/array.h"

/* The role that owns a function or a table, or InvalidOid if that is gone. */
extern Oid function_author(Oid function);
extern Oid table_author(Oid table);

/* May code of the author's run as the owner?  The array is of names; NULL holds every role. */
extern bool owner_trusts(Oid owner, ArrayType *trusted, Oid author);
extern void owner_require_trust(Oid owner, ArrayType *trusted, Oid author, const char *object);
extern ArrayType *trusted_owners_of(List *authors);

/* Raises unless the current role may change code that runs as the owner. */
extern void owner_require_rights(Oid owner, const char *object);

/* While a role is needed, no other database can drop or rename it.  These numbers are stored. */
typedef enum RoleNeed
{
	NEEDED_AS_OWNER,
	NEEDED_BY_GRANT
} RoleNeed;

extern void role_set_needed(Oid role, RoleNeed need, bool adds);
extern void owner_record(Oid owner);
extern void owner_release(Oid owner);

extern List *retired_roles(const Node *command);

#endif
