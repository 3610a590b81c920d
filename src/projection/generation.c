/*
 * generation.c
 *		A projection's successor: adding it, giving it up, and letting it take over.
 *
 * A successor is a consumer like any other, with its own definition, checkpoints, parked keys, follows
 * and sources.  So workers run it, erasures reach it and dumps carry it with no code of their own.
 * It differs only in that its rows are staged.
 *
 * Taking over copies its state to the id of the generation that serves, which never changes.  Only the
 * keys that differ are copied, and what is left over is deleted later by a worker.
 */
#include "postgres.h"

#include "consumer/backlog.h"
#include "consumer/parking.h"
#include "core/query.h"
#include "projection/differences.h"
#include "projection/erased_rows.h"
#include "projection/follows.h"
#include "projection/generation.h"
#include "projection/kept_states.h"
#include "projection/outside_writes.h"
#include "projection/snapshot_table.h"
#include "projection/sources.h"
#include "projection/staging.h"

typedef struct TakeOver
{
	int32 successor;
	Parking parking;
	Follows old_follows;
	Follows new_follows;
	Sources *sources;
} TakeOver;

void
generations_sweep(int32 retired)
{
	QueryResult gone = store_query("DELETE FROM event_store.retired_generations"
								   " WHERE $1 IN (0, consumer) RETURNING consumer",
								   ARG_INT4(retired));

	for (uint64 i = 0; i < gone.count; i++)
	{
		int32 id = DatumGetInt32(query_value(gone, i, 0));

		staging_remove_all(id);
		follows_remove_all(id);
		sources_remove_all(id);
		kept_states_remove_all(id);
	}
}

TaskOutcome
generations_run_sweep(const TaskSpec *task)
{
	generations_sweep(ALL_RETIRED);
	return (TaskOutcome){};
}

/* Stores its definition, as one whose rows are up to date with its code. */
void
generation_store(Projection *projection)
{
	bool is_new = projection->consumer->id == 0;

	consumer_save(projection->consumer);

	/* A copy of the store may give out again an id that only its leftovers have. */
	if (is_new)
		generations_sweep(projection->consumer->id);
	projection_save(projection);
	projection_note_functions(projection);
	outside_writes_forget(projection->consumer->id);
}

void
generation_set_rebuilding(Consumer *consumer, bool rebuilding)
{
	consumer->rebuilding = rebuilding;
	consumer->rebuild_started_at = rebuilding ? GetCurrentTimestamp() : 0;
	consumer->rebuild_through = rebuilding ? consumer_last_committed(consumer) : 0;
	store_query("UPDATE event_store.consumers SET rebuild_through = CASE WHEN $2 THEN $3 END,"
				" rebuild_started_at = CASE WHEN $2 THEN $4 END WHERE id = $1",
				ARG_INT4(consumer->id), ARG_BOOL(rebuilding), ARG_INT8(consumer->rebuild_through),
				ARG_TIME(consumer->rebuild_started_at));
}

/* All but its skips, which the next successor may want. */
static void
retire(const Consumer *successor)
{
	store_query("WITH a AS (DELETE FROM event_store.erased_keys WHERE consumer = $1),"
				" b AS (DELETE FROM event_store.consumers WHERE id = $1)"
				" INSERT INTO event_store.retired_generations VALUES ($1)",
				ARG_INT4(successor->id));
	outside_writes_forget(successor->id);
	state_snapshots_remove_all(successor->id);
	projection_remove_definition(successor->id);
	differences_forget(successor);
}

void
generation_remove_successor(const Consumer *serving)
{
	Consumer *successor = consumer_successor(serving);

	if (successor == NULL)
		return;
	retire(successor);
	consumer_remove(successor);
}

/* Replaces any earlier successor.  The new one skips what the others do. */
Projection *
generation_add(const Consumer *serving, const Projection *definition)
{
	Consumer *earlier = consumer_successor(serving);
	Projection *projection = palloc(sizeof(Projection));
	Consumer *consumer = palloc(sizeof(Consumer));

	*projection = *definition;
	*consumer = *definition->consumer;
	projection->consumer = consumer;
	consumer->id = 0;
	consumer->replaces = serving->id;
	consumer->has_older_rows = false;
	consumer->paused = serving->paused || (earlier != NULL && earlier->paused);

	if (earlier != NULL)
		retire(earlier);
	generation_store(projection);
	consumer_set_paused(consumer->id, consumer->paused);
	skips_copy(serving->id, consumer->id, 0, MAX_POSITION);
	if (earlier != NULL)
	{
		skips_copy(earlier->id, consumer->id, 0, MAX_POSITION);
		consumer_remove(earlier);
	}
	checkpoints_reset(consumer, consumer->start_after);
	generation_set_rebuilding(consumer, true);
	return projection;
}

/* Its rows can be worked out again, so a later projection of the same name may take it over. */
void
projection_leave_table(const Projection *projection)
{
	erasures_abandon(projection);
	if (projection_stores_rows(projection))
		store_query("INSERT INTO event_store.former_read_models"
					" SELECT $1 WHERE to_regclass($1) IS NOT NULL ON CONFLICT DO NOTHING",
					ARG_CSTRING(projection->table_name));
}

static void
take_over_streams_of_key(text *key, void *arg)
{
	TakeOver *take = arg;
	ListCell *cell;

	follows_remove_key(&take->old_follows, key);
	foreach(cell, follows_of_key(&take->new_follows, key))
		(void) follows_add(&take->old_follows, key, lfirst(cell));
	sources_take_over_key(take->sources, take->successor, key,
						  parking_find(&take->parking, key) != NULL);
}

/* The new definition has the serving id by now. */
static void
take_over_streams(const Projection *projection, int32 successor)
{
	TakeOver take = {successor};

	parking_open(&take.parking, successor);
	follows_open(&take.old_follows, projection->consumer->id);
	follows_open(&take.new_follows, successor);
	take.sources = sources_open(projection);
	differences_visit(projection->consumer, take_over_streams_of_key, &take);
	sources_close(take.sources);
	follows_close(&take.new_follows);
	follows_close(&take.old_follows);
	parking_close(&take.parking);
}

static void
take_over_kept_states(const Projection *old, const Projection *new, int32 successor)
{
	int32 serving = new->consumer->id;

	/* Such a successor has an exact copy, since cuts wait for it. */
	if (old->revision == new->revision && projection_is_by_stream(new) &&
		kept_states_exist(successor))
		return;

	/* Snapshots have been made of them all through the rebuild. */
	if (kept_states_exist(serving))
		state_snapshots_remove_all(serving);
	kept_states_replace(serving, successor);
}

static void
take_over_keys(const Projection *old, Projection *new, int32 successor)
{
	Consumer *consumer = new->consumer;
	QueryResult parked;

	if (strcmp(old->table_name, new->table_name) != 0)
		projection_leave_table(old);
	if (!projection_is_by_stream(old) || !projection_is_by_stream(new) ||
		old->consumer->has_older_rows)
		take_over_streams(new, successor);

	take_over_kept_states(old, new, successor);
	parked_keys_remove_all(consumer->id);
	staging_remove_all(consumer->id);
	checkpoints_remove(consumer);
	parked = store_query(
		"WITH a AS (UPDATE event_store.checkpoints SET consumer = $1 WHERE consumer = $2),"
		" b AS (INSERT INTO event_store.erased_keys SELECT retry_at, $1, row_removed, key"
		"  FROM event_store.erased_keys WHERE consumer = $2 ON CONFLICT DO NOTHING)"
		" UPDATE event_store.parked_keys SET consumer = $1 WHERE consumer = $2",
		ARG_INT4(consumer->id), ARG_INT4(successor));
	if (parked.count > 0)
		store_query(
			"UPDATE event_store.staged_rows s SET consumer = $1 FROM event_store.parked_keys p"
			" WHERE s.consumer = $2 AND (p.consumer, p.key, p.unkeyed_position) = ($1, s.key, 0)",
			ARG_INT4(consumer->id), ARG_INT4(successor));

	/* Parked keys have kept their old rows. */
	consumer->has_older_rows =
		parked.count > 0 && (old->consumer->has_older_rows || old->revision != new->revision);
}

/*
 * Makes the successor's definition the one that serves, under that id.  A reducer's rows must have
 * been merged.  A handler keeps the checkpoints, which say how far it is to be replayed.
 */
void
generation_take_over(Projection *projection)
{
	Consumer *consumer = projection->consumer;
	Consumer successor = *consumer;
	Projection *old = projection_read(consumer_with_id(successor.replaces));

	consumer->id = successor.replaces;
	consumer->replaces = 0;
	if (projection_has(projection, FUNCTION_REDUCER))
		take_over_keys(old, projection, successor.id);
	checkpoints_repartition(consumer, consumer->partitions);
	if (old->revision != projection->revision)
		state_snapshots_outdate(projection);

	/* The definition is moved as it is stored, since a renaming may have changed it meanwhile. */
	projection_remove_definition(consumer->id);
	store_query("DELETE FROM event_store.skips WHERE consumer = $1", ARG_INT4(consumer->id));
	store_query("WITH a AS (UPDATE event_store.skips SET consumer = $1 WHERE consumer = $2),"
				" b AS (UPDATE event_store.outside_writes SET consumer = $1 WHERE consumer = $2)"
				" UPDATE event_store.projection_definitions SET consumer = $1 WHERE consumer = $2",
				ARG_INT4(consumer->id), ARG_INT4(successor.id));
	retire(&successor);
	consumer_remove(&successor);
}

/* The serving generation, unless it has broken down and there is a newer one.  It is not resolved. */
Projection *
generation_that_works(Consumer *serving)
{
	Consumer *successor = consumer_successor(serving);
	Projection *projection = projection_read(serving);

	if (successor == NULL || (checkpoints_find_failed(checkpoints_read(serving)) == NULL &&
							  projection_can_resolve(projection)))
		return projection;
	return projection_read_newest(serving);
}
