/*
 * pass.c
 *		Applying a range of events to a projection.
 *
 * This is the one fold: workers, catch_up, rebuilds and inline projections all come through here.
 * An event goes to its own keys and then to its stream's followers.  A pass catches no error; it
 * only keeps track of where it is, so that batch.c can tell whose fault one was.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "core/text.h"
#include "model/watchdog.h"
#include "projection/follows.h"
#include "projection/pass.h"
#include "projection/row_cache.h"
#include "projection/sources.h"
#include "projection/trail.h"
#include "types/present.h"

typedef struct Fold
{
	Pass *pass;
	Code *code;
	RowCache *states;
	Parking *parking; /* NULL without a checkpoint */
	Follows follows;
	Presenter presenter; /* events are upcast last, so that a failure has a key to blame */
	Sources *sources;	 /* NULL if keyed by stream */
	Trail *trail;		 /* NULL if it scans the log */
	bool applied;		 /* the current event, to some key */
} Fold;

static void apply(Fold *fold, CachedRow *state, const Event *event);

/* Is it among the first so many of the list? */
static bool
contains_key(List *keys, int count, const text *key)
{
	for (int i = 0; i < count; i++)
		if (text_equal(list_nth(keys, i), key))
			return true;
	return false;
}

/* The stream's events from before the current one.  Later ones come through deliver_to_followers. */
static void
apply_earlier_events(Fold *fold, CachedRow *state, text *stream)
{
	EventFilter filter = ALL_EVENTS;
	EventCursor *cursor;
	const Event *event;

	filter.stream = stream;
	filter.types = fold->pass->filter.types;
	filter.through = fold->pass->position - 1;
	filter.as_stored = true;
	fold->pass->step = STEP_PREPARING;
	if (fold->trail != NULL)
		trail_add_stream(fold->trail, stream);
	cursor = cursor_open(&filter, fold->pass->snapshot);
	while ((event = cursor_next(cursor)) != NULL && follows_has(&fold->follows, state->key, stream))
	{
		sources_note(fold->sources, state->key, stream);
		apply(fold, state, event);
		fold->pass->step = STEP_PREPARING;
	}
	cursor_close(cursor);
}

static void
change_follows(Fold *fold, CachedRow *state, List *requests)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "follow", ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	List *added = NIL;
	bool any_removed = false;
	ListCell *cell;

	/* The requests are in scratch, so all are carried out before the reducer runs again. */
	foreach(cell, requests)
	{
		FollowRequest *request = lfirst(cell);

		any_removed |= !request->follow;
		if (!request->follow)
			follows_remove(&fold->follows, state->key, request->stream);
		else if (follows_add(&fold->follows, state->key, request->stream))
			added = lappend(added, text_copy(request->stream));
	}

	/* A reducer that follows, unfollows and follows again in one call has followed once. */
	check_stack_depth();
	fold->pass->follow_depth++;
	foreach(cell, added)
		if (!any_removed || !contains_key(added, foreach_current_index(cell), lfirst(cell)))
			apply_earlier_events(fold, state, lfirst(cell));
	fold->pass->follow_depth--;

	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
}

static void
reduce(Fold *fold, CachedRow *state, const Event *event)
{
	Pass *pass = fold->pass;
	Reduction result;

	cached_row_parse_key(fold->states, state);
	pass->step = STEP_PREPARING;
	cached_row_load(fold->states, state);
	pass->step = STEP_APPLYING;

	result = code_reduce(fold->code, state->row, state->key, state->place.key_values, event);
	cached_row_set(fold->states, state, result.row, event->position);
	if (pass->writes_each_event || (fold->code->model->writes_show && !state->is_staged))
	{
		cached_row_write(fold->states, state);
		CommandCounterIncrement();
	}

	/* Or else the next event of a followed stream would bring the row back. */
	if (result.row == NULL && pass->projection->follows != NULL)
		follows_remove_key(&fold->follows, state->key);
	else if (result.follows != NIL)
		change_follows(fold, state, result.follows);
}

static void
apply(Fold *fold, CachedRow *state, const Event *event)
{
	Pass *pass = fold->pass;

	if (fold->parking != NULL && parking_is_skipped(fold->parking, event, state->key))
		return;

	/* Follows that beget follows could go round for ever, so they count as one event. */
	if (pass->follow_depth <= 1)
		watchdog_note_progress();
	code_reset(fold->code);
	pass->step = STEP_APPLYING;
	pass->key = state->key;
	pass->applied_position = event->position;
	event = present(&fold->presenter, event);
	if (fold->code->model != NULL)
		reduce(fold, state, event);
	else
		code_handle(fold->code, event);
	pass->step = STEP_PREPARING;
	fold->applied = true;
}

/* Counts the events that wait behind a parked key's failed one.  Returns whether to apply it now. */
static bool
passes_parked_key(const Pass *pass, CachedRow *state, int64 position)
{
	ParkedKey *parked = state->parked;
	bool is_due = key_is_catching_up(parked) && position > parked->resume_after;

	if (pass->repairs ? is_due && parked->held_events > 0 : position > parked->resume_after + 1)
	{
		parked->held_events += pass->repairs ? -1 : 1;
		state->parked_changed = true;
	}
	return pass->repairs && is_due;
}

static void
flush(Fold *fold)
{
	fold->pass->step = STEP_FLUSHING;
	fold->pass->key = NULL;
	row_cache_flush(fold->states);
	fold->pass->step = STEP_PREPARING;
}

static void
deliver(Fold *fold, const text *key, const Event *event)
{
	const Pass *pass = fold->pass;
	uint32 hash = key_hash(key);
	CachedRow *state;

	if (pass->checkpoint != NULL &&
		!(pass->repairs ? checkpoint_owns(pass->checkpoint, SLOT_OF_HASH(hash))
						: checkpoint_awaits(pass->checkpoint, SLOT_OF_HASH(hash), event->position)))
		return;
	if (fold->trail != NULL && !trail_is_for(fold->trail, key))
		return;
	if (row_cache_is_full(fold->states))
		flush(fold);

	state = row_cache_find(fold->states, key, hash);
	if (fold->sources != NULL && (!pass->repairs || state->parked != NULL))
		sources_note(fold->sources, key, event->stream);
	if (state->parked != NULL ? passes_parked_key(pass, state, event->position) : !pass->repairs)
		apply(fold, state, event);
}

static List *
find_keys(Fold *fold, const Event *event)
{
	Pass *pass = fold->pass;
	List *keys;

	if (fold->parking != NULL && (parking_is_skipped(fold->parking, event, NULL) ||
								  parking_is_unkeyed(fold->parking, event)))
		return NIL;
	code_reset(fold->code);
	pass->key = text_copy(event->stream);
	pass->applied_position = event->position;
	pass->step = STEP_FINDING_KEYS;
	keys = code_find_keys(fold->code, present(&fold->presenter, event));
	pass->step = STEP_PREPARING;
	return keys;
}

static void
deliver_to_followers(Fold *fold, const Event *event, List *own_keys)
{
	TableScan scan = followers_open(&fold->follows, event->stream);
	const text *key;

	while ((key = followers_next(&scan)) != NULL)
		if (!contains_key(own_keys, list_length(own_keys), key))
			deliver(fold, key, event);
	table_scan_close(&scan);
}

static void
route(Fold *fold, const Event *event)
{
	const Projection *projection = fold->pass->projection;
	List *keys = NIL;
	ListCell *cell;

	if (projection_is_by_stream(projection))
	{
		deliver(fold, event->stream, event);
		return;
	}

	if (set_has_category_of(projection->categories, event->stream))
		keys = projection_has(projection, FUNCTION_KEY) ? find_keys(fold, event)
														: list_make1(event->stream);
	foreach(cell, keys)
		deliver(fold, lfirst(cell), event);
	if (projection->follows != NULL && set_has_category_of(projection->follows, event->stream))
		deliver_to_followers(fold, event, keys);
}

/* The clock costs a twentieth of a fast reducer's time, so one that has got far reads it less. */
static inline bool
is_past_deadline(const Pass *pass)
{
	return pass->deadline != 0 && (pass->applied_count < 256 || pass->applied_count % 8 == 0) &&
		   GetCurrentTimestamp() >= pass->deadline;
}

/* Opening a trail can take long, and would then leave no time for following it. */
static void
open_trail(Fold *fold)
{
	Pass *pass = fold->pass;
	TimestampTz start = GetCurrentTimestamp();

	fold->trail = trail_open(pass->projection, pass->only_keys, &pass->filter, pass->snapshot);
	if (pass->deadline != 0)
		pass->deadline += 2 * (GetCurrentTimestamp() - start);
}

static void
fold_events(Fold *fold)
{
	Pass *pass = fold->pass;
	MemoryContext routing =
		AllocSetContextCreate(CurrentMemoryContext, "keys", ALLOCSET_DEFAULT_SIZES);
	EventCursor *cursor = fold->trail ? NULL : cursor_open(&pass->filter, pass->snapshot);
	MemoryContext caller = MemoryContextSwitchTo(routing);
	const Event *event;

	while ((event = cursor ? cursor_next(cursor) : trail_next(fold->trail)) != NULL)
	{
		watchdog_note_progress();
		MemoryContextReset(routing);
		pass->position = event->position;
		fold->applied = false;
		route(fold, event);
		pass->read_count++;
		pass->applied_count += fold->applied;
		if (fold->applied && is_past_deadline(pass))
			break;
	}
	MemoryContextSwitchTo(caller);

	pass->reached = cursor ? cursor_last_scanned(cursor) : trail_last_read(fold->trail);
	pass->exhausted = cursor ? cursor_is_exhausted(cursor) : trail_is_exhausted(fold->trail);
	if (cursor != NULL)
		cursor_close(cursor);
	else
		trail_close(fold->trail);
}

static void
describe_pass(void *arg)
{
	const Pass *pass = arg;
	char *projection = consumer_label(pass->projection->consumer);

	if (pass->step == STEP_APPLYING)
		errcontext("%s, applying the event at position %lld to key \"%s\"", projection,
				   (long long) pass->applied_position, text_to_cstring(pass->key));
	else
		errcontext("%s", projection);
}

/* Leaves what it allocates in the current memory context, whether it returns or raises. */
void
pass_run(Pass *pass)
{
	ErrorContextCallback context = {error_context_stack, describe_pass, pass};
	const Projection *projection = pass->projection;
	Fold fold = {.pass = pass};
	Parking parking;

	pass->step = STEP_PREPARING;
	pass->filter.as_stored = true;
	error_context_stack = &context;

	/* A handler may forget values that later events of its batch hold. */
	presenter_start(&fold.presenter, true,
					projection_has(pass->projection, FUNCTION_HANDLER) ? SnapshotSelf
																	   : pass->snapshot);
	if (pass->checkpoint != NULL)
	{
		parking_open(&parking, projection->consumer->id);
		fold.parking = &parking;
	}
	if (projection->follows != NULL)
		follows_open(&fold.follows, projection->consumer->id);
	if (!projection_is_by_stream(projection))
		fold.sources = sources_open(projection);
	if (pass->only_keys != NIL)
		open_trail(&fold);
	fold.code = code_enter(projection, RowExclusiveLock);
	fold.states = row_cache_open(fold.code, fold.parking, pass->staged);

	/* For stable functions: the caller's snapshot may be older than the events. */
	PushCopiedSnapshot(pass->snapshot);
	fold_events(&fold);
	flush(&fold);
	PopActiveSnapshot();

	row_cache_close(fold.states);
	code_leave(fold.code);
	if (projection->follows != NULL)
		follows_close(&fold.follows);
	if (fold.sources != NULL)
		sources_close(fold.sources);
	if (fold.parking != NULL)
		parking_close(&parking);
	error_context_stack = context.previous;
}

/* Over all that has committed, and our own.  The caller keeps other writers off those streams. */
void
pass_run_on_latest(Pass *pass)
{
	pass->snapshot = RegisterSnapshot(GetLatestSnapshot());
	pass_run(pass);
	UnregisterSnapshot(pass->snapshot);
}
