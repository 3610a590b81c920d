/*
 * rebuild.c
 *		Starting rebuilds, and giving them up.
 *
 * A rebuild is normally a successor, beside the generation that serves: see generation.c.  Where there
 * is nothing to serve, as when a new projection takes over a table with rows, the one consumer is
 * rebuilt alone.  Either way its partitions run as usual, but write staged rows.  A handler's writes
 * cannot be staged, so all of its rebuild is left to rebuild_end.c.
 */
#include "postgres.h"

#include "append/append.h"
#include "consumer/backlog.h"
#include "core/arguments.h"
#include "core/query.h"
#include "model/code.h"
#include "projection/batch.h"
#include "projection/follows.h"
#include "projection/generation.h"
#include "projection/kept_states.h"
#include "projection/lost_history.h"
#include "projection/merge.h"
#include "projection/outside_writes.h"
#include "projection/rebuild.h"
#include "projection/snapshot_table.h"
#include "projection/sources.h"
#include "projection/staging.h"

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
	generation_set_rebuilding(consumer, false);
}

void
rebuild_require_possible(const Projection *projection)
{
	if (projection_has(projection, FUNCTION_HANDLER) && !projection_has(projection, FUNCTION_RESET))
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("%s cannot be rebuilt without a reset function",
				   consumer_label(projection->consumer)),
			errhint("A replay would repeat its handler's effects. To change it, raise its revision "
					"and leave replay out."));
}

void
rebuild_alone(Projection *projection)
{
	Consumer *consumer = projection->consumer;

	rebuild_discard(consumer);
	checkpoints_reset(consumer, consumer->start_after);
	generation_set_rebuilding(consumer, true);
	projection_note_functions(projection);
	outside_writes_forget(consumer->id);
	kept_states_stage_all(consumer->id);
}

/*
 * Returns the successor, which starts from the kept states of the given generation, if that is not 0.
 * The caller has waited out erasures.
 */
Projection *
rebuild_beside(const Consumer *serving, const Projection *definition, int32 kept_by)
{
	Projection *successor;

	checkpoints_clear_failure(serving->id);
	successor = generation_add(serving, definition);
	if (kept_by != 0)
	{
		kept_states_copy(kept_by, successor->consumer->id);
		kept_states_stage_all(successor->consumer->id);
	}
	return successor;
}

/* Replays the newest definition, from the start even if it is being replayed already. */
void
rebuild_start(Projection *projection, bool is_partial)
{
	Consumer *serving = consumer_with_id(consumer_identity(projection->consumer));
	bool is_alone = serving->rebuilding && projection_has(projection, FUNCTION_REDUCER);

	rebuild_require_possible(projection);
	if (!is_partial)
		history_require_for_rebuild(projection);
	else if (is_alone || projection->mode == MODE_LIVE)
		kept_states_remove_all(serving->id);
	state_snapshots_remove_all(serving->id);
	if (projection->mode == MODE_LIVE)
		return;
	if (is_alone)
		rebuild_alone(projection);
	else
		projection = rebuild_beside(serving, projection, is_partial ? 0 : projection->consumer->id);
	if (is_partial && projection->follow_names != NULL)
		partial_follows_allow(projection->consumer->id, NULL,
							  projection->consumer->rebuild_through);
}

/* Has the generation work out its staged rows again: a whole rebuild's, or its parked keys'. */
void
rebuild_restart_staged(int32 generation)
{
	Consumer *consumer = consumer_with_id(generation);
	Projection *projection;
	QueryResult keys;

	erasure_wait_out();
	if (consumer == NULL ||
		consumer_named(consumer->name, PROJECTION, ExclusiveLock, true) == NULL ||
		(consumer = consumer_with_id(generation)) == NULL)
		return;
	projection = projection_read(consumer);
	if (consumer->rebuilding)
	{
		rebuild_start(projection, false);
		return;
	}

	keys = store_query("SELECT key FROM event_store.staged_rows WHERE consumer = $1",
					   ARG_INT4(generation));
	for (uint64 i = 0; i < keys.count; i++)
	{
		ParkedKey *parked = parked_key_get(generation, DatumGetTextPP(query_value(keys, i, 0)));

		restart_key(projection, parked);
		parked_key_save(parked);
	}
}

static void
rebuild_key(Projection *projection, text *key, bool is_partial)
{
	ParkedKey *parked;
	int64 failed_position;
	Code *code;

	projection_resolve(projection);
	if (projection_has(projection, FUNCTION_HANDLER))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("%s has a handler, so it has no keys to rebuild",
					   consumer_label(projection->consumer)),
				errhint("Call rebuild instead."));
	if (projection->mode != MODE_LIVE)
	{
		code = code_enter(projection, AccessShareLock);
		key = key_canonical(code->model->key, key);
		code_leave(code);
	}
	parked = parked_key_get(projection->consumer->id, key);
	if (!is_partial)
		history_require_for_key(projection, parked);
	else
	{
		kept_state_remove(parked->consumer, key);
		parked->failure = (Failure){};
		if (projection->follow_names != NULL)
			partial_follows_allow(parked->consumer, key,
								  consumer_last_committed(projection->consumer));
	}
	state_snapshots_void(projection, key);
	if (projection->mode == MODE_LIVE)
		return;

	restart_key(projection, parked);
	parked_key_save(parked);

	/* No worker would replay it, so that is done here, holding the stream as an append would. */
	if (projection->mode == MODE_INLINE && !projection->consumer->rebuilding)
	{
		hold_streams(list_make1(key));
		replay_keys_now(projection, list_make1(key), &failed_position);
	}
}

static Consumer *
projection_to_change(FunctionCallInfo fcinfo)
{
	return consumer_named(REQUIRED_NAME(0, "name"), PROJECTION, ExclusiveLock, false);
}

PG_FUNCTION_INFO_V1(es_rebuild);
Datum
es_rebuild(PG_FUNCTION_ARGS)
{
	Projection *projection;

	erasure_wait_out();
	projection = projection_read(consumer_newest(projection_to_change(fcinfo)));
	projection_resolve(projection);
	rebuild_start(projection, REQUIRED_BOOL(1, "partial"));
	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(es_cancel_rebuild);
Datum
es_cancel_rebuild(PG_FUNCTION_ARGS)
{
	Consumer *serving = projection_to_change(fcinfo);

	if (serving->rebuilding)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("%s has no revision to go back to", consumer_label(serving)),
			errhint("Let the rebuild end, or create the projection again with a higher revision."));
	generation_remove_successor(serving);

	/* Or such an event would start another rebuild at once. */
	store_query("UPDATE event_store.parked_keys SET released = false"
				" WHERE consumer = $1 AND released AND unkeyed_position <> 0",
				ARG_INT4(serving->id));
	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(es_rebuild_key);
Datum
es_rebuild_key(PG_FUNCTION_ARGS)
{
	List *generations = consumer_generations(projection_to_change(fcinfo));
	text *key = REQUIRED_TEXT(1, "key");
	ListCell *cell;

	foreach(cell, generations)
	{
		Projection *projection = projection_read(lfirst(cell));

		if (lnext(generations, cell) == NULL || projection_can_resolve(projection))
			rebuild_key(projection, key, REQUIRED_BOOL(2, "partial"));
	}
	PG_RETURN_VOID();
}
