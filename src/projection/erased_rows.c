/*
 * erased_rows.c
 *		Seeing to it that the rows which held erased data go.
 *
 * An erasure sends each key that it concerns back to its first event, and lists it in erased_keys.
 * Normally the key's partition then replays it, which replaces its row, and all that is left to do
 * here is to strike it off the list.  But an inline projection has no partition, a paused or failed
 * one does not run, and a replay may fail.  So this file replays the keys that no partition will,
 * and deletes the row of any that does not get to the end.
 *
 * That is done first in the erasing transaction, and then by a worker's task.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/memutils.h"

#include "append/append.h"
#include "consumer/erased_keys.h"
#include "consumer/failure.h"
#include "consumer/parking.h"
#include "core/lock.h"
#include "core/query.h"
#include "core/subtransaction.h"
#include "core/text.h"
#include "model/code.h"
#include "projection/batch.h"
#include "projection/differences.h"
#include "projection/erased_rows.h"
#include "projection/sources.h"

/* A worker stops after this long, to let the partitions and others have the consumer's lock. */
#define ROUND_MS 500
#define REST_MS 20

/* A row that could not be deleted is tried again after this long. */
#define RETRY_MS 10000

#define KEYS_PER_GROUP 1024

typedef struct Cleanup
{
	const Projection *projection;
	bool is_stopped;
	TimestampTz deadline; /* a worker's; DT_NOEND for others, who also ignore retry_at */

	/* What the current subtransaction works on. */
	List *keys;
	int64 failed_position;

	int stuck_count;
	int stuck_sqlstate;		/* the first reason that a row could not be deleted */
	TimestampTz next_retry; /* the earliest of the keys that were passed over, or 0 */
} Cleanup;

static bool
is_kept_by_appends(const Projection *projection)
{
	return projection->mode == MODE_INLINE && !projection->consumer->rebuilding;
}

static Cleanup
start_cleanup(const Projection *projection, TimestampTz deadline)
{
	const Consumer *consumer = projection->consumer;

	return (Cleanup){
		projection, consumer->paused || checkpoints_find_failed(checkpoints_read(consumer)) != NULL,
		deadline};
}

/* False while a partition is replaying the key, or if its row is gone and it waits for a retry. */
static bool
needs_attention(const Cleanup *cleanup, text *key)
{
	const Consumer *consumer = cleanup->projection->consumer;
	ParkedKey *parked = parked_key_get(consumer->id, key);
	bool has_failed = parked->state != KEY_NOT_PARKED && !key_is_catching_up(parked);

	if (parked->state == KEY_NOT_PARKED && !consumer_rebuilds_alone(consumer))
		return true;
	if (key_is_catching_up(parked) && is_kept_by_appends(cleanup->projection))
		return true;
	return (cleanup->is_stopped || has_failed) &&
		   erased_key_status(consumer->id, key) == ERASURE_WAITING;
}

static void
replay_keys(void *arg)
{
	Cleanup *cleanup = arg;
	Projection resolved = *cleanup->projection;

	projection_resolve(&resolved);
	replay_keys_now(&resolved, cleanup->keys, &cleanup->failed_position);
}

/* This needs none of the projection's functions, which may be what is broken. */
static void
remove_row(void *arg)
{
	Cleanup *cleanup = arg;
	Projection *bare = projection_without_code(cleanup->projection);
	RoleSwitch previous = role_become(bare->owner, bare->settings);
	Model *model = model_open(bare, RowExclusiveLock);
	RowPlace place;

	difference_note(bare->consumer, linitial(cleanup->keys));
	place = (RowPlace){key_to_values(model->key, linitial(cleanup->keys))};
	(void) model_fetch(model, &place);
	model_write(model, &place, NULL);
	CommandCounterIncrement();
	model_close(model);
	role_restore(previous);
}

static ErrorData *
attempt_on_keys(void (*work)(void *arg), Cleanup *cleanup, List *keys)
{
	ErrorData *error;

	cleanup->keys = keys;
	cleanup->failed_position = 0;
	error = attempt(work, cleanup, CurrentMemoryContext);
	rethrow_if_passing(error);
	return error;
}

/* Returns whether the row is gone.  A successor has none in the table. */
static bool
try_to_remove_row(Cleanup *cleanup, text *key)
{
	ErrorData *error = cleanup->projection->consumer->replaces == 0
						   ? attempt_on_keys(remove_row, cleanup, list_make1(key))
						   : NULL;

	if (error != NULL && cleanup->stuck_count++ == 0)
		cleanup->stuck_sqlstate = error->sqlerrcode;
	return error == NULL;
}

/* An error undoes the replay of all the keys, so they are then tried one by one. */
static void
try_to_replay(Cleanup *cleanup, List *keys)
{
	ErrorData *error = attempt_on_keys(replay_keys, cleanup, keys);
	ListCell *cell;

	if (error == NULL)
		return;
	if (list_length(keys) > 1)
		foreach(cell, keys)
			try_to_replay(cleanup, list_make1(lfirst(cell)));

	/* Elsewhere the key's partition will meet the error again, and record it. */
	else if (is_kept_by_appends(cleanup->projection))
		parked_key_fail(parked_key_get(cleanup->projection->consumer->id, linitial(keys)),
						failure_from(error, cleanup->failed_position, NULL), 1);
}

/* A key that no stream feeds any more may be erased data itself, and its skips would still name it. */
static void
strike_off(const Parking *parking, Sources *sources, const text *key)
{
	int32 consumer = parking->consumer;

	if (!sources_prune_key(sources, key) && parking->any_skipped)
		store_query(
			"DELETE FROM event_store.skips WHERE consumer = $1 AND key = $2 AND NOT every_key"
			" AND NOT EXISTS (SELECT FROM event_store.stored_streams WHERE name = $2)",
			ARG_INT4(consumer), ARG_TEXT(key));
	erased_key_set(consumer, key, ERASURE_NONE, 0);
}

static void
clean_group(Cleanup *cleanup, List *keys)
{
	const Projection *projection = cleanup->projection;
	int32 consumer = projection->consumer->id;
	List *released = NIL;
	Parking parking;
	Sources *sources;
	ListCell *cell;

	if (projection->mode == MODE_INLINE)
		hold_streams(keys);
	foreach(cell, keys)
		if (key_is_catching_up(parked_key_get(consumer, lfirst(cell))))
			released = lappend(released, lfirst(cell));
	if (released != NIL)
		try_to_replay(cleanup, released);

	parking_open(&parking, consumer);
	sources = sources_open(projection);
	foreach(cell, keys)
	{
		text *key = lfirst(cell);

		if (!consumer_rebuilds_alone(projection->consumer) &&
			parked_key_get(consumer, key)->state == KEY_NOT_PARKED)
			strike_off(&parking, sources, key);
		else if (erased_key_status(consumer, key) != ERASURE_WAITING)
			continue;
		else if (try_to_remove_row(cleanup, key))
			erased_key_set(consumer, key, ERASURE_ROW_REMOVED, 0);
		else
			erased_key_set(consumer, key, ERASURE_WAITING,
						   TimestampTzPlusMilliseconds(GetCurrentTimestamp(), RETRY_MS));
	}
	sources_close(sources);
	parking_close(&parking);
}

/* The error is named by its SQLSTATE alone, since its message may quote the row. */
static void
warn_of_stuck_rows(const Cleanup *cleanup)
{
	if (cleanup->stuck_count > 0)
		ereport(WARNING,
				errmsg_plural("%s has %d row with erased data that could not be removed",
							  "%s has %d rows with erased data that could not be removed",
							  cleanup->stuck_count, consumer_label(cleanup->projection->consumer),
							  cleanup->stuck_count),
				errdetail("Deleting from table %s failed with SQLSTATE %s.",
						  cleanup->projection->table_name,
						  unpack_sql_state(cleanup->stuck_sqlstate)));
}

/* Returns up to max_count erased keys that need attention, from beyond the given one unless NULL. */
static List *
next_group(Cleanup *cleanup, const text *after, int max_count)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "erased key", ALLOCSET_DEFAULT_SIZES);
	text *key = after != NULL ? text_copy(after) : NULL;
	List *group = NIL;

	while (list_length(group) < max_count)
	{
		MemoryContext caller = MemoryContextSwitchTo(scratch);
		TimestampTz retry_at;
		text *next = erased_key_after(cleanup->projection->consumer->id, key, &retry_at);
		bool is_due = cleanup->deadline == DT_NOEND || retry_at <= GetCurrentTimestamp();
		bool is_wanted = next != NULL && is_due && needs_attention(cleanup, next);

		MemoryContextSwitchTo(caller);
		if (next == NULL)
			break;
		if (key != NULL)
			pfree(key);
		key = text_copy(next);
		if (is_wanted)
			group = lappend(group, text_copy(key));
		if (!is_due && (cleanup->next_retry == 0 || retry_at < cleanup->next_retry))
			cleanup->next_retry = retry_at;
		MemoryContextReset(scratch);
	}
	MemoryContextDelete(scratch);
	return group;
}

static void
clean_in_scratch(Cleanup *cleanup, List *keys)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "erasure", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	List *group = NIL;
	ListCell *cell;

	Assert(store_holds_lock(STORE_LOCK_CONSUMER, cleanup->projection->consumer->id, ExclusiveLock));
	foreach(cell, keys)
		if (needs_attention(cleanup, lfirst(cell)))
			group = lappend(group, lfirst(cell));
	if (group != NIL)
		clean_group(cleanup, group);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
}

static void
clean_all(Cleanup *cleanup)
{
	List *group = NIL;

	while ((group = next_group(cleanup, group ? llast(group) : NULL, KEYS_PER_GROUP)) != NIL)
	{
		clean_in_scratch(cleanup, group);
		if (GetCurrentTimestamp() >= cleanup->deadline)
			break;
	}
	warn_of_stuck_rows(cleanup);
}

/* Deals with all of the projection's erased keys. */
void
erased_rows_clean_all(const Projection *projection)
{
	Cleanup cleanup = start_cleanup(projection, DT_NOEND);

	clean_all(&cleanup);
}

/* Deals with keys that have just been erased.  Those of earlier erasures are left to the workers. */
void
erased_rows_clean(const Projection *projection, List *keys)
{
	Cleanup cleanup = start_cleanup(projection, DT_NOEND);
	List *group = NIL;
	ListCell *cell;

	foreach(cell, keys)
	{
		group = lappend(group, lfirst(cell));
		if (list_length(group) < KEYS_PER_GROUP && lnext(keys, cell) != NULL)
			continue;
		clean_in_scratch(&cleanup, group);
		group = NIL;
	}
	warn_of_stuck_rows(&cleanup);
}

/* For when the projection lets go of its table, whose rows then can no longer be rebuilt. */
void
erasures_abandon(const Projection *projection)
{
	Cleanup cleanup = {projection};
	QueryResult keys = store_query("WITH gone AS (DELETE FROM event_store.erased_keys"
								   "  WHERE consumer = $1 RETURNING key, row_removed)"
								   " SELECT key FROM gone WHERE NOT row_removed",
								   ARG_INT4(projection->consumer->id));

	for (uint64 i = 0; i < keys.count; i++)
		(void) try_to_remove_row(&cleanup, DatumGetTextPP(query_value(keys, i, 0)));
	warn_of_stuck_rows(&cleanup);
}

/* Raises if the key's row was deleted for an erasure: a new event would find it at its defaults. */
void
erasure_require_row(const Projection *projection, text *key)
{
	int32 consumer = projection->consumer->id;

	if (projection_stores_rows(projection) &&
		erased_key_status(consumer, key) == ERASURE_ROW_REMOVED &&
		(consumer_with_id(consumer)->rebuilding ||
		 parked_key_get(consumer, key)->state != KEY_NOT_PARKED))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("%s could not rebuild key \"%s\" after an erasure",
					   consumer_label(projection->consumer), text_to_cstring(key)),
				errhint("See event_store.dead_letters. Mend the reducer and call retry, or call "
						"skip; and then wait_for."));
}

List *
projection_erasure_tasks(void)
{
	return consumer_tasks(
		store_query_plain("SELECT DISTINCT consumer, 0, '{}'::text[] FROM event_store.erased_keys"),
		true);
}

/* Returns false if there is nothing to do. */
static bool
look_for_work(int32 id, Cleanup *cleanup)
{
	Consumer *consumer = consumer_with_id(id);

	if (consumer == NULL)
		return false;
	*cleanup = start_cleanup(projection_read(consumer),
							 TimestampTzPlusMilliseconds(GetCurrentTimestamp(), ROUND_MS));
	return next_group(cleanup, NULL, 1) != NIL;
}

TaskOutcome
projection_run_erasures(const TaskSpec *task)
{
	int32 id = task->consumer;
	Cleanup cleanup = {};

	/* The exclusive lock stops the partitions, so it is taken only if there seems to be work. */
	if (!store_try_lock(STORE_LOCK_CONSUMER, id, ShareLock))
		return (TaskOutcome){};
	if (!look_for_work(id, &cleanup))
		return (TaskOutcome){.rest_ms = REST_MS, .due_at = cleanup.next_retry};
	store_unlock(STORE_LOCK_CONSUMER, id, ShareLock);

	/* Taking it this way also wakes this task again at the commit, for whatever is left. */
	consumer_lock(id, ExclusiveLock);
	make_constraints_immediate();
	if (look_for_work(id, &cleanup))
		clean_all(&cleanup);
	return (TaskOutcome){};
}
