/*
 * pass.c
 *		Applying a range of events to a projection.
 *
 * A pass reads events in order, finds the keys that each is for, and has fold.c apply it to those
 * that are due to get it.  An event goes to its own keys and then to its stream's followers.
 * Unless the pass isolates, it catches no error, and batch.c works out whose fault one was.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "core/text.h"
#include "model/watchdog.h"
#include "projection/kept_states.h"
#include "projection/pass.h"

/* An isolating pass ends after so many successes in a row, since a plain one is much faster. */
#define CALM_STREAK 1000

typedef struct Router
{
	Pass *pass;
	Fold fold;
	NameSet *replayed_keys; /* NULL unless the pass is a replay */
	bool applied;			/* the current event, to some key */
} Router;

static void
flush(Fold *fold)
{
	fold->activity->step = STEP_FLUSHING;
	fold->activity->key = NULL;
	row_cache_flush(fold->rows);
	fold->activity->step = STEP_PREPARING;
}

/* Returns false if the key has been parked instead. */
static bool
apply(Router *router, CachedRow *cached, const Event *event)
{
	Pass *pass = router->pass;

	if (fold_skips(&router->fold, cached->key, event))
		return true;
	if (!pass->isolates)
		fold_apply(&router->fold, cached, event);
	else if (!isolated_apply(&pass->isolation, &router->fold, cached, event))
		return false;
	router->applied = true;
	return true;
}

static void
count_held_events(CachedRow *cached, int change)
{
	cached->parked->held_events += change;
	cached->held_events_changed = true;
}

static void
replay(Router *router, CachedRow *cached, const Event *event)
{
	const ParkedKey *parked = cached->parked;

	/* The keys of one replay stand at different positions, and some may have failed again. */
	if (parked == NULL || !key_is_catching_up(parked) || event->position <= parked->resume_after)
		return;
	if (apply(router, cached, event) && parked->held_events > 0)
		count_held_events(cached, -1);
}

static void
deliver(Router *router, const text *key, const Event *event)
{
	const Checkpoint *checkpoint = router->pass->checkpoint;
	Fold *fold = &router->fold;
	uint32 hash = key_hash(key);
	CachedRow *cached;

	if (router->replayed_keys != NULL
			? !set_has_name(router->replayed_keys, key)
			: checkpoint != NULL &&
				  !checkpoint_awaits(checkpoint, SLOT_OF_HASH(hash), event->position))
		return;
	Assert(checkpoint == NULL || checkpoint_owns(checkpoint, SLOT_OF_HASH(hash)));

	if (row_cache_is_full(fold->rows))
		flush(fold);
	cached = row_cache_find(fold->rows, key, hash);
	if (fold->sources != NULL)
		sources_note(fold->sources, key, event->stream);

	if (router->replayed_keys != NULL)
		replay(router, cached, event);
	else if (cached->parked == NULL)
		(void) apply(router, cached, event);
	else if (event->position > cached->parked->resume_after + 1)
		count_held_events(cached, 1);
}

/* Sorted, and without repeats. */
static List *
own_keys_of(Router *router, const Event *event)
{
	Pass *pass = router->pass;
	Fold *fold = &router->fold;

	if (!set_has_category_of(pass->projection->categories, event->stream))
		return NIL;
	if (!projection_has(pass->projection, FUNCTION_KEY))
		return list_make1(event->stream);
	if (fold_skips(fold, NULL, event) ||
		(fold->parking != NULL && parking_is_unkeyed(fold->parking, event)))
		return NIL;
	return pass->isolates ? isolated_find_keys(&pass->isolation, fold, event)
						  : find_keys(fold, event);
}

static int
compare_with_cell(const void *key, const void *cell)
{
	return text_compare(key, lfirst((const ListCell *) cell));
}

static void
deliver_to_follower(Router *router, const text *key, const Event *event, List *own_keys)
{
	if (own_keys == NIL || bsearch(key, list_head(own_keys), list_length(own_keys),
								   sizeof(ListCell), compare_with_cell) == NULL)
		deliver(router, key, event);
}

static void
deliver_to_followers(Router *router, const Event *event, List *own_keys)
{
	List *replayed_keys = router->pass->replayed_keys;
	Follows *follows = &router->fold.follows;
	const text *key;
	TableScan scan;
	ListCell *cell;

	/* Replaying a few keys must not cost a visit to each follower of a popular stream. */
	if (replayed_keys != NIL &&
		followers_outnumber(follows, event->stream, list_length(replayed_keys)))
	{
		foreach(cell, replayed_keys)
			if (follows_has(follows, lfirst(cell), event->stream))
				deliver_to_follower(router, lfirst(cell), event, own_keys);
		return;
	}

	scan = followers_open(follows, event->stream);
	while ((key = followers_next(&scan)) != NULL)
	{
		watchdog_note_progress();
		deliver_to_follower(router, key, event, own_keys);
	}
	table_scan_close(&scan);
}

static void
route(Router *router, const Event *event)
{
	const Projection *projection = router->pass->projection;
	List *keys;
	ListCell *cell;

	if (projection_is_by_stream(projection))
	{
		deliver(router, event->stream, event);
		return;
	}

	keys = own_keys_of(router, event);
	foreach(cell, keys)
		deliver(router, lfirst(cell), event);
	if (projection->follows != NULL && set_has_category_of(projection->follows, event->stream))
		deliver_to_followers(router, event, keys);
}

/* Reading the clock costs a twentieth of a fast reducer's time, so it is not read at every event. */
static inline bool
should_stop(Pass *pass, bool applied)
{
	if (pass->isolates)
	{
		pass->has_calmed = pass->isolation.success_streak >= CALM_STREAK;
		if (pass->has_calmed ||
			(pass->deadline != 0 && pass->isolation.writer_count >= pass->max_writers))
			return true;
	}
	else if (applied ? pass->applied_count >= 256 && pass->applied_count % 8 != 0
					 : pass->read_count % 256 != 0)
		return false;
	return pass->deadline != 0 && GetCurrentTimestamp() >= pass->deadline;
}

static void
route_events(Router *router)
{
	Pass *pass = router->pass;
	KeyCursor *by_key = router->fold.key_cursor;
	MemoryContext per_event =
		AllocSetContextCreate(CurrentMemoryContext, "keys", ALLOCSET_DEFAULT_SIZES);
	EventCursor *cursor = by_key ? NULL : cursor_open(&pass->filter, pass->snapshot);
	MemoryContext caller = MemoryContextSwitchTo(per_event);
	const Event *event;

	pass->activity.position = pass->filter.after;
	while ((event = cursor ? cursor_next(cursor) : key_cursor_next(by_key)) != NULL)
	{
		Assert(event->position > pass->activity.position);
		watchdog_note_progress();
		MemoryContextReset(per_event);
		pass->activity.position = event->position;
		router->applied = false;
		route(router, event);
		pass->read_count++;
		pass->applied_count += router->applied;
		if (should_stop(pass, router->applied))
			break;
	}
	MemoryContextSwitchTo(caller);

	pass->reached = cursor ? cursor_last_scanned(cursor) : pass->activity.position;
	pass->exhausted = cursor ? cursor_is_exhausted(cursor) : key_cursor_is_exhausted(by_key);
	Assert(pass->reached >= pass->filter.after);
	if (cursor != NULL)
		cursor_close(cursor);
}

static void
prepare_replay(Router *router)
{
	Pass *pass = router->pass;
	int count = list_length(pass->replayed_keys);
	text **names = palloc(count * sizeof(text *));
	TimestampTz start = GetCurrentTimestamp();

	for (int i = 0; i < count; i++)
		names[i] = list_nth(pass->replayed_keys, i);
	router->replayed_keys = set_of_names(names, count);
	if (pass->reads_by_key)
		router->fold.key_cursor =
			key_cursor_open(pass->projection, pass->replayed_keys, &pass->filter, pass->snapshot);

	/* However long the cursor takes to open, most of the pass's time is then spent on events. */
	if (pass->deadline != 0)
		pass->deadline += 3 * (GetCurrentTimestamp() - start);
}

static void
describe_pass(void *arg)
{
	const Pass *pass = arg;
	const Activity *activity = &pass->activity;
	char *projection = consumer_label(pass->projection->consumer);

	if (activity->step == STEP_APPLYING)
		errcontext("%s, applying the event at position %lld to key \"%s\"", projection,
				   (long long) activity->applied_position, text_to_cstring(activity->key));
	else
		errcontext("%s", projection);
}

/* Leaves what it allocates in the current memory context, whether it returns or raises. */
void
pass_run(Pass *pass)
{
	ErrorContextCallback context = {error_context_stack, describe_pass, pass};
	const Projection *projection = pass->projection;
	Presenter presenter;
	Parking parking;
	Router router = {pass,
					 {.activity = &pass->activity,
					  .presenter = &presenter,
					  .writes_each_event = pass->writes_each_event ||
										   (pass->isolates && projection->children != NIL),
					  .snapshot = pass->snapshot}};
	Fold *fold = &router.fold;

	Assert(pass->checkpoint != NULL || (!pass->isolates && pass->replayed_keys == NIL));
	pass->activity = (Activity){STEP_PREPARING};
	pass->filter.as_stored = true;
	error_context_stack = &context;

	/* A handler may call forget, and the later events of its pass must then lack those values. */
	presenter_start(&presenter, true,
					projection_has(projection, FUNCTION_HANDLER) ? SnapshotSelf : pass->snapshot);
	if (pass->checkpoint != NULL)
	{
		parking_open(&parking, projection->consumer->id);
		fold->parking = &parking;
		fold->may_have_void_keys = kept_states_exist(projection->consumer->id);
	}
	if (projection->follows != NULL)
		follows_open(&fold->follows, projection->consumer->id);
	if (!projection_is_by_stream(projection))
		fold->sources = sources_open(projection);
	if (pass->replayed_keys != NIL)
		prepare_replay(&router);
	fold->code = code_enter(projection, RowExclusiveLock);
	fold->rows = row_cache_open(fold->code, fold->parking, pass->home);

	/* Stable functions read by the active snapshot, which may be older than the events. */
	PushCopiedSnapshot(pass->snapshot);
	route_events(&router);
	flush(fold);
	PopActiveSnapshot();

	row_cache_close(fold->rows);
	code_leave(fold->code);
	if (projection->follows != NULL)
		follows_close(&fold->follows);
	if (fold->sources != NULL)
		sources_close(fold->sources);
	if (fold->parking != NULL)
		parking_close(&parking);
	error_context_stack = context.previous;
}

/*
 * Runs the pass over all committed events and this transaction's own.  The caller keeps other
 * writers off the streams that it reads.
 */
void
pass_run_on_latest(Pass *pass)
{
	pass->snapshot = RegisterSnapshot(GetLatestSnapshot());
	pass_run(pass);
	UnregisterSnapshot(pass->snapshot);
}
