/*
 * update.c
 *		The time between installing a new library and updating the extension.
 *
 * Until the update, the catalog declares our C functions with the old version's parameters and
 * results, and the new code would read arguments that were never passed.  So calls are refused before
 * they begin.  Immutable functions are exempt, because VACUUM and ANALYZE need them for indexes, and so
 * their declarations must never change.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_proc.h"
#include "commands/extension.h"
#include "executor/spi.h"
#include "utils/builtins.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "admin/update.h"
#include "core/extension.h"

static object_access_hook_type next_access_hook;
static bool versions_agree;

/* Whatever changes the extension's version replaces its functions too, and so does undoing that. */
static void
forget_agreement(Datum arg, int cache, uint32 hash)
{
	versions_agree = false;
}

static void
guard_call(ObjectAccessType access, Oid catalog, Oid object, int column, void *arg)
{
	if (access == OAT_FUNCTION_EXECUTE && !versions_agree && object >= FirstNormalObjectId &&
		get_func_namespace(object) == extension_schema() &&
		func_volatile(object) != PROVOLATILE_IMMUTABLE &&
		OidIsValid(get_extension_oid(EXTENSION_NAME, true)))
	{
		extension_require();
		versions_agree = true;
	}
	if (next_access_hook != NULL)
		next_access_hook(access, catalog, object, column, arg);
}

void
update_guard_install(void)
{
	next_access_hook = object_access_hook;
	object_access_hook = guard_call;
	CacheRegisterSyscacheCallback(PROCOID, forget_agreement, (Datum) 0);
}

/*
 * Runs a command from an update script as if a user had run it.  A GRANT in the script itself would
 * record all of the object's privileges as initial ones, and later dumps would leave them out.
 */
PG_FUNCTION_INFO_V1(es_run_outside_script);
Datum
es_run_outside_script(PG_FUNCTION_ARGS)
{
	char *command = text_to_cstring(PG_GETARG_TEXT_PP(0));

	if (!creating_extension)
		elog(ERROR, "only an update script may call this function");

	SPI_connect();
	creating_extension = false;
	PG_TRY();
	{
		if (SPI_execute(command, false, 0) < 0)
			elog(ERROR, "could not run \"%s\"", command);
	}
	PG_FINALLY();
	{
		creating_extension = true;
	}
	PG_END_TRY();
	SPI_finish();
	PG_RETURN_VOID();
}
