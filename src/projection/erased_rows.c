/*
 * erased_rows.c
 *		Seeing to it that the rows which held erased data go.
 *
 * An erased key is a released one, so its partition normally replays it and replaces its row.  This
 * deals with all the rest, first in the erasing transaction and then as a worker's task, which runs
 * for paused and failed projections too.  It replays the keys that no partition will, and removes
 * the row of any that does not get to the end.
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
#include "model/code.h"
#include "projection/batch.h"
#include "projection/erased_rows.h"
#include "projection/sources.h"

/* A worker stops after this long, to let the partitions and others have the lock. */
#define ROUND_MS 500
#define REST_MS 20

typedef struct Settling
{
	const Projection *projection;
	List *checkpoints;
	bool is_stopped;
	TimestampTz deadline;

	text *key;
	int64 failed_position;

	int stuck_count;
	ErrorData *stuck_on; /* the first reason that a row could not be removed */
} Settling;

static bool
is_kept_by_appends(const Projection *projection)
{
	return projection->mode == MODE_INLINE && !projection->consumer->rebuilding;
}

static Settling
start_settling(const Projection *projection, TimestampTz deadline)
{
	List *checkpoints = checkpoints_read(projection->consumer);

	return (Settling){projection, checkpoints,
					  projection->consumer->paused || checkpoints_find_failed(checkpoints) != NULL,
					  deadline};
}

/* All but those that a partition is replaying, and those that wait for a retry or a resume. */
static QueryResult
keys_to_settle(const Settling *settling)
{
	const Projection *projection = settling->projection;

	return store_query("SELECT e.key FROM event_store.erased_keys e"
					   " LEFT JOIN event_store.parked_keys p"
					   "  ON (p.consumer, p.key, p.unkeyed_position) = (e.consumer, e.key, 0)"
					   " WHERE e.consumer = $1 AND (p.key IS NULL AND NOT $2"
					   "  OR NOT e.row_removed AND ($3 OR NOT p.released) OR $4 AND p.released)"
					   " AND ($5 OR e.retry_at IS NULL OR e.retry_at <= clock_timestamp())",
					   ARG_INT4(projection->consumer->id),
					   ARG_BOOL(projection->consumer->rebuilding), ARG_BOOL(settling->is_stopped),
					   ARG_BOOL(is_kept_by_appends(projection)),
					   ARG_BOOL(settling->deadline == DT_NOEND));
}

static void
replay_key(void *arg)
{
	Settling *settling = arg;
	Projection resolved = *settling->projection;
	Checkpoint everything = {resolved.consumer->id, 0, 1, MAX_POSITION};
	Feed feed = feed_open_through(MAX_POSITION);
	Batch *batch = palloc(sizeof(Batch));

	*batch = (Batch){&resolved, &everything, &feed};
	if (settling->checkpoints != NIL)
		batch->checkpoint = checkpoint_of_slot(settling->checkpoints, SLOT_OF_KEY(settling->key));
	projection_resolve(&resolved);
	PG_TRY();
	{
		batch_repair_key(batch, settling->key);
	}
	PG_FINALLY();
	{
		settling->failed_position = batch->failed_position;
	}
	PG_END_TRY();
	feed_close(&feed);
}

/* This needs none of the projection's functions, which may be what is broken. */
static void
remove_row(void *arg)
{
	Settling *settling = arg;
	Projection bare = *settling->projection;
	RoleSwitch previous;
	RowPlace place;
	Model *model;

	memset(bare.signatures, 0, sizeof(bare.signatures));
	projection_resolve(&bare);
	previous = role_become(bare.owner, bare.settings);
	model = model_open(&bare, RowExclusiveLock);
	place = (RowPlace){key_to_values(model->key, settling->key)};
	(void) model_fetch(model, &place);
	model_write(model, &place, NULL);
	CommandCounterIncrement();
	model_close(model);
	role_restore(previous);
}

static ErrorData *
attempt_on_key(void (*work)(void *arg), Settling *settling, MemoryContext context)
{
	ErrorData *error = attempt(work, settling, context);

	if (error != NULL && fault_of(error) == FAULT_PASSING)
		ReThrowError(error);
	return error;
}

/* Returns whether the row is gone. */
static bool
try_to_remove_row(Settling *settling, MemoryContext scratch)
{
	ErrorData *error = attempt_on_key(remove_row, settling, scratch);

	if (error != NULL && settling->stuck_count++ == 0)
		settling->stuck_on = error;
	return error == NULL;
}

static void
try_to_replay(Settling *settling, MemoryContext scratch)
{
	ErrorData *error = attempt_on_key(replay_key, settling, scratch);

	/* A partition would meet the error again, and deal with it.  For this key there is none. */
	if (error != NULL && is_kept_by_appends(settling->projection))
		parked_key_fail(parked_key_get(settling->projection->consumer->id, settling->key),
						failure_from(error, settling->failed_position, NULL), 1);
}

static void
settle_key(Settling *settling, MemoryContext scratch)
{
	const Projection *projection = settling->projection;
	int32 consumer = projection->consumer->id;
	text *key = settling->key;

	if (projection->mode == MODE_INLINE)
		hold_streams(list_make1(key));
	if (key_is_catching_up(parked_key_get(consumer, key)))
		try_to_replay(settling, scratch);

	if (!projection->consumer->rebuilding && parked_key_get(consumer, key)->state == KEY_NOT_PARKED)
	{
		sources_prune_key(consumer, key);
		erased_key_set(consumer, key, ERASURE_NONE);
	}
	else if (erased_key_status(consumer, key) == ERASURE_WAITING)
	{
		if (try_to_remove_row(settling, scratch))
			erased_key_set(consumer, key, ERASURE_ROW_REMOVED);
		else
			store_query("UPDATE event_store.erased_keys"
						" SET retry_at = clock_timestamp() + interval '10 s'"
						" WHERE consumer = $1 AND key = $2",
						ARG_INT4(consumer), ARG_TEXT(key));
	}
}

/* The reason is given by its code alone: the text may quote the row. */
static void
warn_of_stuck_rows(const Settling *settling)
{
	if (settling->stuck_count > 0)
		ereport(WARNING,
				errmsg_plural("%s has %d row with erased data that could not be removed",
							  "%s has %d rows with erased data that could not be removed",
							  settling->stuck_count, consumer_label(settling->projection->consumer),
							  settling->stuck_count),
				errdetail("Deleting from table %s failed with SQLSTATE %s.",
						  settling->projection->table_name,
						  unpack_sql_state(settling->stuck_on->sqlerrcode)));
}

static void
settle(Settling *settling)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "erasure", ALLOCSET_DEFAULT_SIZES);
	QueryResult keys = keys_to_settle(settling);

	for (uint64 i = 0; i < keys.count; i++)
	{
		settling->key = DatumGetTextPP(query_value(keys, i, 0));
		settle_key(settling, scratch);
		MemoryContextReset(scratch);
		if (GetCurrentTimestamp() >= settling->deadline)
			break;
	}
	MemoryContextDelete(scratch);
	warn_of_stuck_rows(settling);
}

/* The caller holds the consumer's exclusive lock, here and below. */
void
erasures_settle(const Projection *projection)
{
	Settling settling = start_settling(projection, DT_NOEND);

	if (erased_key_status(projection->consumer->id, NULL) != ERASURE_NONE)
		settle(&settling);
}

/* For when the projection lets go of its table, whose rows then can no longer be rebuilt. */
void
erasures_abandon(const Projection *projection)
{
	Settling settling = {projection};
	QueryResult keys = store_query("WITH gone AS (DELETE FROM event_store.erased_keys"
								   "  WHERE consumer = $1 RETURNING key, row_removed)"
								   " SELECT key FROM gone WHERE NOT row_removed",
								   ARG_INT4(projection->consumer->id));

	for (uint64 i = 0; i < keys.count; i++)
	{
		settling.key = DatumGetTextPP(query_value(keys, i, 0));
		(void) try_to_remove_row(&settling, CurrentMemoryContext);
	}
	warn_of_stuck_rows(&settling);
	sources_remove_all(projection->consumer->id);
}

/* An inline projection must not fold an event into a row that starts from nothing. */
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
look_for_work(int32 id, Settling *settling)
{
	Consumer *consumer = consumer_with_id(id);

	if (consumer == NULL)
		return false;
	*settling = start_settling(projection_read(consumer),
							   TimestampTzPlusMilliseconds(GetCurrentTimestamp(), ROUND_MS));
	return keys_to_settle(settling).count > 0;
}

static TimestampTz
next_retry(int32 id)
{
	QueryResult first = store_query("SELECT min(retry_at) FROM event_store.erased_keys"
									" WHERE consumer = $1 AND retry_at > now()",
									ARG_INT4(id));
	Datum retry_at = query_value(first, 0, 0);

	return retry_at != (Datum) 0 ? DatumGetTimestampTz(retry_at) : 0;
}

TaskOutcome
projection_run_erasures(const TaskSpec *task)
{
	int32 id = task->consumer;
	Settling settling;

	/* First look without holding the partitions up. */
	if (!store_try_lock(STORE_LOCK_CONSUMER, id, ShareLock))
		return (TaskOutcome){0};
	if (!look_for_work(id, &settling))
		return (TaskOutcome){.rest_ms = REST_MS, .due_at = next_retry(id)};
	store_unlock(STORE_LOCK_CONSUMER, id, ShareLock);

	/* This also asks for another run. */
	consumer_lock(id, ExclusiveLock);
	make_constraints_immediate();
	if (look_for_work(id, &settling))
		settle(&settling);
	return (TaskOutcome){0};
}
