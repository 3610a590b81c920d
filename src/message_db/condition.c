/*
 * condition.c
 *		Reads that come with a condition in SQL.
 *
 * A condition is the caller's own code.  It runs in a read-only query of the messages view, with the
 * caller's rights and search_path, so it can do nothing that the caller could not do directly.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "executor/spi.h"
#include "executor/tstoreReceiver.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_coerce.h"
#include "tcop/pquery.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/snapmgr.h"

#include "core/compat.h"
#include "message_db/message_db.h"

/* A consumer repeats one condition, whose planning would cost more than a short read. */
static SPIPlanPtr kept_plan;

/* Any other value counts as off, such as the empty one that RESET leaves. */
void
require_conditions_activated(void)
{
	const char *setting = GetConfigOption("message_store.sql_condition", true, false);
	bool is_on;

	if (setting == NULL || !parse_bool(setting, &is_on) || !is_on)
		ereport(ERROR, errcode(ERRCODE_RAISE_EXCEPTION),
				errmsg("Retrieval with SQL condition is not activated"),
				errhint("Set message_store.sql_condition to on."));
}

static char *
query_text(const Selection *selection)
{
	StringInfoData sql;

	initStringInfo(&sql);
	appendStringInfoString(
		&sql, "SELECT id::varchar, stream_name::varchar, type::varchar, position, global_position,"
			  " data::varchar, metadata::varchar, time FROM message_store.messages WHERE ");
	appendStringInfoString(&sql, selection->category == NULL
									 ? "stream_name = $1 AND position >= $2"
									 : "message_store.category(stream_name) = $1"
									   " AND global_position BETWEEN $2 AND $4");
	if (selection->correlation != NULL)
		appendStringInfoString(
			&sql, " AND message_store.category(metadata->>'correlationStreamName') = $5");
	if (selection->group_size > 0)
		appendStringInfoString(
			&sql,
			" AND @(message_store.hash_64(message_store.cardinal_id(stream_name)) % $6) = $7");
	appendStringInfo(&sql, " AND (%s\n) ORDER BY global_position LIMIT $3",
					 text_to_cstring(selection->condition));
	return sql.data;
}

static CachedPlanSource *
source_of(SPIPlanPtr plan)
{
	return linitial(SPI_plan_get_plan_sources(plan));
}

/* What a literal such as 'today' means is settled when it is parsed. */
static bool
has_changeable_literal(Node *node, void *context)
{
	static const char lasting[] = {TYPCATEGORY_STRING, TYPCATEGORY_NUMERIC, TYPCATEGORY_BOOLEAN,
								   TYPCATEGORY_USER, TYPCATEGORY_UNKNOWN};

	if (node != NULL && IsA(node, Const))
		return memchr(lasting, TypeCategory(exprType(node)), sizeof(lasting)) == NULL;
	if (node != NULL && IsA(node, Query))
		return query_tree_walker((Query *) node, has_changeable_literal, context, 0);
	return expression_tree_walker(node, has_changeable_literal, context);
}

/* The plan is the caller's alone while it is being opened, which can run code that reads again. */
static SPIPlanPtr
take_plan(const char *sql, int count, Oid *types)
{
	SPIPlanPtr plan = kept_plan;

	if (plan != NULL && strcmp(source_of(plan)->query_string, sql) == 0)
	{
		kept_plan = NULL;
		return plan;
	}
	plan = SPI_prepare_cursor(sql, count, types, CURSOR_OPT_NO_SCROLL | CURSOR_OPT_GENERIC_PLAN);
	if (SPI_is_cursor_plan(plan) &&
		!has_changeable_literal((Node *) source_of(plan)->query_list, NULL))
		SPI_keepplan(plan);
	return plan;
}

static void
put_plan_back(SPIPlanPtr plan)
{
	if (!source_of(plan)->is_saved)
		return;
	if (kept_plan != NULL)
		SPI_freeplan(kept_plan);
	kept_plan = plan;
}

static Portal
open_query(const Selection *selection)
{
	const EventFilter *filter = &selection->filter;
	bool is_stream = selection->category == NULL;
	Oid types[] = {TEXTOID, INT8OID, INT8OID, INT8OID, TEXTOID, INT8OID, INT8OID};
	Datum values[] = {PointerGetDatum(is_stream ? filter->stream : selection->category),
					  Int64GetDatum(is_stream ? filter->from_version - 1 : filter->after + 1),
					  Int64GetDatum(selection->batch_size),
					  Int64GetDatum(filter->through),
					  PointerGetDatum(selection->correlation),
					  Int64GetDatum(selection->group_size),
					  Int64GetDatum(selection->group_member)};
	const char *nulls = selection->correlation != NULL ? NULL : "    n  ";
	SPIPlanPtr plan = take_plan(query_text(selection), lengthof(types), types);
	Portal volatile query = NULL;

	PG_TRY();
	{
		query = SPI_cursor_open(NULL, plan, values, nulls, true);
	}
	PG_FINALLY();
	{
		put_plan_back(plan);
	}
	PG_END_TRY();
	return query;
}

/* A condition that closes its parenthesis and adds a UNION could change the columns' types. */
static void
require_message_columns(TupleDesc given, TupleDesc wanted)
{
	for (int i = 0; i < MESSAGE_FIELD_COUNT; i++)
		if (given == NULL || given->natts != MESSAGE_FIELD_COUNT ||
			TupleDescAttr(given, i)->atttypid != TupleDescAttr(wanted, i)->atttypid)
			ereport(ERROR, errcode(ERRCODE_SYNTAX_ERROR), errmsg("condition is not an expression"),
					errhint("Balance its parentheses."));
}

int64
return_where_condition(ReturnSetInfo *result, const Selection *selection, Snapshot snapshot)
{
	DestReceiver *rows = CreateDestReceiver(DestTuplestore);
	Portal query;

	SPI_connect();
	PushActiveSnapshot(snapshot);
	query = open_query(selection);
	require_message_columns(query->tupDesc, result->setDesc);
	SetTuplestoreDestReceiverParams(rows, result->setResult, CurrentMemoryContext, false, NULL,
									NULL);
	(void) PortalRunFetch(query, FETCH_FORWARD, FETCH_ALL, rows);
	SPI_cursor_close(query);
	PopActiveSnapshot();
	SPI_finish();
	return tuplestore_tuple_count(result->setResult);
}
