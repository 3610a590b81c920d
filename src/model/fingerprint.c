/*
 * fingerprint.c
 *		Noticing that users' code is not what a stored result was made with.
 *
 * A fingerprint is made of names and source text, so that it is the same after a dump and a restore.
 * Projections and upcasters store that of their functions.  A state is kept outside its table, and is
 * not altered with it, so its fingerprint takes in the table's definition too.
 *
 * Everything is read from the catalog caches, as the code that runs is.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/objectaddress.h"
#include "catalog/pg_enum.h"
#include "catalog/pg_proc.h"
#include "common/hashfn.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "port/pg_bswap.h"
#include "utils/builtins.h"
#include "utils/catcache.h"
#include "utils/fmgroids.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

#include "core/extension.h"
#include "core/memo.h"
#include "core/query.h"
#include "model/fingerprint.h"

typedef struct FunctionText
{
	char *body;
	char *settings; /* its SET clauses, or NULL */
	bool is_strict;
	bool is_security_definer;
} FunctionText;

/* The body is NULL if there is no such function. */
static FunctionText
function_text(Oid function)
{
	HeapTuple row = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
	FunctionText printed = {};
	bool isnull;
	Datum value;

	if (!HeapTupleIsValid(row))
		return printed;
	(void) SysCacheGetAttr(PROCOID, row, Anum_pg_proc_prosqlbody, &isnull);
	value = isnull ? SysCacheGetAttr(PROCOID, row, Anum_pg_proc_prosrc, &isnull)
				   : DirectFunctionCall1(pg_get_function_sqlbody, ObjectIdGetDatum(function));
	printed.body = TextDatumGetCString(value);
	value = SysCacheGetAttr(PROCOID, row, Anum_pg_proc_proconfig, &isnull);
	if (!isnull)
		printed.settings = OidOutputFunctionCall(F_ARRAY_OUT, value);
	printed.is_strict = ((Form_pg_proc) GETSTRUCT(row))->proisstrict;
	printed.is_security_definer = ((Form_pg_proc) GETSTRUCT(row))->prosecdef;
	ReleaseSysCache(row);
	return printed;
}

/* A dump quotes and spaces the values of a SET clause in its own way, so that is left out. */
static char *
attributes_of(const FunctionText *function)
{
	StringInfoData attributes;

	initStringInfo(&attributes);
	appendStringInfo(&attributes, "%d%d", function->is_strict, function->is_security_definer);
	for (const char *next = function->settings; next != NULL && *next != '\0'; next++)
		if (strchr(" \"\\", *next) == NULL)
			appendStringInfoChar(&attributes, *next);
	return attributes.data;
}

/* Of a list of strings.  A restore into another encoding does not change it. */
static Datum
digest_of(List *parts)
{
	char *joined = OidOutputFunctionCall(F_ARRAY_OUT, PointerGetDatum(strlist_to_textarray(parts)));

	if (GetDatabaseEncoding() != PG_SQL_ASCII)
		joined = pg_server_to_any(joined, (int) strlen(joined), PG_UTF8);
	return DirectFunctionCall1(sha256_bytea, CStringGetTextDatum(joined));
}

/* These decide how the names and constants in a body are printed. */
static RoleSwitch
use_fixed_settings(void)
{
	static char *const settings[][2] = {
		{"search_path", "pg_catalog, pg_temp"}, {"TimeZone", "UTC"},	 {"DateStyle", "ISO"},
		{"IntervalStyle", "postgres"},			{"bytea_output", "hex"}, {"lc_monetary", "C"}};
	List *words = NIL;

	for (size_t i = 0; i < lengthof(settings); i++)
		words = lappend(lappend(words, settings[i][0]), settings[i][1]);
	return role_become(extension_owner(), strlist_to_textarray(words));
}

/*
 * A digest of the bodies, which is all that release 0.1.0 stored, and then one of everything else.
 * NULL if one of the functions is gone.
 */
static bytea *
fingerprint_of(List *functions, List *table_parts)
{
	RoleSwitch previous = use_fixed_settings();
	List *bodies = NIL;
	List *others = list_copy(table_parts);
	ListCell *cell;

	foreach(cell, functions)
	{
		FunctionText function = function_text(lfirst_oid(cell));

		if (function.body == NULL)
			break;
		bodies = lappend(bodies, function.body);
		others = lappend(others, attributes_of(&function));
	}
	role_restore(previous);
	if (bodies == NIL || list_length(bodies) < list_length(functions))
		return NULL;
	return DatumGetByteaP(DirectFunctionCall2(byteacat, digest_of(bodies), digest_of(others)));
}

PG_FUNCTION_INFO_V1(es_fingerprint);
Datum
es_fingerprint(PG_FUNCTION_ARGS)
{
	ArrayIterator signatures = array_create_iterator(PG_GETARG_ARRAYTYPE_P(0), 0, NULL);
	List *functions = NIL;
	bytea *fingerprint;
	Datum signature;
	bool isnull;

	AcceptInvalidationMessages();
	while (array_iterate(signatures, &signature, &isnull))
		if (!isnull)
			functions = lappend_oid(
				functions,
				DatumGetObjectId(query_value(
					store_query("SELECT event_store.find_function($1)", {TEXTOID, signature}), 0,
					0)));
	fingerprint = fingerprint_of(functions, NIL);
	fcinfo->isnull = fingerprint == NULL;
	PG_RETURN_BYTEA_P(fingerprint);
}

static List *add_columns(List *parts, TupleDesc columns);

static List *
add_labels(List *parts, Oid type)
{
	CatCList *labels = SearchSysCacheList1(ENUMTYPOIDNAME, ObjectIdGetDatum(type));

	for (int i = 0; i < labels->n_members; i++)
		parts = lappend(
			parts,
			pstrdup(NameStr(((Form_pg_enum) GETSTRUCT(&labels->members[i]->tuple))->enumlabel)));
	ReleaseSysCacheList(labels);
	return parts;
}

/* What decides how a value's text is read back. */
static List *
add_insides(List *parts, Oid type)
{
	check_stack_depth();
	type = getBaseType(type);
	if (type_is_array(type))
		return add_insides(parts, get_element_type(type));
	if (type_is_enum(type))
		return add_labels(parts, type);
	if (type_is_rowtype(type))
		return add_columns(parts, lookup_rowtype_tupdesc_copy(type, -1));
	return parts;
}

static List *
add_columns(List *parts, TupleDesc columns)
{
	for (int i = 0; i < columns->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(columns, i);

		if (column->attisdropped)
			continue;
		parts = lappend(parts, pstrdup(NameStr(column->attname)));
		parts = lappend(parts, format_type_with_typemod(column->atttypid, column->atttypmod));
		parts = lappend(parts, column->attnotnull ? "not null" : "null");
		parts = add_insides(parts, column->atttypid);
	}
	return parts;
}

/* Defaults make the first state; generated columns and checks are applied to every other. */
static List *
describe_table(const Model *model)
{
	TupleDesc columns = RelationGetDescr(model->table);
	const TupleConstr *constraints = columns->constr;
	List *context = deparse_context_for("t", RelationGetRelid(model->table));
	List *parts = add_columns(NIL, model->columns);

	for (int i = 0; i < constraints->num_defval; i++)
	{
		const AttrDefault *given = &constraints->defval[i];

		parts = lappend(parts, pstrdup(NameStr(TupleDescAttr(columns, given->adnum - 1)->attname)));
		parts =
			lappend(parts, deparse_expression(stringToNode(given->adbin), context, false, false));
	}
	for (int i = 0; i < constraints->num_check; i++)
		parts = lappend(parts, deparse_expression(stringToNode(constraints->check[i].ccbin),
												  context, false, false));
	return parts;
}

/* Table snapshot_series has room for eight bytes. */
static void *
work_out_state_fingerprint(const void *arg)
{
	const Code *code = arg;
	Oid reducer = code->projection->functions[FUNCTION_REDUCER];
	bytea *whole = fingerprint_of(list_make1_oid(reducer), describe_table(code->model));
	uint64 shortened;

	if (whole == NULL)
		elog(ERROR, "cache lookup failed for function %u", reducer);
	memcpy(&shortened,
		   VARDATA(DatumGetByteaP(DirectFunctionCall1(sha256_bytea, PointerGetDatum(whole)))),
		   sizeof(shortened));
	return makeConst(INT8OID, -1, InvalidOid, sizeof(int64), UInt64GetDatum(pg_ntoh64(shortened)),
					 false, FLOAT8PASSBYVAL);
}

/* Printing the definitions takes longer than most folds, so the result is remembered. */
int64
state_fingerprint(const Code *code)
{
	const Projection *projection = code->projection;
	StringInfoData key;

	initStringInfo(&key);
	appendStringInfo(&key, "fingerprint of %u on %u for %u ",
					 projection->functions[FUNCTION_REDUCER], RelationGetRelid(code->model->table),
					 GetUserId());
	appendBinaryStringInfo(&key, (char *) projection->settings,
						   (int) VARSIZE(projection->settings));
	return DatumGetInt64(((Const *) memo_get(&key, work_out_state_fingerprint, code))->constvalue);
}

/* Nothing stores such a hash any more.  It is only compared, in order to replace it. */
bool
is_older_state_fingerprint(const Code *code, int64 stored)
{
	FunctionText reducer = function_text(code->projection->functions[FUNCTION_REDUCER]);
	uint64 hash = 0;
	ListCell *cell;

	foreach(cell,
			list_concat(list_make2(reducer.body, reducer.settings), describe_table(code->model)))
		if (lfirst(cell) != NULL)
			hash = hash_bytes_extended(lfirst(cell), (int) strlen(lfirst(cell)), hash);
	return (int64) hash == stored;
}
