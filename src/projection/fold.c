/*
 * fold.c
 *		Applying one event to one key.
 *
 * This is the only caller of reducers and handlers.  Workers, catch_up, rebuilds and inline
 * projections come here through pass.c, and state() and snapshots through state/stream_fold.c, so
 * all of them make the same of the same events.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "core/errors.h"
#include "core/text_table.h"
#include "model/watchdog.h"
#include "projection/fold.h"
#include "projection/kept_states.h"
#include "projection/lost_history.h"

/* Gives a key that has begun to follow a stream the events that it has missed. */
static void
apply_earlier_events(Fold *fold, CachedRow *cached, text *stream)
{
	EventFilter filter = ALL_EVENTS;
	EventCursor *cursor;
	const Event *event;
	bool is_first = true;

	if (stream_first_version_by_name(stream, fold->snapshot) > 1 &&
		!may_follow_truncated(fold->code->projection, cached->key, stream,
							  fold->activity->position))
	{
		fold->activity->step = STEP_APPLYING;
		ereport(
			ERROR, errcode(ERRCODE_EVENTS_TRUNCATED),
			errmsg("cannot follow stream \"%s\", which has been truncated",
				   text_to_cstring(stream)),
			errhint(
				"To fold only the events that are left, call rebuild_key with partial => true."));
	}

	filter.stream = stream;
	filter.types = fold->code->projection->consumer->types;
	filter.through = fold->activity->position - 1;
	filter.as_stored = true;
	if (fold->key_cursor != NULL)
		key_cursor_add_stream(fold->key_cursor, stream);

	/* One of these events may make the key stop following. */
	cursor = cursor_open(&filter, fold->snapshot);
	while ((event = cursor_next(cursor)) != NULL &&
		   follows_has(&fold->follows, cached->key, stream))
	{
		if (is_first)
			sources_record(fold->sources, cached->key, stream);
		is_first = false;
		if (!fold_skips(fold, cached->key, event))
			fold_apply(fold, cached, event);
	}
	cursor_close(cursor);
}

/* Returns the streams that the key has begun to follow, each once, in the order asked for. */
static List *
carry_out_requests(Fold *fold, const text *key, List *requests)
{
	HTAB *seen = list_length(requests) > 2 ? text_table_create("follows", sizeof(text *)) : NULL;
	List *added = NIL;
	ListCell *cell;

	/* It takes three requests to add a stream twice: follow, unfollow and follow. */
	foreach(cell, requests)
	{
		FollowRequest *request = lfirst(cell);
		bool is_repeat = false;

		if (!request->follow)
			follows_remove(&fold->follows, key, request->stream);
		else if (follows_add(&fold->follows, key, request->stream))
		{
			if (seen != NULL)
				(void) hash_search(seen, &request->stream, HASH_ENTER, &is_repeat);
			if (!is_repeat)
				added = lappend(added, text_copy(request->stream));
		}
	}
	return added;
}

static void
change_follows(Fold *fold, CachedRow *cached, List *requests)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "follow", ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	ListCell *cell;

	/* The next call of the reducer frees the requests, so all are carried out before it. */
	List *added = carry_out_requests(fold, cached->key, requests);

	check_stack_depth();
	fold->activity->step = STEP_PREPARING;
	fold->activity->follow_depth++;
	foreach(cell, added)
		apply_earlier_events(fold, cached, lfirst(cell));
	fold->activity->follow_depth--;

	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
}

static void
reduce(Fold *fold, CachedRow *cached, const Event *event)
{
	Reduction result;

	cached_row_parse_key(fold->rows, cached);
	fold->activity->step = STEP_PREPARING;
	cached_row_load(fold->rows, cached);
	fold->activity->step = STEP_APPLYING;
	if (cached->row == NULL && fold->may_have_void_keys &&
		kept_state_find(fold->parking->consumer, cached->key, LATEST_ROWS).kind == KEPT_VOID)
		refuse_lost_key(fold->code->projection, cached->key);

	result = code_reduce(fold->code, cached->row, cached->key, cached->place.key_values, event);
	cached_row_set(fold->rows, cached, result.row, event->position);
	if (fold->writes_each_event || (cached->home == HOME_TABLE && fold->code->model->writes_show))
	{
		cached_row_write(fold->rows, cached);
		CommandCounterIncrement();
	}

	/* A deleted row stops following, or the next event of a followed stream would bring it back. */
	if (result.row == NULL && fold->code->projection->follows != NULL)
		follows_remove_key(&fold->follows, cached->key);
	else if (result.follows != NIL)
		change_follows(fold, cached, result.follows);
}

void
fold_apply(Fold *fold, CachedRow *cached, const Event *event)
{
	Activity *activity = fold->activity;

	/* Follows that lead to further follows may never end, so they share one event's time limit. */
	if (activity->follow_depth <= 1)
		watchdog_note_progress();
	code_reset(fold->code);
	activity->step = STEP_APPLYING;
	activity->key = cached->key;
	activity->applied_position = event->position;

	/* Upcasting comes this late so that there is a key to park if it fails. */
	if (fold->presenter != NULL)
		event = present(fold->presenter, event);
	if (fold->code->model != NULL)
		reduce(fold, cached, event);
	else
		code_handle(fold->code, event);
	activity->step = STEP_PREPARING;
}
