/*
 * signature.c
 *		Which functions may serve a projection.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/namespace.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/regproc.h"
#include "utils/syscache.h"
#include "utils/varlena.h"

#include "model/projection.h"

static const struct
{
	const char *name;
	const char *expected;
} roles[] = {
	[FUNCTION_REDUCER] = {"reducer",
						  "(t, event_store.event) RETURNS t, where t is a table or jsonb"},
	[FUNCTION_HANDLER] = {"handler", "(event_store.event) RETURNS void"},
	[FUNCTION_KEY] = {"key function", "(event_store.event) RETURNS k or SETOF k, where k is the "
									  "type of the primary key"},
	[FUNCTION_RESET] = {"reset function", "() RETURNS void"},
	[FUNCTION_CHILD] = {"child function", "(t) RETURNS SETOF c, where t is the reducer's table and "
										  "c is another"},
};

static bool
is_table_type(Oid type)
{
	char kind = get_rel_relkind(get_typ_typrelid(type));

	return kind == RELKIND_RELATION || kind == RELKIND_PARTITIONED_TABLE;
}

/* Whether a key function's result suits the table is checked where both are open. */
static bool
has_right_form(Form_pg_proc function, FunctionRole role)
{
	const Oid *arguments = function->proargtypes.values;
	int count = role == FUNCTION_REDUCER ? 2 : role == FUNCTION_RESET ? 0 : 1;

	if (function->prokind != PROKIND_FUNCTION || function->pronargs != count)
		return false;
	if (role == FUNCTION_CHILD)
		return function->proretset && is_table_type(arguments[0]) &&
			   is_table_type(function->prorettype) && function->prorettype != arguments[0];
	if (count > 0 && arguments[count - 1] != event_type_oid())
		return false;
	if (role == FUNCTION_KEY)
		return function->prorettype != VOIDOID;
	if (function->proretset)
		return false;
	if (role != FUNCTION_REDUCER)
		return function->prorettype == VOIDOID;
	return function->prorettype == arguments[0] &&
		   (arguments[0] == JSONBOID || is_table_type(arguments[0]));
}

static bool
fits_role(Oid function, FunctionRole role)
{
	HeapTuple row = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
	bool fits;

	if (!HeapTupleIsValid(row))
		return false;
	fits = has_right_form((Form_pg_proc) GETSTRUCT(row), role);
	ReleaseSysCache(row);
	return fits;
}

void
check_function(Oid function, FunctionRole role)
{
	if (!fits_role(function, role))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("function %s cannot be a %s", format_procedure(function), roles[role].name),
				errhint("A %s has the signature %s.", roles[role].name, roles[role].expected));
	if (isAnyTempNamespace(get_func_namespace(function)))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("function %s is temporary", format_procedure(function)),
				errhint("Create it in an ordinary schema, where workers can find it."));
}

/* Takes a name, which must be that of just one function of the right form, or a signature. */
Oid
function_named(const text *name, FunctionRole role)
{
	char *written = text_to_cstring(name);
	FuncCandidateList candidates;
	Oid found = InvalidOid;

	if (written[0] != '\0' && written[strlen(written) - 1] == ')')
		found = DatumGetObjectId(DirectFunctionCall1(regprocedurein, CStringGetDatum(written)));
	else
	{
		candidates = FuncnameGetCandidates(textToQualifiedNameList(unconstify(text *, name)), -1,
										   NIL, false, false, false, true);
		if (candidates == NULL)
			ereport(ERROR, errcode(ERRCODE_UNDEFINED_FUNCTION),
					errmsg("function \"%s\" does not exist", written),
					errhint("A %s has the signature %s.", roles[role].name, roles[role].expected));
		for (FuncCandidateList next = candidates; next != NULL; next = next->next)
		{
			if (!fits_role(next->oid, role))
				continue;
			if (OidIsValid(found))
				ereport(ERROR, errcode(ERRCODE_AMBIGUOUS_FUNCTION),
						errmsg("more than one function \"%s\" could be the %s", written,
							   roles[role].name),
						errhint("Give its signature, as in '%s'.", format_procedure(found)));
			found = next->oid;
		}
		if (!OidIsValid(found))
			found = candidates->oid; /* to say what is wrong with it */
	}
	check_function(found, role);
	return found;
}

/* The table whose rows a reducer or a child function returns.  InvalidOid for a document reducer. */
Oid
function_table(Oid function)
{
	return get_typ_typrelid(get_func_rettype(function));
}
