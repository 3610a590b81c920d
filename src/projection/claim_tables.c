/*
 * claim_tables.c
 *		Choosing the tables for a new definition, and checking that it may have them.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_trigger.h"
#include "nodes/makefuncs.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"

#include "core/extension.h"
#include "core/owner.h"
#include "core/query.h"
#include "model/code.h"
#include "projection/definition.h"

/* In the caller's current schema, and as the caller.  There may be a table of that name already. */
static char *
document_table(const Projection *projection)
{
	char *name = text_to_cstring(projection->consumer->name);
	Oid schema = RangeVarGetCreationNamespace(makeRangeVar(NULL, name, -1));

	if (strlen(name) >= NAMEDATALEN)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("name is too long for a table: %zu bytes", strlen(name)),
				errhint("A document projection's name may have at most %d.", NAMEDATALEN - 1));
	if (!OidIsValid(get_relname_relid(name, schema)))
	{
		SPI_connect();
		if (SPI_execute(psprintf("CREATE TABLE %s (key pg_catalog.text PRIMARY KEY,"
								 " state pg_catalog.jsonb NOT NULL, version bigint NOT NULL,"
								 " position bigint NOT NULL)",
								 quote_qualified_identifier(get_namespace_name(schema), name)),
						false, 0) != SPI_OK_UTILITY)
			elog(ERROR, "could not create table \"%s\"", name);
		SPI_finish();
	}
	return table_name_to_store(get_relname_relid(name, schema));
}

static char *
choose_table(const Projection *projection, const Projection *existing)
{
	Oid table;

	if (!projection_has(projection, FUNCTION_REDUCER))
		return NULL;
	table = function_table(projection->functions[FUNCTION_REDUCER]);
	if (OidIsValid(table))
		return table_name_to_store(table);
	if (projection->mode == MODE_LIVE)
		return EXTENSION_NAME ".live_documents";

	/* The next revision may be run with another search path. */
	if (existing != NULL && existing->mode != MODE_LIVE && existing->table_name != NULL &&
		strstr(existing->signatures[FUNCTION_REDUCER], "(pg_catalog.jsonb,") != NULL &&
		store_query("SELECT WHERE to_regclass($1) IS NOT NULL", ARG_CSTRING(existing->table_name))
			.count)
		return existing->table_name;
	return document_table(projection);
}

/*
 * The caller has named its functions, and through their types the tables of rows, and so trusts their
 * owners.  A table of documents is only found by its name, which anybody may have taken.
 */
static ArrayType *
owners_to_trust(Projection *projection, const Projection *existing)
{
	if (projection->is_document)
		owner_require_trust(projection->owner,
							existing != NULL ? existing->trusted_owners : trusted_owners_of(NIL),
							table_author(projection->table), projection->table_name);
	return trusted_owners_of(projection_authors(projection));
}

/* Returns whether the projection keeps the table already, in either generation.  No other may. */
static bool
is_own_table(const Projection *projection, const char *name)
{
	QueryResult keepers = store_query(
		"SELECT c.name, c.name = $2 FROM event_store.projection_definitions d"
		" JOIN event_store.consumers c ON c.id = d.consumer"
		" WHERE $1 = ANY (d.read_model || d.child_tables) AND d.mode <> 'live' ORDER BY 2",
		ARG_CSTRING(name), ARG_TEXT(projection->consumer->name));

	if (keepers.count > 0 && !DatumGetBool(query_value(keepers, 0, 1)))
		ereport(ERROR, errcode(ERRCODE_DUPLICATE_OBJECT),
				errmsg("table %s is already kept by projection \"%s\"", name,
					   TextDatumGetCString(query_value(keepers, 0, 0))),
				errhint("Give each projection a table of its own."));
	return keepers.count > 0;
}

/* The appender's commit would run the check, with the appender's rights. */
static void
refuse_deferred_constraints(Relation table)
{
	for (int i = 0; table->trigdesc != NULL && i < table->trigdesc->numtriggers; i++)
		if (table->trigdesc->triggers[i].tginitdeferred)
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("the table of an inline projection cannot have deferred constraints"),
					errhint("Make them INITIALLY IMMEDIATE, or use mode 'async'."));
}

/* Returns whether it has rows. */
static bool
claim_table(const Projection *projection, Model *model)
{
	char *name = table_name_to_store(RelationGetRelid(model->table));
	bool has_rows;
	bool is_own = is_own_table(projection, name);
	bool was_left =
		store_query("DELETE FROM event_store.former_read_models WHERE name = $1", ARG_CSTRING(name))
			.count > 0;

	if (projection->mode == MODE_INLINE)
		refuse_deferred_constraints(model->table);

	/* Until we commit, no writer knows that it has to note its write. */
	if (!is_own)
	{
		LockRelationOid(RelationGetRelid(model->table), ShareLock);
		(void) find_all_inheritors(RelationGetRelid(model->table), ShareLock, NULL);
	}
	has_rows = !model_is_empty(model);

	/* Only a projection's table of documents holds nothing but what can be worked out again. */
	if (has_rows && !is_own && !(model->is_document && was_left))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("table %s is not empty", name),
				errhint("A projection's table holds only what its events give. Empty it first."));
	return has_rows;
}

/*
 * Completes and resolves the definition, and tries it out as its owner.  Returns whether there are
 * rows for a rebuild to replace.
 */
bool
projection_claim_tables(Projection *projection, const Projection *existing)
{
	bool has_rows = false;
	ListCell *cell;
	Code *code;

	projection->table_name = choose_table(projection, existing);
	projection_resolve(projection);
	projection->trusted_owners = owners_to_trust(projection, existing);
	owner_record(projection->owner);

	code = code_enter(projection, projection_stores_rows(projection) ? ShareUpdateExclusiveLock
																	 : AccessShareLock);
	if (projection_stores_rows(projection))
		foreach(cell, lcons(code->model, children_tables(code->model)))
			has_rows |= claim_table(projection, lfirst(cell));
	code_leave(code);
	return has_rows;
}
