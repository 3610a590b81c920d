/*
 * code.c
 *		Calling a projection's functions, and the functions that a reducer may call back.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/typcache.h"

#include "append/append.h"
#include "append/causes.h"
#include "consumer/running.h"
#include "core/arguments.h"
#include "core/text.h"
#include "model/code.h"

/* What a running reducer can see and ask for. */
typedef struct Call
{
	Code *code;
	text *key;
	bool deleted;
	List *follows;
} Call;

static Call *current_call;

/*
 * Becomes the owner and plans the functions.  table_lock is for a reducer's table: see model_open.
 */
Code *
code_enter(const Projection *projection, LOCKMODE table_lock)
{
	Code *code = palloc0(sizeof(Code));
	bool reduces = projection_has(projection, FUNCTION_REDUCER);

	code->projection = projection;
	code->previous_role = role_become(projection->owner, projection->settings);
	code->model = reduces ? model_open(projection, table_lock) : NULL;
	code->estate = reduces ? code->model->estate : CreateExecutorState();
	code->estate->es_param_exec_vals = palloc0(PARAMETER_COUNT * sizeof(ParamExecData));
	code->context = GetPerTupleExprContext(code->estate);
	code->scratch = code->context->ecxt_per_tuple_memory;
	code->event_columns = lookup_rowtype_tupdesc(event_type_oid(), -1);
	code->reducer_or_handler =
		call_plan(projection, reduces ? FUNCTION_REDUCER : FUNCTION_HANDLER, code->context);
	if (projection_has(projection, FUNCTION_KEY))
	{
		code->key_function = call_plan(projection, FUNCTION_KEY, code->context);
		code->key_arguments =
			AllocSetContextCreate(CurrentMemoryContext, "key arguments", ALLOCSET_SMALL_SIZES);
	}
	return code;
}

void
code_leave(Code *code)
{
	ReleaseTupleDesc(code->event_columns);
	if (code->model != NULL)
		model_close(code->model);
	else
		FreeExecutorState(code->estate);
	role_restore(code->previous_role);
}

void
code_reset(Code *code)
{
	MemoryContextReset(code->scratch);
}

/*
 * Runs one of the projection's functions; the call is NULL unless that is the reducer, and the event
 * unless it is the handler.  A handler's append may run an inline projection, so each global variable
 * is put back as it was.
 */
static Datum
evaluate(Code *code, const PlannedCall *planned, Call *call, const Event *handled, bool *isnull,
		 ExprDoneCond *done)
{
	Call *outer_call = current_call;
	const char *outer_reason = appends_forbidden;
	const Event *outer_event = handled_event;
	RunningCode running = RUNNING_CODE(code->projection->consumer, code->model == NULL, InvalidOid);
	Datum result;

	running_code = &running;
	current_call = call;
	handled_event = handled;
	if (code->model != NULL)
		appends_forbidden = "from a reducer or a key function";
	PG_TRY();
	{
		result = planned->expression != NULL
					 ? ExecEvalExpr(planned->expression, code->context, isnull)
					 : ExecMakeFunctionResultSet(planned->set_expression, code->context,
												 code->key_arguments, isnull, done);
	}
	PG_FINALLY();
	{
		running_code = running.outer;
		current_call = outer_call;
		handled_event = outer_event;
		appends_forbidden = outer_reason;
	}
	PG_END_TRY();
	return result;
}

static int
compare_keys(const ListCell *a, const ListCell *b)
{
	return text_compare(lfirst(a), lfirst(b));
}

List *
keys_without_repeats(List *keys)
{
	List *distinct = NIL;
	ListCell *cell;

	list_sort(keys, compare_keys);
	foreach(cell, keys)
		if (distinct == NIL || !text_equal(llast(distinct), lfirst(cell)))
			distinct = lappend(distinct, lfirst(cell));
	return distinct;
}

/*
 * Returns the event's distinct keys, as text.  They are in the caller's context, so outlive
 * scratch.
 */
List *
code_find_keys(Code *code, const Event *event)
{
	MemoryContext caller = MemoryContextSwitchTo(code->scratch);
	ExprDoneCond done = ExprSingleResult;
	List *keys = NIL;

	call_pass_event(&code->key_function, code->context, code->event_columns, event);
	do
	{
		bool isnull;
		Datum result = evaluate(code, &code->key_function, NULL, NULL, &isnull, &done);
		text *key;

		if (done == ExprEndResult)
			break;
		key = key_from_result(code->model->key, result, isnull);
		MemoryContextSwitchTo(caller);
		keys = lappend(keys, text_copy(key));
		MemoryContextSwitchTo(code->scratch);
	} while (done == ExprMultipleResult);

	MemoryContextSwitchTo(caller);
	MemoryContextReset(code->key_arguments);
	return list_length(keys) > 1 ? keys_without_repeats(keys) : keys;
}

/* It is detoasted once, or each mention of it in the reducer would do so again. */
static void
pass_document(TupleTableSlot *row, ParamExecData *state)
{
	state->value = slot_getattr(row, DOCUMENT_STATE + 1, &state->isnull);
	if (!state->isnull)
		state->value = PointerGetDatum(PG_DETOAST_DATUM(state->value));
}

/* The model's slot still holds the row as it was before the event. */
static Row
document_row(Code *code, Datum state, const text *key, const Event *event)
{
	TupleTableSlot *slot = code->model->slot;

	slot->tts_values[DOCUMENT_STATE] = state;
	slot->tts_isnull[DOCUMENT_STATE] = false;
	slot->tts_values[DOCUMENT_POSITION] = Int64GetDatum(event->position);
	if (text_equal(event->stream, key))
		slot->tts_values[DOCUMENT_VERSION] = Int64GetDatum(event->version);
	return model_form_row(code->model, slot->tts_values, slot->tts_isnull);
}

/* Applies one event to a key's row, which is NULL if it has none yet.  The result is in scratch. */
Reduction
code_reduce(Code *code, Row row, text *key, const Datum *key_values, const Event *event)
{
	MemoryContext caller = MemoryContextSwitchTo(code->scratch);
	ParamExecData *state = &code->estate->es_param_exec_vals[PARAMETER_STATE];
	Model *model = code->model;
	Call call = {code, key};
	Datum result;
	bool isnull;

	if (row == NULL)
		row = model_first_row(model, key_values);
	state->value = PointerGetDatum(row);
	if (model->is_document)
		pass_document(model_deform_row(model, row), state);
	else if (code->reducer_or_handler.needs_state_in_slot)
		code->context->ecxt_scantuple = model_deform_row(model, row);
	call_pass_event(&code->reducer_or_handler, code->context, code->event_columns, event);
	result = evaluate(code, &code->reducer_or_handler, &call, NULL, &isnull, NULL);

	if (call.deleted)
		row = NULL;
	else if (isnull)
		ereport(
			ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED), errmsg("reducer returned null"),
			errhint("Look for a CASE with no ELSE, or jsonb_set with a null value. To delete the "
					"row, return event_store.deleted(state)."));
	else
		row = model_check(model,
						  model->is_document ? document_row(code, result, key, event)
											 : DatumGetHeapTupleHeader(result),
						  key, key_values);
	MemoryContextSwitchTo(caller);
	return (Reduction){row, call.follows};
}

void
code_handle(Code *code, const Event *event)
{
	MemoryContext caller = MemoryContextSwitchTo(code->scratch);
	bool isnull;

	call_pass_event(&code->reducer_or_handler, code->context, code->event_columns, event);
	(void) evaluate(code, &code->reducer_or_handler, NULL, event, &isnull, NULL);
	MemoryContextSwitchTo(caller);
}

void
code_call_reset(const Projection *projection)
{
	Code *code = code_enter(projection, NoLock);
	PlannedCall reset = call_plan(projection, FUNCTION_RESET, code->context);
	bool isnull;

	(void) evaluate(code, &reset, NULL, NULL, &isnull, NULL);
	code_leave(code);
}

static Call *
require_call(const char *function)
{
	if (current_call == NULL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("%s can only be called from a projection's reducer", function),
				errhint("To test such a reducer, create its projection and call catch_up."));
	return current_call;
}

PG_FUNCTION_INFO_V1(es_current_key);
Datum
es_current_key(PG_FUNCTION_ARGS)
{
	PG_RETURN_TEXT_P(text_copy(require_call("current_key")->key));
}

/* Outside a projection it returns null, which lets a unit test see the deletion. */
PG_FUNCTION_INFO_V1(es_deleted);
Datum
es_deleted(PG_FUNCTION_ARGS)
{
	if (current_call != NULL)
		current_call->deleted = true;
	if (current_call == NULL || PG_ARGISNULL(0))
		PG_RETURN_NULL();
	PG_RETURN_DATUM(PG_GETARG_DATUM(0));
}

static void
request_follow(Call *call, text *stream, bool follow)
{
	const NameSet *allowed = call->code->projection->follows;
	MemoryContext caller;
	FollowRequest *request;

	if (allowed == NULL || !set_has_category_of(allowed, stream))
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("%s may not follow stream \"%s\"",
				   consumer_label(call->code->projection->consumer), text_to_cstring(stream)),
			errhint("Name the stream's category in the follows argument of create_projection."));

	caller = MemoryContextSwitchTo(call->code->scratch);
	request = palloc(sizeof(FollowRequest));
	*request = (FollowRequest){text_copy(stream), follow};
	call->follows = lappend(call->follows, request);
	MemoryContextSwitchTo(caller);
}

PG_FUNCTION_INFO_V1(es_follow);
Datum
es_follow(PG_FUNCTION_ARGS)
{
	request_follow(require_call("follow"), REQUIRED_NAME(0, "stream"), true);
	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(es_unfollow);
Datum
es_unfollow(PG_FUNCTION_ARGS)
{
	request_follow(require_call("unfollow"), REQUIRED_NAME(0, "stream"), false);
	PG_RETURN_VOID();
}
