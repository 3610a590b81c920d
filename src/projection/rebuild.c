/*
 * rebuild.c
 *		Starting and finishing rebuilds.
 *
 * A reducer's rebuild sets the checkpoints back.  The partitions then run as usual, but write staged
 * rows.  Once all have passed the last event that was committed at the start, merge.c brings those
 * into the table.  A handler's writes cannot be staged, so its rebuild is a single transaction.
 */
#include "postgres.h"

#include "storage/lmgr.h"

#include "append/append.h"
#include "consumer/backlog.h"
#include "core/arguments.h"
#include "core/query.h"
#include "model/code.h"
#include "model/watchdog.h"
#include "projection/batch.h"
#include "projection/follows.h"
#include "projection/merge.h"
#include "projection/rebuild.h"
#include "projection/snapshot_table.h"
#include "projection/sources.h"
#include "projection/staging.h"
#include "projection/outside_writes.h"

static void
set_rebuilding(Consumer *consumer, bool rebuilding)
{
	consumer->rebuilding = rebuilding;
	consumer->rebuild_through = rebuilding ? consumer_last_committed(consumer) : 0;
	store_query("UPDATE event_store.consumers SET rebuild_through = CASE WHEN $2 THEN $3 END,"
				" rebuild_started_at = CASE WHEN $2 THEN clock_timestamp() END WHERE id = $1",
				ARG_INT4(consumer->id), ARG_BOOL(rebuilding), ARG_INT8(consumer->rebuild_through));
}

/* Forgets all that has been worked out for the projection, except the rows of its table. */
void
rebuild_discard(Consumer *consumer)
{
	parked_keys_remove_all(consumer->id);
	staging_remove_all(consumer->id);
	follows_remove_all(consumer->id);
	sources_outdate_all(consumer->id);
	state_snapshots_remove_all(consumer->id);
	checkpoints_remove(consumer);
	set_rebuilding(consumer, false);
}

static void
rebuild_require_possible(const Projection *projection)
{
	if (projection_has(projection, FUNCTION_HANDLER) && !projection_has(projection, FUNCTION_RESET))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("%s cannot be rebuilt without a reset function",
					   consumer_label(projection->consumer)),
				errhint("A replay would repeat its handler's effects. Give it one, or drop it and "
						"create it again with \"after\" set to its position."));
}

void
rebuild_start(Projection *projection)
{
	Consumer *consumer = projection->consumer;

	rebuild_require_possible(projection);
	if (projection->mode == MODE_LIVE)
	{
		state_snapshots_remove_all(consumer->id);
		return;
	}

	/* Until its rebuild commits, a handler's checkpoints go on saying what it has done. */
	if (projection_has(projection, FUNCTION_HANDLER) && checkpoints_read(consumer) != NIL)
		checkpoints_clear_failure(consumer->id);
	else
	{
		rebuild_discard(consumer);
		checkpoints_reset(consumer, consumer->start_after);
	}
	set_rebuilding(consumer, true);
	projection_note_functions(projection);
	outside_writes_forget(projection->consumer->id);
}

/* Its keys have had later events since, so only a whole rebuild can put such an event in its place. */
static bool
has_released_unkeyed_event(const Projection *projection)
{
	return projection_has(projection, FUNCTION_KEY) &&
		   store_query("SELECT FROM event_store.parked_keys"
					   " WHERE consumer = $1 AND released AND unkeyed_position <> 0 LIMIT 1",
					   ARG_INT4(projection->consumer->id))
				   .count > 0;
}

bool
rebuild_has_work(const Projection *projection)
{
	const Consumer *consumer = projection->consumer;

	if (has_released_unkeyed_event(projection))
		return true;
	return consumer->rebuilding &&
		   (projection_has(projection, FUNCTION_HANDLER) ||
			consumer_has_reached(consumer, checkpoints_read(consumer), consumer->rebuild_through));
}

static void
call_reset(void *projection)
{
	code_call_reset(projection);
}

static void
call_merge(void *projection)
{
	merge_all(projection);
}

static void
run_watched(void (*work)(void *arg), Projection *projection)
{
	ErrorData *error = attempt_watched(work, projection, CurrentMemoryContext);

	if (error != NULL)
		ReThrowError(error);
}

/*
 * Each partition is replayed only as far as it had got.  The handler has not seen the later events,
 * so it gets them afterwards, when it may append again.
 */
static void
replay_handler(Projection *projection)
{
	Consumer *consumer = projection->consumer;
	Feed feed = feed_open_through(MAX_POSITION);
	ListCell *cell;

	run_watched(call_reset, projection);
	parked_keys_remove_all(consumer->id);
	foreach(cell, checkpoints_read(consumer))
	{
		Checkpoint *checkpoint = lfirst(cell);

		if (projection->mode == MODE_ASYNC)
			feed.bound = checkpoint->position;
		checkpoint->position = consumer->start_after;
		checkpoint->ahead = NULL;
		(void) batches_run_to_end(projection, checkpoint, &feed);
		checkpoint_save(checkpoint);
	}
	feed_close(&feed);
}

static void
rebuild_handler(Projection *projection)
{
	const char *outer_reason = appends_forbidden;

	/* An inline handler has no one table whose lock would keep appends out. */
	if (projection->mode == MODE_INLINE)
		log_lock_out_appends();

	appends_forbidden = "while a handler is being rebuilt";
	PG_TRY();
	{
		replay_handler(projection);
	}
	PG_FINALLY();
	{
		appends_forbidden = outer_reason;
	}
	PG_END_TRY();
}

/*
 * Appends have kept an inline projection's rows all along.  With the table locked, each append has
 * either committed, and is replayed here, or has yet to apply its events, and will to the new rows.
 */
static void
replay_rest_of_inline(const Projection *projection)
{
	Feed feed;

	LockRelationOid(projection->table, ExclusiveLock);
	feed = feed_open_through(MAX_POSITION);
	(void) batches_run_to_end(projection, linitial(checkpoints_read(projection->consumer)), &feed);
	feed_close(&feed);
}

/*
 * Does the step that rebuild_has_work has found.  An inline projection's rebuild may also be finished
 * before its partition has caught up, which only blocks appends for longer.
 */
void
rebuild_do_work(Projection *projection)
{
	if (has_released_unkeyed_event(projection))
	{
		rebuild_start(projection);
		return;
	}

	if (projection_has(projection, FUNCTION_HANDLER))
		rebuild_handler(projection);
	else
	{
		if (projection->mode == MODE_INLINE)
			replay_rest_of_inline(projection);
		run_watched(call_merge, projection);
	}
	if (projection->mode == MODE_INLINE)
		checkpoints_remove(projection->consumer);
	set_rebuilding(projection->consumer, false);
}

/* The key must be in its canonical form. */
static void
rebuild_key(const Projection *projection, text *key)
{
	ParkedKey *parked = parked_key_get(projection->consumer->id, key);
	int64 failed_position;

	restart_key(projection, parked);
	parked_key_save(parked);

	/* No worker would replay it, so that is done here, holding the stream as an append would. */
	if (projection->mode == MODE_INLINE && !projection->consumer->rebuilding)
	{
		hold_streams(list_make1(key));
		replay_keys_now(projection, list_make1(key), &failed_position);
	}
}

static Projection *
projection_to_rebuild(FunctionCallInfo fcinfo)
{
	Projection *projection =
		projection_read(consumer_named(REQUIRED_NAME(0, "name"), PROJECTION, ExclusiveLock, false));

	projection_resolve(projection);
	return projection;
}

PG_FUNCTION_INFO_V1(es_rebuild);
Datum
es_rebuild(PG_FUNCTION_ARGS)
{
	rebuild_start(projection_to_rebuild(fcinfo));
	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(es_rebuild_key);
Datum
es_rebuild_key(PG_FUNCTION_ARGS)
{
	Projection *projection = projection_to_rebuild(fcinfo);
	text *key = REQUIRED_TEXT(1, "key");
	Code *code;

	if (projection_has(projection, FUNCTION_HANDLER))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("%s has a handler, so it has no keys to rebuild",
					   consumer_label(projection->consumer)),
				errhint("Call rebuild instead."));
	state_snapshots_void(projection, key);
	if (projection->mode == MODE_LIVE)
		PG_RETURN_VOID();

	code = code_enter(projection, AccessShareLock);
	key = key_canonical(code->model->key, key);
	code_leave(code);
	rebuild_key(projection, key);
	PG_RETURN_VOID();
}
