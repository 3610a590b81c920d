/*
 * kept_states.c
 *		What truncated events have left of a reducer's keys.
 *
 * A key that is a stream keeps its state at the cut, and replays start from there.  Any other key has
 * had its events from several streams, mixed with those that remain, so it is only marked as lost.
 * A key with no row here has lost nothing, or nothing that its owner has not agreed to do without.
 *
 * A partial replay leaves an empty state, whose position says that the events up to there may follow
 * truncated streams.  That of a whole rebuild is under the empty key.
 *
 * A state may be kept for years, so it names its columns, and outlives changes to the table.
 */
#include "postgres.h"

#include "access/table.h"
#include "executor/executor.h"
#include "funcapi.h"
#include "nodes/nodeFuncs.h"
#include "rewrite/rewriteHandler.h"
#include "utils/json.h"
#include "utils/jsonb.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "core/errors.h"
#include "core/query.h"
#include "projection/kept_states.h"

enum
{
	COLUMN_POSITION,
	COLUMN_VERSION,
	COLUMN_RECORDED_AT,
	COLUMN_CONSUMER,
	COLUMN_KIND,
	COLUMN_KEY,
	COLUMN_STATE,
	COLUMN_COUNT
};

static TableSpec kept_states = {
	.name = "kept_states",
	.column_count = COLUMN_COUNT,
	.nullable_columns = COLUMN_BIT(COLUMN_STATE),
	.index_names = {"kept_states_by_key"},
};

KeptState
kept_state_find(int32 consumer, const text *key, Snapshot snapshot)
{
	RowCopy row = store_table_fetch(&kept_states, 0, snapshot, ForwardScanDirection,
									BOUND_EQUAL(0, Int32GetDatum(consumer)),
									BOUND_EQUAL(1, PointerGetDatum(key)));

	return (KeptState){consumer,
					   key,
					   DatumGetChar(row.values[COLUMN_KIND]),
					   DatumGetInt64(row.values[COLUMN_POSITION]),
					   DatumGetInt64(row.values[COLUMN_VERSION]),
					   DatumGetTimestampTz(row.values[COLUMN_RECORDED_AT]),
					   ROW_POINTER(row, COLUMN_STATE),
					   row.tid};
}

bool
kept_states_exist(int32 consumer)
{
	return store_table_fetch(&kept_states, 0, LATEST_ROWS, ForwardScanDirection,
							 BOUND_EQUAL(0, Int32GetDatum(consumer)))
		.exists;
}

void
kept_state_save(KeptState *kept)
{
	Datum values[] = {Int64GetDatum(kept->position),
					  Int64GetDatum(kept->version),
					  TimestampTzGetDatum(kept->recorded_at),
					  Int32GetDatum(kept->consumer),
					  CharGetDatum(kept->kind),
					  PointerGetDatum(kept->key),
					  PointerGetDatum(kept->state)};

	store_table_save(&kept_states, &kept->row, values);
}

void
kept_state_remove(int32 consumer, const text *key)
{
	if (kept_state_find(consumer, key, LATEST_ROWS).kind != KEPT_NOTHING)
		store_query("DELETE FROM event_store.kept_states WHERE consumer = $1 AND key = $2",
					ARG_INT4(consumer), ARG_TEXT(key));
}

void
kept_states_remove_all(int32 consumer)
{
	store_query("DELETE FROM event_store.kept_states WHERE consumer = $1", ARG_INT4(consumer));
}

void
kept_states_copy(int32 from, int32 to)
{
	store_query("INSERT INTO event_store.kept_states"
				" SELECT position, version, recorded_at, $2, kind, key, state"
				" FROM event_store.kept_states WHERE consumer = $1",
				ARG_INT4(from), ARG_INT4(to));
}

void
kept_states_replace(int32 consumer, int32 from)
{
	kept_states_remove_all(consumer);
	kept_states_copy(from, consumer);
}

void
partial_follows_allow(int32 consumer, const text *key, int64 through)
{
	kept_state_save(&(KeptState){consumer, key != NULL ? key : cstring_to_text(""), KEPT_STATE,
								 through, .recorded_at = DT_NOBEGIN});
}

bool
partial_follow_is_allowed(int32 consumer, const text *key, int64 position)
{
	return position <= kept_state_find(consumer, key, LATEST_ROWS).position ||
		   position <= kept_state_find(consumer, cstring_to_text(""), LATEST_ROWS).position;
}

#define STAGE_KEPT_STATES \
	"INSERT INTO event_store.staged_rows SELECT position, consumer, key, state" \
	" FROM event_store.kept_states WHERE consumer = $1 AND state IS NOT NULL"

void
kept_state_stage(int32 consumer, const text *key)
{
	store_query(STAGE_KEPT_STATES " AND key = $2", ARG_INT4(consumer), ARG_TEXT(key));
}

void
kept_states_stage_all(int32 consumer)
{
	store_query(STAGE_KEPT_STATES, ARG_INT4(consumer));
}

text *
kept_text_of_row(Model *model, Row row)
{
	TupleTableSlot *slot = model_deform_row(model, row);
	StringInfoData json;

	initStringInfo(&json);
	for (int i = 0; i < model->columns->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(model->columns, i);
		FmgrInfo output;
		Oid function;
		bool is_varlena;

		if (column->attisdropped)
			continue;
		appendStringInfoChar(&json, json.len == 0 ? '{' : ',');
		escape_json(&json, NameStr(column->attname));
		appendStringInfoString(&json, slot->tts_isnull[i] ? ":null" : ":");
		if (slot->tts_isnull[i])
			continue;
		getTypeOutputInfo(column->atttypid, &function, &is_varlena);
		fmgr_info(function, &output);
		escape_json(&json, text_to_cstring(exact_text(&output, slot->tts_values[i])));
	}
	appendStringInfoChar(&json, '}');
	return cstring_to_text_with_len(json.data, json.len);
}

/* What the table's rows got when the column was added. */
static char *
default_text(Relation table, int column)
{
	Expr *expression = (Expr *) build_column_default(table, column + 1);
	char *written = NULL;
	EState *estate;
	Datum value;
	bool isnull;

	if (expression == NULL || TupleDescAttr(RelationGetDescr(table), column)->attgenerated)
		return NULL;
	estate = CreateExecutorState();
	value =
		ExecEvalExpr(ExecPrepareExpr(expression, estate), GetPerTupleExprContext(estate), &isnull);
	if (!isnull)
	{
		FmgrInfo output;
		Oid function;
		bool is_varlena;

		getTypeOutputInfo(exprType((Node *) expression), &function, &is_varlena);
		fmgr_info(function, &output);
		written = text_to_cstring(exact_text(&output, value));
	}
	FreeExecutorState(estate);
	return written;
}

Row
kept_text_to_row(Oid table_oid, const text *state)
{
	Relation table = table_open(table_oid, AccessShareLock);
	TupleDesc columns = CreateTupleDescCopy(RelationGetDescr(table));
	Jsonb *json =
		DatumGetJsonbP(DirectFunctionCall1(jsonb_in, CStringGetDatum(text_to_cstring(state))));
	char **texts = palloc0(columns->natts * sizeof(char *));
	int unused = (int) JB_ROOT_COUNT(json);
	const char *added = NULL;

	for (int i = 0; i < columns->natts; i++)
	{
		const char *name = NameStr(TupleDescAttr(columns, i)->attname);
		JsonbValue *value;

		if (TupleDescAttr(columns, i)->attisdropped)
			continue;
		value = getKeyJsonValueFromContainer(&json->root, name, (int) strlen(name), NULL);
		unused -= value != NULL;
		if (value == NULL)
		{
			added = name;
			texts[i] = default_text(table, i);
		}
		else if (value->type == jbvString)
			texts[i] = pnstrdup(value->val.string.val, value->val.string.len);
	}
	if (added != NULL && unused > 0)
		ereport(ERROR, errcode(ERRCODE_EVENTS_TRUNCATED),
				errmsg("a state that was kept at a truncation has no column \"%s\"", added),
				errdetail("It has one that table \"%s\" lacks, which may have been renamed.",
						  RelationGetRelationName(table)),
				errhint("Give the column its old name, or call rebuild with partial => true."));
	table_close(table, NoLock);
	return DatumGetHeapTupleHeader(
		HeapTupleGetDatum(BuildTupleFromCStrings(TupleDescGetAttInMetadata(columns), texts)));
}
