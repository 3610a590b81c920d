/*
 * extension.c
 *		Finding the extension and its objects in the current database.
 *
 * Look-ups here check no rights: the right to use the store is EXECUTE on its functions, which
 * PostgreSQL has checked before any of this code runs.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "catalog/pg_extension.h"
#include "catalog/pg_namespace.h"
#include "commands/extension.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/catcache.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "core/compat.h"
#include "core/extension.h"
#include "core/shared.h"

Oid
extension_schema(void)
{
	return GetSysCacheOid1(NAMESPACENAME, Anum_pg_namespace_oid, CStringGetDatum(EXTENSION_NAME));
}

/* The version of the extension's SQL objects, or NULL if it is not installed. */
static char *
installed_version(Oid *owner)
{
	Relation catalog = table_open(ExtensionRelationId, AccessShareLock);
	char *version = NULL;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;

	ScanKeyInit(&key, Anum_pg_extension_extname, BTEqualStrategyNumber, F_NAMEEQ,
				CStringGetDatum(EXTENSION_NAME));
	scan = systable_beginscan(catalog, ExtensionNameIndexId, true, NULL, 1, &key);
	tuple = systable_getnext(scan);
	if (HeapTupleIsValid(tuple))
	{
		bool isnull;

		version = TextDatumGetCString(
			heap_getattr(tuple, Anum_pg_extension_extversion, RelationGetDescr(catalog), &isnull));
		*owner = ((Form_pg_extension) GETSTRUCT(tuple))->extowner;
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return version;
}

/* Another version than the library's does not count, so workers wait for the update in silence. */
bool
extension_is_installed(void)
{
	Oid owner;
	char *version = installed_version(&owner);

	return version != NULL && strcmp(version, EVENT_STORE_VERSION) == 0;
}

/* For hooks, which also run while the extension's own scripts or pg_upgrade are making its objects. */
bool
extension_is_usable(void)
{
	return !IsBinaryUpgrade && OidIsValid(extension_schema()) && extension_is_installed() &&
		   !(creating_extension &&
			 CurrentExtensionObject == get_extension_oid(EXTENSION_NAME, false));
}

/* The role that owns the store's tables.  Raises unless this library can work with them. */
Oid
extension_owner(void)
{
	Oid owner = InvalidOid;
	char *version = installed_version(&owner);

	shared_memory_require();
	if (version == NULL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("extension \"%s\" is not installed in this database", EXTENSION_NAME),
				errhint("Run CREATE EXTENSION %s.", EXTENSION_NAME));
	if (strcmp(version, EVENT_STORE_VERSION) != 0)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("extension \"%s\" is at version %s, but the loaded library is version %s",
					   EXTENSION_NAME, version, EVENT_STORE_VERSION),
				errhint("Restart the server if a new version was installed, then run "
						"ALTER EXTENSION %s UPDATE.",
						EXTENSION_NAME));
	pfree(version);
	return owner;
}

void
extension_require(void)
{
	(void) extension_owner();
}

Oid
extension_relation_if_any(const char *name)
{
	return get_relname_relid(name, extension_schema());
}

/* A table, index, sequence or view of the extension.  Takes no lock on it. */
Oid
extension_relation(const char *name)
{
	Oid relation = extension_relation_if_any(name);

	if (!OidIsValid(relation))
	{
		extension_require();
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("relation \"%s.%s\" is missing", EXTENSION_NAME, name),
				errhint("It is part of the store. Create it again as the extension's install "
						"script does, or give it back its name."));
	}
	return relation;
}

static Oid
function_named(const char *name)
{
	Oid schema = extension_schema();
	CatCList *namesakes = SearchSysCacheList1(PROCNAMEARGSNSP, CStringGetDatum(name));
	Oid function = InvalidOid;

	for (int i = 0; i < namesakes->n_members; i++)
	{
		Form_pg_proc row = (Form_pg_proc) GETSTRUCT(&namesakes->members[i]->tuple);

		if (row->pronamespace == schema)
			function = row->oid;
	}
	ReleaseSysCacheList(namesakes);
	return function;
}

/* A function of the extension that is not overloaded. */
Oid
extension_function(const char *name)
{
	Oid function = function_named(name);

	if (!OidIsValid(function))
	{
		extension_require();
		elog(ERROR, "function %s.%s is missing", EXTENSION_NAME, name);
	}
	return function;
}

/* The same, or InvalidOid if the caller may not call it. */
Oid
callable_function(const char *name)
{
	Oid function = function_named(name);

	if (OidIsValid(function) && compat_function_aclcheck(function, GetUserId()) != ACLCHECK_OK)
		return InvalidOid;
	return function;
}

/* Levels are nothing but grants, so an admin is whoever may grant access. */
bool
caller_is_admin(void)
{
	return OidIsValid(callable_function("grant_access"));
}

PG_FUNCTION_INFO_V1(es_check_library);
Datum
es_check_library(PG_FUNCTION_ARGS)
{
	shared_memory_require();
	PG_RETURN_VOID();
}

/*
 * 0.1.0 declares these, and the update drops them.  pg_upgrade looks up the symbol of every function,
 * and so needs them to carry over a store that has yet to be updated.
 */
#define DROPPED_BY_UPDATE(symbol) \
	PG_FUNCTION_INFO_V1(symbol); \
	Datum symbol(PG_FUNCTION_ARGS) \
	{ \
		extension_require(); \
		elog(ERROR, "function is no part of this version"); \
	} \
	extern int no_such_variable

DROPPED_BY_UPDATE(es_id_is_used);
DROPPED_BY_UPDATE(es_numeric_field);
DROPPED_BY_UPDATE(es_skip_to_position);
