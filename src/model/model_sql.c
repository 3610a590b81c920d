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
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "consumer/running.h"
#include "core/role.h"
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

/*
 * The columns that a statement sets, each behind a prefix.  $1 is the row; the key's values follow.
 */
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

/* How many columns of the primary key a statement has values for. */
static int
given_key_columns(const Model *model, Statement statement)
{
	bool is_by_parent = model->parent != NULL &&
						(statement == STATEMENT_FETCH_CHILDREN || statement == STATEMENT_COUNT_ALL);

	return (is_by_parent ? model->parent : model)->key->count;
}

static char *
key_condition(const Model *model, Statement statement)
{
	StringInfoData condition;

	initStringInfo(&condition);
	for (int i = 0; i < given_key_columns(model, statement); i++)
	{
		const KeyColumn *column = &model->key->columns[i];

		appendStringInfoString(&condition, i > 0 ? " AND " : "");
		generate_operator_clause(&condition, column_name(model, column->attribute), column->type,
								 column->equality, psprintf("$%d", i + 2), column->type);
	}
	return condition.data;
}

static bool
has_instead_rule(const Model *model)
{
	const RuleLock *rules = model->table->rd_rules;

	for (int i = 0; rules != NULL && i < rules->numLocks; i++)
		if (rules->rules[i]->isInstead)
			return true;
	return false;
}

/*
 * Only a BEFORE trigger can change the row's key.  A partition may have one that its parent lacks.
 */
static bool
may_change_key(const Model *model, Statement statement)
{
	const TriggerDesc *triggers = model->table->trigdesc;

	return model->table->rd_rel->relhassubclass ||
		   (triggers != NULL && (statement == STATEMENT_INSERT ? triggers->trig_insert_before_row
															   : triggers->trig_update_before_row));
}

/*
 * A write that may change the key returns whether it has kept it.  An INSTEAD rule forbids
 * RETURNING.
 */
static char *
statement_text(const Model *model, Statement statement)
{
	char *table = table_name(model);
	char *targets = column_list(model, statement, "");
	char *sources = column_list(model, statement, "($1).");
	char *condition = key_condition(model, statement);
	const char *returning = may_change_key(model, statement) && !has_instead_rule(model)
								? psprintf("RETURNING %s", condition)
								: "";

	switch (statement)
	{
		case STATEMENT_INSERT:
			return psprintf("INSERT INTO %s (%s) OVERRIDING SYSTEM VALUE VALUES (%s) %s", table,
							targets, sources, returning);
		case STATEMENT_UPDATE:
			return psprintf("UPDATE %s SET (%s) = ROW(%s) WHERE %s %s", table, targets, sources,
							condition, returning);
		case STATEMENT_DELETE:
			return psprintf("DELETE FROM %s WHERE %s", table, condition);
		case STATEMENT_COUNT_ALL:
			return psprintf("SELECT pg_catalog.count(*) FROM %s WHERE %s", table, condition);
		case STATEMENT_FETCH_CHILDREN:
			return psprintf("SELECT ARRAY(SELECT (t.*)::%s FROM %s t WHERE %s)", table, table,
							condition);
		default:
			return psprintf("SELECT (t.*)::%s FROM %s t WHERE %s", table, table, condition);
	}
}

static void
free_plan(void *plan)
{
	SPI_freeplan(plan);
}

/* The plan is freed along with the model's memory, so an error does not leak it. */
static SPIPlanPtr
prepared_plan(Model *model, Statement statement)
{
	Oid types[INDEX_MAX_KEYS + 1] = {model->table->rd_rel->reltype};
	MemoryContextCallback *release;

	if (model->plans[statement] != NULL)
		return model->plans[statement];
	for (int i = 0; i < model->key->count; i++)
		types[i + 1] = model->key->columns[i].type;
	model->plans[statement] =
		SPI_prepare_cursor(statement_text(model, statement),
						   given_key_columns(model, statement) + 1, types, CURSOR_OPT_GENERIC_PLAN);
	if (model->plans[statement] == NULL || SPI_keepplan(model->plans[statement]) != 0)
		elog(ERROR, "could not prepare a statement: %s", SPI_result_code_string(SPI_result));

	release = MemoryContextAllocZero(model->estate->es_query_cxt, sizeof(MemoryContextCallback));
	*release = (MemoryContextCallback){free_plan, model->plans[statement]};
	MemoryContextRegisterResetCallback(model->estate->es_query_cxt, release);
	return model->plans[statement];
}

/*
 * Until role_restore, sees the rows that policies hide from the projection's owner.  Foreign keys
 * are checked in the same way.  Only keys are read like this, so no user's code runs with these
 * rights.
 */
static RoleSwitch
bypass_policies(const Model *model)
{
	RoleSwitch previous = role_become(model->table->rd_rel->relowner, NULL);
	Oid role;
	int context;

	GetUserIdAndSecContext(&role, &context);
	SetUserIdAndSecContext(role, context | SECURITY_NOFORCE_RLS);
	return previous;
}

/*
 * Returns what a fetch has found, or 0.  For any other statement, returns whether it reached the row.
 */
static Datum
run_statement(Model *model, Statement statement, const Datum *key_values, Row row)
{
	RunningCode running = RUNNING_CODE(model->consumer, true, RelationGetRelid(model->table));
	Datum values[INDEX_MAX_KEYS + 1] = {PointerGetDatum(row)};
	char nulls[INDEX_MAX_KEYS + 1];
	Datum result = (Datum) 0;

	memcpy(&values[1], key_values, given_key_columns(model, statement) * sizeof(Datum));
	memset(nulls, ' ', sizeof(nulls));
	if (row == NULL)
		nulls[0] = 'n';

	SPI_connect();
	running_code = &running;
	PG_TRY();
	{
		SPIPlanPtr plan = prepared_plan(model, statement);
		int status = SPI_execute_snapshot(plan, values, nulls, GetLatestSnapshot(), InvalidSnapshot,
										  false, true, 0);

		if (status < 0)
			elog(ERROR, "could not run a statement: %s", SPI_result_code_string(status));
	}
	PG_FINALLY();
	{
		running_code = running.outer;
	}
	PG_END_TRY();

	if (SPI_tuptable == NULL)
		result = BoolGetDatum(SPI_processed > 0 && !has_instead_rule(model));
	else if (SPI_processed > 0)
	{
		bool isnull;

		result = SPI_getbinval(SPI_tuptable->vals[0], SPI_tuptable->tupdesc, 1, &isnull);
		if (statement == STATEMENT_FETCH || statement == STATEMENT_FETCH_CHILDREN)
			result = SPI_datumTransfer(PointerGetDatum(PG_DETOAST_DATUM(result)), false, -1);
	}
	SPI_finish();
	return result;
}

static void
refuse_policies(const Model *model)
{
	ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			errmsg("row-level security keeps role \"%s\" from a row of read model \"%s\"",
				   GetUserNameFromId(GetUserId(), false), RelationGetRelationName(model->table)),
			errhint("It owns the projection. Give it a policy FOR ALL with USING (true)."));
}

/* A hidden row must not pass for a missing one, which an erasure would not delete. */
static void
require_none_hidden(Model *model, const Datum *key_values, int visible_count)
{
	RoleSwitch previous = bypass_policies(model);
	int64 count = DatumGetInt64(run_statement(model, STATEMENT_COUNT_ALL, key_values, NULL));

	role_restore(previous);
	if (count > visible_count)
		refuse_policies(model);
}

Row
model_fetch_by_sql(Model *model, const Datum *key_values)
{
	Row row = (Row) DatumGetPointer(run_statement(model, STATEMENT_FETCH, key_values, NULL));

	if (row == NULL && model->has_policies && model->parent == NULL)
		require_none_hidden(model, key_values, 0);
	return row;
}

List *
model_fetch_children_by_sql(Model *child, const Datum *parent_key_values)
{
	ArrayIterator found = array_create_iterator(
		DatumGetArrayTypeP(run_statement(child, STATEMENT_FETCH_CHILDREN, parent_key_values, NULL)),
		0, NULL);
	List *rows = NIL;
	Datum value;
	bool isnull;

	while (array_iterate(found, &value, &isnull))
	{
		PlacedRow *row = palloc(sizeof(PlacedRow));

		*row = (PlacedRow){child, {.occupied = true}, DatumGetHeapTupleHeader(value)};
		rows = lappend(rows, row);
	}
	if (child->has_policies)
		require_none_hidden(child, parent_key_values, list_length(rows));
	return rows;
}

/*
 * A policy, trigger or rule can make a statement do nothing, and the event would then be lost.  A
 * trigger may also skip a write that changes nothing, or do it itself, so the row as it stands
 * decides.
 */
void
model_write_by_sql(Model *model, Statement statement, const Datum *key_values, Row row)
{
	Row stored;

	if (DatumGetBool(run_statement(model, statement, key_values, row)))
		return;
	stored = model_fetch_by_sql(model, key_values);
	if (stored == NULL || row == NULL ? stored == row
									  : model_same_columns(model, stored, row, NULL))
		return;
	if (model->has_policies)
		refuse_policies(model);
	ereport(ERROR, errcode(ERRCODE_TRIGGERED_ACTION_EXCEPTION),
			errmsg("a write to read model \"%s\" took no effect",
				   RelationGetRelationName(model->table)),
			errdetail("A trigger or a rule skipped the row, or changed its key."),
			errhint("To pass an event over, have the reducer return its state unchanged."));
}

/* In a child table, rows go by their parent's key. */
static PrimaryKey *
listed_key(const Model *model)
{
	return (model->parent != NULL ? model->parent : model)->key;
}

/* A cursor over every key, even one that a policy hides.  The caller has connected to SPI. */
static Portal
open_keys(Model *model)
{
	StringInfoData query;
	RoleSwitch previous = {};
	Portal portal;

	initStringInfo(&query);
	for (int i = 0; i < listed_key(model)->count; i++)
		appendStringInfo(&query, "%s%s", i > 0 ? ", " : "SELECT ",
						 column_name(model, model->key->columns[i].attribute));
	appendStringInfo(&query, " FROM %s", table_name(model));

	CommandCounterIncrement();
	PushActiveSnapshot(GetLatestSnapshot());
	if (model->has_policies)
		previous = bypass_policies(model);
	portal = SPI_cursor_open_with_args(NULL, query.data, 0, NULL, NULL, NULL, true, 0);
	if (model->has_policies)
		role_restore(previous);
	PopActiveSnapshot();
	return portal;
}

/* Visits the key of each row that the table has now.  What the visitor allocates is freed. */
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
			visit(key_from_values(listed_key(model), values), arg);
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
