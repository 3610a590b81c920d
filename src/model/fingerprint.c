/*
 * fingerprint.c
 *		A hash of all that a stored state depends on, besides its events.
 *
 * It is made of names and source text, so that it is the same after a dump and a restore.  A new
 * revision needs no part in it, since that removes the snapshots.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_enum.h"
#include "catalog/pg_proc.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "utils/builtins.h"
#include "utils/catcache.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

#include "core/memo.h"
#include "model/code.h"

static void add_columns(uint64 *hash, TupleDesc columns);

static void
add(uint64 *hash, const char *part)
{
	*hash = hash_bytes_extended((const unsigned char *) part, (int) strlen(part), *hash);
}

static void
add_function(uint64 *hash, Oid function)
{
	HeapTuple row = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
	bool isnull;
	Datum value;

	if (!HeapTupleIsValid(row))
		elog(ERROR, "cache lookup failed for function %u", function);
	(void) SysCacheGetAttr(PROCOID, row, Anum_pg_proc_prosqlbody, &isnull);
	value = isnull ? SysCacheGetAttr(PROCOID, row, Anum_pg_proc_prosrc, &isnull)
				   : DirectFunctionCall1(pg_get_function_sqlbody, ObjectIdGetDatum(function));
	add(hash, TextDatumGetCString(value));
	value = SysCacheGetAttr(PROCOID, row, Anum_pg_proc_proconfig, &isnull);
	if (!isnull)
		add(hash, OidOutputFunctionCall(F_ARRAY_OUT, value));
	ReleaseSysCache(row);
}

static void
add_labels(uint64 *hash, Oid type)
{
	CatCList *labels = SearchSysCacheList1(ENUMTYPOIDNAME, ObjectIdGetDatum(type));

	for (int i = 0; i < labels->n_members; i++)
		add(hash, NameStr(((Form_pg_enum) GETSTRUCT(&labels->members[i]->tuple))->enumlabel));
	ReleaseSysCacheList(labels);
}

/* What decides how a value's text is read back. */
static void
add_insides(uint64 *hash, Oid type)
{
	check_stack_depth();
	type = getBaseType(type);
	if (type_is_array(type))
		add_insides(hash, get_element_type(type));
	else if (type_is_enum(type))
		add_labels(hash, type);
	else if (type_is_rowtype(type))
		add_columns(hash, lookup_rowtype_tupdesc_copy(type, -1));
}

static void
add_columns(uint64 *hash, TupleDesc columns)
{
	for (int i = 0; i < columns->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(columns, i);

		if (column->attisdropped)
			continue;
		add(hash, NameStr(column->attname));
		add(hash, format_type_with_typemod(column->atttypid, column->atttypmod));
		add(hash, column->attnotnull ? "not null" : "null");
		add_insides(hash, column->atttypid);
	}
}

/* Defaults make the first state; generated columns and checks are applied to every other. */
static void
add_expressions(uint64 *hash, Relation table)
{
	TupleDesc columns = RelationGetDescr(table);
	const TupleConstr *constraints = columns->constr;
	List *context = deparse_context_for("t", RelationGetRelid(table));

	for (int i = 0; i < constraints->num_defval; i++)
	{
		const AttrDefault *given = &constraints->defval[i];

		add(hash, NameStr(TupleDescAttr(columns, given->adnum - 1)->attname));
		add(hash, deparse_expression(stringToNode(given->adbin), context, false, false));
	}
	for (int i = 0; i < constraints->num_check; i++)
		add(hash,
			deparse_expression(stringToNode(constraints->check[i].ccbin), context, false, false));
}

static void *
work_out_fingerprint(const void *arg)
{
	const Code *code = arg;
	uint64 hash = 0;

	add_function(&hash, code->projection->functions[FUNCTION_REDUCER]);
	add_columns(&hash, code->model->columns);
	add_expressions(&hash, code->model->table);
	return makeConst(INT8OID, -1, InvalidOid, sizeof(int64), UInt64GetDatum(hash), false,
					 FLOAT8PASSBYVAL);
}

/* Printing the definitions takes longer than most folds, so the result is remembered. */
int64
code_fingerprint(const Code *code)
{
	const Projection *projection = code->projection;
	StringInfoData key;

	initStringInfo(&key);
	appendStringInfo(&key, "fingerprint of %u on %u for %u ",
					 projection->functions[FUNCTION_REDUCER], RelationGetRelid(code->model->table),
					 GetUserId());
	appendBinaryStringInfo(&key, (char *) projection->settings,
						   (int) VARSIZE(projection->settings));
	return DatumGetInt64(((Const *) memo_get(&key, work_out_fingerprint, code))->constvalue);
}
