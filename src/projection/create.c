/*
 * create.c
 *		create_projection and drop_projection.
 *
 * A higher revision takes effect in one of three ways: without a replay, as a successor beside the
 * serving generation, or afresh, like a new projection, if nothing could serve meanwhile.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "consumer/backlog.h"
#include "consumer/parking.h"
#include "core/arguments.h"
#include "core/compat.h"
#include "core/query.h"
#include "model/code.h"
#include "projection/differences.h"
#include "projection/follows.h"
#include "projection/generation.h"
#include "projection/inline.h"
#include "projection/kept_states.h"
#include "projection/lost_history.h"
#include "projection/outside_writes.h"
#include "projection/rebuild.h"
#include "projection/snapshot_table.h"
#include "projection/sources.h"

static bool
same_cstring(const char *a, const char *b)
{
	return a == NULL || b == NULL ? a == b : strcmp(a, b) == 0;
}

static bool
same_children(const Projection *a, const Projection *b)
{
	bool same = list_length(a->children) == list_length(b->children);

	for (int i = 0; same && i < list_length(a->children); i++)
		same = same_cstring(((ChildDefinition *) list_nth(a->children, i))->signature,
							((ChildDefinition *) list_nth(b->children, i))->signature);
	return same;
}

/* Does each event go to the same keys? */
static bool
routes_alike(const Projection *a, const Projection *b)
{
	return same_cstring(a->signatures[FUNCTION_KEY], b->signatures[FUNCTION_KEY]) &&
		   same_names(a->category_names, b->category_names) &&
		   same_names(a->follow_names, b->follow_names) &&
		   same_names(a->consumer->type_names, b->consumer->type_names);
}

static bool
gives_same_rows(const Projection *a, const Projection *b)
{
	for (int role = 0; role < FUNCTION_ROLE_COUNT; role++)
		if (!same_cstring(a->signatures[role], b->signatures[role]))
			return false;
	return a->mode == b->mode && routes_alike(a, b) && same_children(a, b);
}

/* For the same revision: changes what may change freely. */
static void
adjust(const Projection *existing, const Projection *wanted)
{
	ListCell *cell;

	if (!gives_same_rows(existing, wanted))
		ereport(
			ERROR, errcode(ERRCODE_DUPLICATE_OBJECT),
			errmsg("%s already exists with another definition", consumer_label(existing->consumer)),
			errhint("Pass revision => %lld to replace it.", (long long) existing->revision + 1));
	if (existing->parks == wanted->parks && existing->snapshot_every == wanted->snapshot_every &&
		existing->consumer->partitions == wanted->consumer->partitions)
		return;

	foreach(cell, consumer_generations(
					  consumer_named(wanted->consumer->name, PROJECTION, ExclusiveLock, false)))
	{
		Projection *generation = projection_read(lfirst(cell));

		if (generation->revision != wanted->revision)
			continue;
		if (generation->snapshot_every != wanted->snapshot_every)
			state_snapshots_remove_all(generation->consumer->id);
		generation->parks = wanted->parks;
		generation->snapshot_every = wanted->snapshot_every;
		projection_save(generation);
		checkpoints_repartition(generation->consumer, wanted->consumer->partitions);
	}
}

/* Days must not move because a migration ran from another time zone.  The search path comes first. */
static void
keep_settings(Projection *wanted, const Projection *existing)
{
	wanted->settings =
		query_array(store_query("SELECT $1[:2] || $2[3:] || $1[cardinality($2) + 1:]",
								ARG_POINTER(TEXTARRAYOID, wanted->settings),
								ARG_POINTER(TEXTARRAYOID, existing->settings)),
					0, 0);
}

static bool
same_kind(const Projection *a, const Projection *b)
{
	return projection_has(a, FUNCTION_HANDLER) == projection_has(b, FUNCTION_HANDLER);
}

static void
refuse_without_replay(bool needs_replay, const Projection *projection, const char *change)
{
	if (needs_replay)
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("%s cannot %s without a replay", consumer_label(projection->consumer), change),
			errhint("Pass replay => true, or create a projection of another name."));
}

static void
write_children_of_key(text *key, void *arg)
{
	Code *code = arg;
	RowPlace place = {key_to_values(code->model->key, key)};
	Row row = model_fetch(code->model, &place);

	children_write(code->model, place.key_values, row);
	code_reset(code);
}

/* Children come from their parents' rows, and so need no replay to follow a new definition. */
static void
write_all_children(const Projection *projection)
{
	Code *code = code_enter(projection, RowExclusiveLock);

	model_each_key(code->model, write_children_of_key, code);
	code_leave(code);
}

static void
require_no_parked_keys(const Consumer *consumer)
{
	if (store_query("SELECT FROM event_store.parked_keys WHERE consumer = $1 LIMIT 1",
					ARG_INT4(consumer->id))
			.count > 0)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("%s cannot become inline while it has parked keys", consumer_label(consumer)),
			errhint("Call retry or skip, and wait_for, first."));
}

static void
require_continuation(const Projection *wanted, const Projection *newest)
{
	refuse_without_replay(!same_kind(wanted, newest), wanted, "change between reducer and handler");
	refuse_without_replay(newest->mode == MODE_LIVE ||
							  !same_cstring(wanted->table_name, newest->table_name),
						  wanted, "move to another table");
	refuse_without_replay(projection_has(wanted, FUNCTION_KEY) !=
							  projection_has(newest, FUNCTION_KEY),
						  wanted, "gain or lose its key function");
	refuse_without_replay(newest->consumer->rebuilding && wanted->mode != newest->mode, wanted,
						  "change its mode during a rebuild");

	if (newest->consumer->rebuilding && projection_has(wanted, FUNCTION_HANDLER) &&
		!projection_has(wanted, FUNCTION_RESET))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("%s cannot lose its reset function during a rebuild",
					   consumer_label(wanted->consumer)),
				errhint("Call wait_for or cancel_rebuild first."));
}

/* Every key stays where it is, parked or not.  There is no successor. */
static void
go_on_without_replay(Projection *wanted, const Projection *serving)
{
	Consumer *consumer = wanted->consumer;

	consumer->has_older_rows =
		projection_stores_rows(wanted) &&
		(serving->consumer->has_older_rows || !routes_alike(wanted, serving) ||
		 (projection_has(wanted, FUNCTION_KEY) && projection_is_stale(serving)));
	generation_store(wanted);
	state_snapshots_remove_all(consumer->id);
	if (wanted->follow_names == NULL)
		follows_remove_all(consumer->id);
	if (wanted->children != NIL)
		write_all_children(wanted);

	checkpoints_clear_failure(consumer->id);
	checkpoints_repartition(consumer, consumer->partitions);
	if (serving->mode == MODE_INLINE && wanted->mode == MODE_ASYNC)
		checkpoints_reset(consumer, Max(consumer_last_committed(consumer), consumer->start_after));
	if (serving->mode == MODE_ASYNC && wanted->mode == MODE_INLINE)
	{
		require_no_parked_keys(consumer);
		inline_build(wanted);
	}
}

static bool
can_serve_meanwhile(const Projection *serving, const Projection *wanted)
{
	if (!same_kind(serving, wanted))
		return false;
	if (projection_has(wanted, FUNCTION_HANDLER))
		return serving->mode == wanted->mode;
	return serving->mode != MODE_LIVE && wanted->mode != MODE_LIVE &&
		   !serving->consumer->rebuilding &&
		   !outside_write_is_noted(serving->consumer->id, CAUSE_DROPPED);
}

/* Like CREATE INDEX, an inline projection is done when the call returns. */
static void
finish_inline_rebuild(Projection *projection)
{
	int32 id = projection->consumer->id;

	consumer_set_paused(id, false);
	projection->consumer->paused = false;
	if (projection_has(projection, FUNCTION_REDUCER))
		inline_build_ahead(projection);

	/* A step comes to nothing while an open append keeps it from catching up. */
	while (!rebuild_do_work(projection))
		inline_build_ahead(projection);
}

static void
start_afresh(Projection *wanted, const Projection *serving, bool replaces_rows)
{
	Consumer *consumer = wanted->consumer;

	if (serving != NULL)
	{
		generation_remove_successor(serving->consumer);
		rebuild_discard(consumer);
		if (wanted->mode == MODE_LIVE || !same_cstring(serving->table_name, wanted->table_name))
		{
			projection_leave_table(serving);
			sources_remove_all(consumer->id);
		}
	}
	generation_store(wanted);

	if (replaces_rows)
		rebuild_alone(wanted);
	else if (wanted->mode != MODE_LIVE)
		checkpoints_reset(consumer, consumer->start_after);
	if (wanted->mode == MODE_INLINE && replaces_rows)
		finish_inline_rebuild(wanted);
	else if (wanted->mode == MODE_INLINE)
		inline_build(wanted);
}

/*
 * Appends go on under an inline definition until its successor is built.  But if we have altered its
 * table, they wait for us while they hold the log's lock, which we would then never get.
 */
static bool
keeps_appends_going(Projection *serving, const Projection *wanted, bool replays)
{
	LOCKTAG table;

	if (!replays || !can_serve_meanwhile(serving, wanted) || !projection_can_resolve(serving))
		return false;
	SET_LOCKTAG_RELATION(table, MyDatabaseId, serving->table);
	for (LOCKMODE mode = ShareLock; mode <= AccessExclusiveLock; mode++)
		if (compat_lock_held(&table, mode))
			return false;
	return true;
}

static void
redefine(Projection *wanted, Consumer *consumer, bool replays)
{
	Projection *serving = projection_read(consumer);
	Projection *newest;
	bool goes_on = !replays && wanted->mode != MODE_LIVE;
	int32 kept_by = 0;
	bool has_rows;

	if (serving->mode == MODE_INLINE && !keeps_appends_going(serving, wanted, replays))
		inline_announce_change();
	consumer = consumer_named(consumer->name, PROJECTION, ExclusiveLock, false);
	serving = projection_read(consumer);
	newest = projection_read(consumer_newest(consumer));
	if (replays)
		rebuild_require_possible(wanted);
	if (replays && wanted->revision == newest->revision)
		history_require_for_rebuild(newest);
	else if (replays)
		history_require_for_new(wanted);
	else if (wanted->mode == MODE_LIVE)
		history_require_for_live(wanted, newest);
	if ((!replays || wanted->revision == newest->revision) &&
		kept_states_exist(newest->consumer->id))
		kept_by = newest->consumer->id;

	wanted->consumer->id = consumer->id;
	keep_settings(wanted, newest);
	has_rows = projection_claim_tables(wanted, newest);

	/* With the same reducer, a higher revision says that something which it calls has changed. */
	if (same_cstring(serving->signatures[FUNCTION_REDUCER], wanted->signatures[FUNCTION_REDUCER]))
		state_snapshots_outdate(serving);
	if (goes_on)
	{
		require_continuation(wanted, newest);
		refuse_without_replay(!has_rows && outside_write_is_noted(consumer->id, CAUSE_DROPPED),
							  wanted, "fill a table that has been dropped");
		wanted->consumer->start_after = newest->consumer->start_after;
	}

	/* The replay that an earlier revision has asked for is still owed, and starts again as ours. */
	if (goes_on && newest->consumer->replaces == 0)
		go_on_without_replay(wanted, serving);
	else if (!can_serve_meanwhile(serving, wanted))
	{
		if (kept_by != consumer->id)
			kept_states_replace(consumer->id, kept_by);
		start_afresh(wanted, serving,
					 has_rows || projection_has(wanted, FUNCTION_HANDLER) ||
						 (kept_by != 0 && wanted->mode != MODE_LIVE));
	}
	else if (wanted->mode == MODE_INLINE)
		finish_inline_rebuild(rebuild_beside(consumer, wanted, kept_by));
	else
		(void) rebuild_beside(consumer, wanted, kept_by);
	if (wanted->mode != MODE_ASYNC)
		consumer_set_paused(consumer->id, false);
}

PG_FUNCTION_INFO_V1(es_create_projection);
Datum
es_create_projection(PG_FUNCTION_ARGS)
{
	Consumer *consumer = consumer_claim_name(REQUIRED_NAME(0, "name"), PROJECTION);
	Projection *existing = consumer != NULL ? projection_read_newest(consumer) : NULL;
	Projection *wanted;
	bool replays;

	/* Before looking at the rest: an old migration may name functions that are long gone. */
	if (existing != NULL && projection_revision_argument(fcinfo) < existing->revision)
		PG_RETURN_VOID();

	wanted = projection_from_arguments(fcinfo);
	replays = projection_replay_argument(fcinfo, wanted);
	if (existing != NULL && existing->revision == wanted->revision)
	{
		adjust(existing, wanted);

		/* A migration that has dropped a table gets it filled again, as it was defined. */
		if (!outside_write_is_noted(existing->consumer->id, CAUSE_DROPPED))
			PG_RETURN_VOID();
		wanted->consumer->start_after = existing->consumer->start_after;
		replays = true;
	}

	erasure_wait_out();
	if (consumer != NULL)
		redefine(wanted, consumer, replays);
	else
	{
		bool has_rows = projection_claim_tables(wanted, NULL);

		history_require_for_new(wanted);
		start_afresh(wanted, NULL, has_rows);
	}
	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(es_drop_projection);
Datum
es_drop_projection(PG_FUNCTION_ARGS)
{
	text *name = REQUIRED_NAME(0, "name");
	Consumer *consumer;

	consumer_lock_name(name);
	consumer = consumer_named(name, PROJECTION, NoLock, REQUIRED_BOOL(1, "missing_ok"));
	if (consumer == NULL)
		PG_RETURN_VOID();

	if (projection_read(consumer)->mode == MODE_INLINE)
		inline_announce_change();
	consumer = consumer_named(name, PROJECTION, ExclusiveLock, false);
	generation_remove_successor(consumer);
	projection_leave_table(projection_read(consumer));
	outside_writes_forget(consumer->id);
	differences_forget(consumer);
	kept_states_remove_all(consumer->id);
	sources_remove_all(consumer->id);
	rebuild_discard(consumer);
	projection_remove_definition(consumer->id);
	consumer_remove(consumer);
	PG_RETURN_VOID();
}
