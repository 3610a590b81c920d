/*
 * model_sql.c
 *		Statements on a reducer's table, for tables with triggers, partitions or policies.
 *
 * They run as the projection's owner, on the latest rows.  Operators and names are written out in
 * full, so the owner's search path has no say.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "model/model.h"

#define KEYS_PER_FETCH 1000

static char *
table_name(const Model *model)
{
	return quote_qualified_identifier(get_namespace_name(RelationGetNamespace(model->table)),
									  RelationGetRelationName(model->table));
}

static const char *
column_name(const Model *model, int attribute)
{
	return quote_identifier(NameStr(TupleDescAttr(model->columns, attribute)->attname));
}

/* The columns that a statement sets, each behind a prefix.  $1 is the row; the key's values follow. */
static char *
column_list(const Model *model, Statement statement, const char *prefix)
{
	StringInfoData list;

	initStringInfo(&list);
	for (int i = 0; i < model->columns->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(model->columns, i);

		if (column->attisdropped || column->attgenerated ||
			(statement == STATEMENT_UPDATE && column->attidentity == ATTRIBUTE_IDENTITY_ALWAYS))
			continue;
		appendStringInfo(&list, "%s%s%s", list.len > 0 ? ", " : "", prefix, column_name(model, i));
	}
	return list.data;
}

static char *
key_condition(const Model *model)
{
	StringInfoData condition;

	initStringInfo(&condition);
	for (int i = 0; i < model->key->count; i++)
	{
		const KeyColumn *column = &model->key->columns[i];

		appendStringInfoString(&condition, i > 0 ? " AND " : "");
		generate_operator_clause(&condition, column_name(model, column->attribute), column->type,
								 column->equality, psprintf("$%d", i + 2), column->type);
	}
	return condition.data;
}

static char *
statement_text(const Model *model, Statement statement)
{
	char *table = table_name(model);
	char *targets = column_list(model, statement, "");
	char *sources = column_list(model, statement, "($1).");

	switch (statement)
	{
		case STATEMENT_INSERT:
			return psprintf("INSERT INTO %s (%s) OVERRIDING SYSTEM VALUE VALUES (%s)", table,
							targets, sources);
		case STATEMENT_UPDATE:
			return psprintf("UPDATE %s SET (%s) = ROW(%s) WHERE %s", table, targets, sources,
							key_condition(model));
		case STATEMENT_DELETE:
			return psprintf("DELETE FROM %s WHERE %s", table, key_condition(model));
		default:
			return psprintf("SELECT (t.*)::%s FROM %s t WHERE %s", table, table,
							key_condition(model));
	}
}

static void
free_plan(void *plan)
{
	SPI_freeplan(plan);
}

/* The plan goes with the model's memory, after an error too. */
static SPIPlanPtr
prepared_plan(Model *model, Statement statement)
{
	Oid types[INDEX_MAX_KEYS + 1] = {model->table->rd_rel->reltype};
	MemoryContextCallback *release;

	if (model->plans[statement] != NULL)
		return model->plans[statement];
	for (int i = 0; i < model->key->count; i++)
		types[i + 1] = model->key->columns[i].type;
	model->plans[statement] = SPI_prepare_cursor(
		statement_text(model, statement), model->key->count + 1, types, CURSOR_OPT_GENERIC_PLAN);
	if (model->plans[statement] == NULL || SPI_keepplan(model->plans[statement]) != 0)
		elog(ERROR, "could not prepare a statement: %s", SPI_result_code_string(SPI_result));

	release = MemoryContextAllocZero(model->estate->es_query_cxt, sizeof(MemoryContextCallback));
	*release = (MemoryContextCallback){free_plan, model->plans[statement]};
	MemoryContextRegisterResetCallback(model->estate->es_query_cxt, release);
	return model->plans[statement];
}

/* Returns the row that STATEMENT_FETCH finds. */
Row
model_run_sql(Model *model, Statement statement, const Datum *key_values, Row row)
{
	Datum values[INDEX_MAX_KEYS + 1] = {PointerGetDatum(row)};
	char nulls[INDEX_MAX_KEYS + 1];
	Row found = NULL;
	SPIPlanPtr plan;
	int status;

	memcpy(&values[1], key_values, model->key->count * sizeof(Datum));
	memset(nulls, ' ', sizeof(nulls));
	if (row == NULL)
		nulls[0] = 'n';

	SPI_connect();
	plan = prepared_plan(model, statement);
	status = SPI_execute_snapshot(plan, values, nulls, GetLatestSnapshot(), InvalidSnapshot, false,
								  true, 0);
	if (status < 0)
		elog(ERROR, "could not run a statement: %s", SPI_result_code_string(status));
	if (statement == STATEMENT_FETCH && SPI_processed > 0)
	{
		bool isnull;

		found = (Row) DatumGetPointer(
			SPI_datumTransfer(PointerGetDatum(DatumGetHeapTupleHeader(SPI_getbinval(
								  SPI_tuptable->vals[0], SPI_tuptable->tupdesc, 1, &isnull))),
							  false, -1));
	}
	SPI_finish();
	return found;
}

/* A read-only cursor uses the active snapshot.  The caller has connected to SPI. */
static Portal
open_keys(Model *model)
{
	StringInfoData query;
	Portal portal;

	initStringInfo(&query);
	for (int i = 0; i < model->key->count; i++)
		appendStringInfo(&query, "%s%s", i > 0 ? ", " : "SELECT ",
						 column_name(model, model->key->columns[i].attribute));
	appendStringInfo(&query, " FROM %s", table_name(model));

	CommandCounterIncrement();
	PushActiveSnapshot(GetLatestSnapshot());
	portal = SPI_cursor_open_with_args(NULL, query.data, 0, NULL, NULL, NULL, true, 0);
	PopActiveSnapshot();
	return portal;
}

/* Visits the keys that the table has now.  What the visitor allocates is freed. */
void
model_each_key(Model *model, void (*visit)(text *key, void *arg), void *arg)
{
	MemoryContext scratch;
	Portal portal;

	SPI_connect();
	scratch = AllocSetContextCreate(CurrentMemoryContext, "key", ALLOCSET_DEFAULT_SIZES);
	portal = open_keys(model);
	while (SPI_cursor_fetch(portal, true, KEYS_PER_FETCH), SPI_processed > 0)
	{
		SPITupleTable *rows = SPI_tuptable;

		for (uint64 i = 0; i < rows->numvals; i++)
		{
			MemoryContext caller = MemoryContextSwitchTo(scratch);
			Datum values[INDEX_MAX_KEYS];
			bool nulls[INDEX_MAX_KEYS];

			heap_deform_tuple(rows->vals[i], rows->tupdesc, values, nulls);
			visit(key_from_values(model->key, values), arg);
			MemoryContextSwitchTo(caller);
			MemoryContextReset(scratch);
		}
		SPI_freetuptable(rows);
	}
	SPI_cursor_close(portal);
	SPI_finish();
}

bool
model_is_empty(Model *model)
{
	Portal portal;
	bool empty;

	SPI_connect();
	portal = open_keys(model);
	SPI_cursor_fetch(portal, true, 1);
	empty = SPI_processed == 0;
	SPI_cursor_close(portal);
	SPI_finish();
	return empty;
}
