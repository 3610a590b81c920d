/*
 * isolate.c
 *		Running a projection's code for one event, and parking whatever fails.
 *
 * Where many events fail, starting a pass anew for each would take too long.  Each call of the
 * projection's code then gets a subtransaction, and a failure undoes only that call.
 *
 * A buffer pin or an open relation belongs to the subtransaction that acquired it.  So what runs
 * here must not advance the scans that the pass keeps open, nor open anything that the pass will
 * close.  That is why a row is loaded between two subtransactions, and not within one.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "core/errors.h"
#include "core/subtransaction.h"
#include "core/text.h"
#include "projection/isolate.h"
#include "projection/row_order.h"

typedef struct Call
{
	Fold *fold;
	const Event *event;
	CachedRow *cached; /* NULL when finding keys */
	void (*work)(struct Call *call);

	List *keys;
	bool has_written;
} Call;

/* Runs the key function, without a subtransaction. */
List *
find_keys(Fold *fold, const Event *event)
{
	Activity *activity = fold->activity;
	List *keys;

	code_reset(fold->code);
	activity->key = text_copy(event->stream);
	activity->applied_position = event->position;
	activity->step = STEP_FINDING_KEYS;
	keys = code_find_keys(fold->code, present(fold->presenter, event));
	activity->step = STEP_PREPARING;
	return keys;
}

/* Parks the key that was being applied to, or else the event whose keys were being sought. */
void
park_failure(int32 consumer, const Activity *activity, const ErrorData *error)
{
	Failure failure = failure_from(error, activity->applied_position, NULL);
	ParkedKey *parked;

	if (activity->step == STEP_FINDING_KEYS)
	{
		park_unkeyed_event(consumer, activity->key, failure);
		return;
	}
	Assert(activity->step == STEP_APPLYING);
	parked = parked_key_get(consumer, activity->key);

	/* A key never goes back, and a failed one is given no events. */
	Assert(parked->state == KEY_NOT_PARKED ||
		   (key_is_catching_up(parked) && parked->resume_after < activity->position));
	parked->resume_after = activity->position - 1;
	parked_key_fail(parked, failure, 1);
}

static void
run_call(void *arg)
{
	Call *call = arg;

	call->work(call);
	call->has_written = TransactionIdIsValid(GetCurrentTransactionIdIfAny());
}

/* Returns whether it succeeded.  An error that is not the event's fault ends the pass. */
static bool
run_or_park(Isolation *isolation, Call *call)
{
	Fold *fold = call->fold;
	Activity *activity = fold->activity;
	CachedRow before = call->cached != NULL ? cached_row_copy(call->cached) : (CachedRow){};
	Activity failed;
	ErrorData *error;

	for (int tries = 1; (error = attempt(run_call, call, CurrentMemoryContext)) != NULL; tries++)
	{
		if (activity->step == STEP_PREPARING || fault_of(error) != FAULT_OF_EVENT ||
			projection_awaited(error, fold->code->projection, activity->position,
							   GetActiveSnapshot()) != NULL)
			ReThrowError(error);
		if (call->cached != NULL)
			cached_row_restore(fold->rows, call->cached, &before);
		activity->follow_depth = 0;
		if (error->sqlerrcode != ERRCODE_WRONG_EXPECTED_VERSION || call->cached == NULL ||
			tries == MAX_CONFLICTS)
			break;
	}
	if (error == NULL)
	{
		activity->step = STEP_PREPARING;
		isolation->writer_count += call->has_written;
		return true;
	}

	/* An error in parking would be the store's own, and must not be blamed on the event. */
	failed = *activity;
	activity->step = STEP_PREPARING;
	park_failure(fold->parking->consumer, &failed, error);
	fold->parking->any_parked = true;
	isolation->parked_count++;
	isolation->success_streak = 0;
	return false;
}

static void
call_parse_key(Call *call)
{
	Activity *activity = call->fold->activity;

	activity->step = STEP_APPLYING;
	activity->key = call->cached->key;
	activity->applied_position = call->event->position;
	cached_row_parse_key(call->fold->rows, call->cached);
}

static void
call_apply(Call *call)
{
	fold_apply(call->fold, call->cached, call->event);
}

static void
call_find_keys(Call *call)
{
	call->keys = find_keys(call->fold, call->event);
}

static bool
load_row(Isolation *isolation, Fold *fold, CachedRow *cached, const Event *event)
{
	if (cached->place.key_values == NULL &&
		!run_or_park(isolation, &(Call){fold, event, cached, call_parse_key}))
		return false;
	cached_row_load(fold->rows, cached);
	return true;
}

/* Like fold_apply.  Returns false if the key has been parked instead. */
bool
isolated_apply(Isolation *isolation, Fold *fold, CachedRow *cached, const Event *event)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "isolated call", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	bool applied = (fold->code->model == NULL || load_row(isolation, fold, cached, event)) &&
				   run_or_park(isolation, &(Call){fold, event, cached, call_apply});

	if (applied)
		isolation->success_streak++;
	else
		cached_row_note_parked(fold->rows, cached, event->position);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
	return applied;
}

/* Like find_keys.  An event that is parked instead has none. */
List *
isolated_find_keys(Isolation *isolation, Fold *fold, const Event *event)
{
	Call call = {fold, event, NULL, call_find_keys};
	Code *code = fold->code;

	/*
	 * A function that returns a set has been left in the middle of it.  As after any failed query,
	 * its state is dropped without being shut down.
	 */
	if (!run_or_park(isolation, &call) && code->key_function.set_expression != NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(code->estate->es_query_cxt);

		code->context->ecxt_callbacks = NULL;
		code->key_function = call_plan(code->projection, FUNCTION_KEY, code->context);
		MemoryContextSwitchTo(caller);
	}
	return call.keys;
}
