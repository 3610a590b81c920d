/*
 * lost_history.c
 *		Refusing the replays that would need truncated events.
 *
 * The caller has waited out erasures, or holds the consumer's exclusive lock, so no cut is under way.
 */
#include "postgres.h"

#include "utils/snapmgr.h"

#include "core/arguments.h"
#include "core/errors.h"
#include "core/query.h"
#include "projection/kept_states.h"
#include "projection/lost_history.h"

#define PARTIAL_HINT "To fold only the events that are left, pass partial => true."

/* The last truncated event of these categories that the projection would have read, or 0. */
static int64
last_lost_position(const Projection *projection, ArrayType *categories)
{
	return DatumGetInt64(query_value(
		store_query(
			"SELECT max(last_position) FROM event_store.truncated_types"
			" WHERE ($1 IS NULL OR category = ANY ($1)) AND ($2 IS NULL OR type = ANY ($2))",
			ARG_POINTER(TEXTARRAYOID, categories),
			ARG_POINTER(TEXTARRAYOID, projection->consumer->type_names)),
		0, 0));
}

static bool
has_lost_events(const Projection *projection)
{
	return last_lost_position(projection, projection->consumer->category_names) >
		   projection->consumer->start_after;
}

void
history_require_for_new(const Projection *projection)
{
	const Consumer *consumer = projection->consumer;

	/* A followed stream is read from its start, whatever the projection's "after". */
	if (projection->follow_names != NULL &&
		last_lost_position(projection, projection->follow_names) > 0)
		ereport(
			ERROR, errcode(ERRCODE_EVENTS_TRUNCATED),
			errmsg("%s would follow streams that have been truncated", consumer_label(consumer)),
			errhint(
				"Leave their category out of follows. A new revision can pass replay => false."));
	if (has_lost_events(projection))
		ereport(
			ERROR, errcode(ERRCODE_EVENTS_TRUNCATED),
			errmsg("%s needs events that have been truncated", consumer_label(consumer)),
			errhint("Pass after => %lld to start beyond them. A new revision can pass replay => "
					"false, and keep its rows.",
					(long long) last_lost_position(projection, consumer->category_names)));
}

/* A live projection has no rows to go on from, but only the states that were kept for it. */
void
history_require_for_live(const Projection *projection, const Projection *earlier)
{
	const Consumer *new = projection->consumer;
	const Consumer *old = earlier->consumer;
	bool has_states = projection_has(earlier, FUNCTION_REDUCER) &&
					  projection_is_by_stream(earlier) && !old->has_older_rows &&
					  old->start_after <= new->start_after;

	if (store_query("SELECT FROM event_store.truncated_types WHERE last_position > $1"
					" AND ($2 IS NULL OR category = ANY ($2)) AND ($3 IS NULL OR type = ANY ($3))"
					" AND NOT ($4 AND ($5 IS NULL OR category = ANY ($5))"
					"  AND ($6 IS NULL OR type = ANY ($6)))",
					ARG_INT8(new->start_after), ARG_POINTER(TEXTARRAYOID, new->category_names),
					ARG_POINTER(TEXTARRAYOID, new->type_names), ARG_BOOL(has_states),
					ARG_POINTER(TEXTARRAYOID, old->category_names),
					ARG_POINTER(TEXTARRAYOID, old->type_names))
			.count > 0)
		ereport(
			ERROR, errcode(ERRCODE_EVENTS_TRUNCATED),
			errmsg("%s needs truncated events of which it has kept no state", consumer_label(new)),
			errhint("Keep its categories, types and after as they were, or pass after => %lld "
					"and replay => true.",
					(long long) last_lost_position(projection, new->category_names)));
}

bool
may_follow_truncated(const Projection *projection, const text *key, const text *stream,
					 int64 position)
{
	return partial_follow_is_allowed(projection->consumer->id, key, position) ||
		   last_lost_position(projection, text_array(list_make1(category_of(stream)))) == 0;
}

static bool
has_lost_keys(const Projection *projection)
{
	return store_query("SELECT WHERE EXISTS (SELECT FROM event_store.kept_states"
					   "  WHERE consumer = $1 AND kind <> 'k')"
					   " OR $2 AND EXISTS (SELECT FROM event_store.parked_keys"
					   "  WHERE consumer = $1 AND sqlstate = 'VE009')",
					   ARG_INT4(projection->consumer->id),
					   ARG_BOOL(projection->follow_names != NULL))
			   .count > 0;
}

static void
require_same_code(const Projection *projection)
{
	if (projection_is_stale(projection))
		ereport(ERROR, errcode(ERRCODE_EVENTS_TRUNCATED),
				errmsg("%s cannot apply its changed code to events that have been truncated",
					   consumer_label(projection->consumer)),
				errhint("To keep what the old code made of them, raise its revision with replay => "
						"false. " PARTIAL_HINT));
}

void
history_require_for_rebuild(const Projection *projection)
{
	const Consumer *consumer = projection->consumer;

	/* Nothing is kept for a handler, nor of events that a reducer did not read at the time. */
	bool has_nothing_kept = projection_has(projection, FUNCTION_HANDLER) ? !consumer->rebuilding
																		 : consumer->has_older_rows;

	if ((has_nothing_kept && has_lost_events(projection)) || has_lost_keys(projection))
		ereport(ERROR, errcode(ERRCODE_EVENTS_TRUNCATED),
				errmsg("%s cannot be rebuilt without events that have been truncated",
					   consumer_label(consumer)),
				errhint(PARTIAL_HINT));
	if (kept_states_exist(consumer->id))
		require_same_code(projection);
}

/* A key that has failed to follow a truncated stream has no mark but its failure. */
static bool
key_has_lost_history(const Projection *projection, const ParkedKey *parked)
{
	KeptKind kind = kept_state_find(parked->consumer, parked->key, LATEST_ROWS).kind;

	return kind == KEPT_LOST || kind == KEPT_VOID ||
		   (projection->follow_names != NULL && parked->failure.sqlstate != NULL &&
			strcmp(text_to_cstring(parked->failure.sqlstate), "VE009") == 0);
}

void
refuse_lost_key(const Projection *projection, const text *key)
{
	ereport(
		ERROR, errcode(ERRCODE_EVENTS_TRUNCATED),
		errmsg("%s cannot replay key \"%s\" without events that have been truncated",
			   consumer_label(projection->consumer), text_to_cstring(key)),
		errhint("To fold only the events that are left, call rebuild_key with partial => true."));
}

void
history_require_for_key(const Projection *projection, const ParkedKey *parked)
{
	if (key_has_lost_history(projection, parked) ||
		(projection->consumer->has_older_rows && has_lost_events(projection)))
		refuse_lost_key(projection, parked->key);
	if (kept_state_find(parked->consumer, parked->key, LATEST_ROWS).kind == KEPT_STATE)
		require_same_code(projection);
}
