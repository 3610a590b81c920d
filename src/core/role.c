/*
 * role.c
 *		Running code as another role.
 *
 * Code that a user registered runs as that user, with the settings that were in force when they
 * registered it, whoever's session or worker it runs in.  It is a security-restricted operation, so
 * it can neither get back to the session's role nor leave anything behind for that role to run.
 */
#include "postgres.h"

#include "access/gin.h"
#include "catalog/namespace.h"
#include "catalog/pg_type.h"
#include "lib/stringinfo.h"
#include "miscadmin.h"
#include "parser/parse_expr.h"
#include "parser/parser.h"
#include "utils/builtins.h"
#include "utils/float.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/rls.h"
#include "utils/varlena.h"
#include "utils/xml.h"

#include "core/compat.h"
#include "core/extension.h"
#include "core/role.h"

/*
 * Set between role_become and role_restore.  As a bit of the server's security context it is reset
 * by an abort, and reaches parallel workers.  The server's own bits are the lowest three.
 */
#define SECURITY_STORE_ROLE_SWITCH 0x4000

static GucStringCheckHook next_path_check;

static void
set_for_now(const char *name, const char *value, int failure_level)
{
	(void) set_config_option(name, value, PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true,
							 failure_level, false);
}

static void
apply_setting(const char *name, const char *value)
{
	const char *current = GetConfigOption(name, true, false);

	/* Checking a time zone or a path costs far more than comparing it. */
	if (current == NULL || strcmp(current, value) == 0)
		return;

	/* A store must go on working on a machine that lacks one of its old machine's locales. */
	set_for_now(name, value, strncmp(name, "lc_", 3) == 0 ? DEBUG1 : ERROR);
}

/*
 * These change what code means or prints, and always have their defaults.  An upcaster comes here
 * for each event, so the variables are compared, which is faster than finding them by name.
 */
static void
apply_fixed_settings(void)
{
	const struct
	{
		const char *name;
		const char *value;
		bool is_in_force;
	} fixed[] = {
		{"array_nulls", "on", Array_nulls},
		{"extra_float_digits", "1", extra_float_digits == 1},
		{"gin_fuzzy_search_limit", "0", GinFuzzySearchLimit == 0},
		{"quote_all_identifiers", "off", !quote_all_identifiers},
		{"row_security", "on", row_security},
		{"standard_conforming_strings", "on", standard_conforming_strings},
		{"transform_null_equals", "off", !Transform_null_equals},
		{"xmlbinary", "base64", xmlbinary == XMLBINARY_BASE64},
		{"xmloption", "content", xmloption == XMLOPTION_CONTENT},
	};

	for (size_t i = 0; i < lengthof(fixed); i++)
		if (!fixed[i].is_in_force)
			set_for_now(fixed[i].name, fixed[i].value, ERROR);
}

/* The settings are pairs of name and value from role_capture_settings; NULL is a safe path alone. */
RoleSwitch
role_become(Oid role, ArrayType *settings)
{
	RoleSwitch previous;
	Datum *words;
	int count;

	GetUserIdAndSecContext(&previous.previous_role, &previous.previous_context);
	SetUserIdAndSecContext(role, previous.previous_context | SECURITY_LOCAL_USERID_CHANGE |
									 SECURITY_RESTRICTED_OPERATION | SECURITY_STORE_ROLE_SWITCH);
	previous.settings_level = NewGUCNestLevel();

	apply_fixed_settings();
	if (settings == NULL)
	{
		apply_setting("search_path", "pg_catalog, pg_temp");
		return previous;
	}
	deconstruct_array(settings, TEXTOID, -1, false, TYPALIGN_INT, &words, NULL, &count);
	for (int i = 0; i + 1 < count; i += 2)
		apply_setting(TextDatumGetCString(words[i]), TextDatumGetCString(words[i + 1]));
	apply_setting("plpgsql.check_asserts", "on");
	return previous;
}

RoleSwitch
role_become_store_owner(void)
{
	return role_become(extension_owner(), NULL);
}

void
role_restore(RoleSwitch previous)
{
	AtEOXact_GUC(false, previous.settings_level);
	SetUserIdAndSecContext(previous.previous_role, previous.previous_context);
}

/* Takes a list of names. */
static char *
path_with_temp_last(List *schemas)
{
	StringInfoData path;
	ListCell *cell;

	initStringInfo(&path);
	foreach(cell, schemas)
		if (strcmp(lfirst(cell), "pg_temp") != 0)
			appendStringInfo(&path, "%s, ", quote_identifier(lfirst(cell)));
	appendStringInfoString(&path, "pg_temp");
	return path.data;
}

/* The schemas that the path stands for now. */
static char *
resolved_search_path(void)
{
	List *schemas = NIL;
	ListCell *cell;

	foreach(cell, fetch_search_path(false))
		if (!isAnyTempNamespace(lfirst_oid(cell)))
			schemas = lappend(schemas, get_namespace_name(lfirst_oid(cell)));
	return path_with_temp_last(schemas);
}

/* The session's settings that decide what user code means, as a text[] of names and values. */
ArrayType *
role_capture_settings(void)
{
	static const char *const copied[] = {"TimeZone",
										 "DateStyle",
										 "IntervalStyle",
										 "bytea_output",
										 "lc_monetary",
										 "lc_numeric",
										 "lc_time",
										 "default_text_search_config",
										 "timezone_abbreviations"};
	Datum words[2 * (lengthof(copied) + 1)];
	int count = 0;

	words[count++] = CStringGetTextDatum("search_path");
	words[count++] = CStringGetTextDatum(resolved_search_path());
	for (size_t i = 0; i < lengthof(copied); i++)
	{
		words[count++] = CStringGetTextDatum(copied[i]);
		words[count++] = CStringGetTextDatum(GetConfigOption(copied[i], false, false));
	}
	return construct_array(words, count, TEXTOID, -1, false, TYPALIGN_INT);
}

/*
 * A path that leaves pg_temp out finds the session's temporary tables and types first, and those
 * are its client's, not the code's owner's.  Code can choose a path by a function's SET clause, by
 * SET or by set_config, and each of them comes through here.
 */
static bool
keep_temp_last(char **value, void **extra, GucSource source)
{
	List *schemas;
	Oid role;
	int context;

	GetUserIdAndSecContext(&role, &context);
	if ((context & SECURITY_STORE_ROLE_SWITCH) && source == PGC_S_SESSION &&
		SplitIdentifierString(pstrdup(*value), ',', &schemas))
	{
		char *safe = guc_strdup(LOG, path_with_temp_last(schemas));

		if (safe == NULL)
			return false;
		guc_free(*value);
		*value = safe;
	}
	return next_path_check(value, extra, source);
}

void
role_install(void)
{
	struct config_string *path = (struct config_string *) compat_find_setting("search_path");

	next_path_check = path->check_hook;
	path->check_hook = keep_temp_last;
}
