/*
 * holds.c
 *		What keeps an event from being truncated.
 *
 * Batches go on meanwhile, but they only move checkpoints forward, and park keys beyond them.  So it is
 * enough to read a consumer's checkpoints before its parked keys.
 */
#include "postgres.h"

#include "utils/snapmgr.h"

#include "consumer/parking.h"
#include "core/query.h"
#include "core/text.h"
#include "lifecycle/consumers.h"
#include "lifecycle/holds.h"
#include "state/erasure_counts.h"
#include "state/saved_snapshots.h"
#include "timer/table.h"
#include "types/values_in_log.h"

pg_attribute_printf(3, 0) static Hold
	hold_by(const Consumer *consumer, const char *cause, const char *command)
{
	return (Hold){psprintf("%s %s", consumer_label(consumer), cause),
				  psprintf(command, quote_literal_cstr(text_to_cstring(consumer->name)))};
}

#define SHOW_PARKED "SELECT * FROM event_store.dead_letters WHERE consumer = %s;"
#define SHOW_PROJECTION "SELECT * FROM event_store.projections WHERE name = %s;"
#define WAIT_FOR "SELECT event_store.wait_for(%s);"
#define FOLDS_PERSONAL "has folded protected values, which forget must be able to replay"

/* Its keys may have had such values from any stream, and must stay fit to be replayed. */
static bool
has_folded_personal_values(const Consumer *consumer)
{
	return store_query(
			   "SELECT FROM event_store.stored_protections WHERE ($2 IS NULL OR type = ANY ($2))"
			   " AND EXISTS (SELECT FROM (SELECT stream FROM event_store.protected_values"
			   "   UNION ALL SELECT stream FROM event_store.values_in_log) v"
			   "  WHERE $1 IS NULL OR event_store.category(stream) = ANY ($1)) LIMIT 1",
			   ARG_POINTER(TEXTARRAYOID, consumer->category_names),
			   ARG_POINTER(TEXTARRAYOID, consumer->type_names))
			   .count > 0;
}

static Hold
hold_by_reducer(Projection *projection)
{
	const Consumer *consumer = projection->consumer;

	if (!projection_can_resolve(projection) ||
		(projection_stores_rows(projection) && projection_is_stale(projection)))
		return hold_by(consumer, "has code that has changed or is gone", SHOW_PROJECTION);
	if (!projection_is_by_stream(projection) && has_folded_personal_values(consumer))
		return hold_by(consumer, FOLDS_PERSONAL, SHOW_PROJECTION);
	return (Hold){};
}

/*
 * A key that is being replayed may be sent back to its start, and one that follows streams may yet read
 * any of them whole.  A void key can never be replayed, and holds nothing.
 */
static void
read_parked_keys(Reader *reader)
{
	QueryResult parked = store_query(
		"SELECT count(*) > 0, bool_or(staged), min(resume_after) FROM event_store.parked_keys p"
		" WHERE consumer = $1 AND (released OR unkeyed_position <> 0 OR NOT EXISTS ("
		"  SELECT FROM event_store.kept_states k WHERE (k.consumer, k.key, k.kind) = ($1, p.key, 'v')))",
		ARG_INT4(reader->consumer->id));

	reader->any_parked = DatumGetBool(query_value(parked, 0, 0));
	reader->parked_after = DatumGetInt64(query_value(parked, 0, 2));
	if (DatumGetBool(query_value(parked, 0, 1)) || reader->follows)
		reader->parked_after = 0;
}

static Reader *
reader_from(const Consumer *unlocked)
{
	Reader *reader = palloc0(sizeof(Reader));
	Projection *projection =
		unlocked->is_subscription ? NULL : projection_read_if_any(unconstify(Consumer *, unlocked));

	/* A batch that is under way may be making a key follow the stream. */
	reader->follows = projection != NULL && projection->follow_names != NULL;
	consumer_lock(unlocked->id, reader->follows ? ExclusiveLock : ShareLock);

	/* Meanwhile it may have been paused, rebuilt or dropped, but all_consumers holds off definitions. */
	reader->consumer = consumer_with_id(unlocked->id);
	if (reader->consumer == NULL)
		return NULL;
	if (projection != NULL)
		projection->consumer = reader->consumer;
	reader->is_by_stream = projection == NULL || projection_is_by_stream(projection);
	reader->checkpoints = checkpoints_read(reader->consumer);
	read_parked_keys(reader);

	if (reader->consumer->rebuilding)
		reader->of_everything = hold_by(reader->consumer, "is being rebuilt", SHOW_PROJECTION);
	else if (projection != NULL && projection_has(projection, FUNCTION_REDUCER))
		reader->of_everything = hold_by_reducer(projection);
	if (reader->of_everything.cause == NULL && projection != NULL &&
		projection_has(projection, FUNCTION_REDUCER))
	{
		projection_resolve(projection);
		reader->reducer = projection;
	}
	return reader;
}

List *
readers_of_category(text *category)
{
	List *readers = NIL;
	Reader *reader;
	ListCell *cell;

	foreach(cell, all_consumers())
	{
		Consumer *consumer = lfirst(cell);

		if (set_has_name(consumer->categories, category))
			reader = reader_from(consumer);
		else if (consumer_may_hold_anything(consumer))
			*(reader = palloc(sizeof(Reader))) = (Reader){consumer, .is_former = true};
		else
			continue;
		if (reader != NULL)
			readers = lappend(readers, reader);
	}
	return readers;
}

static bool
is_awaited(const Reader *reader, const Event *event)
{
	int slot;

	if (reader->checkpoints == NIL)
		return false;
	if (!reader->is_by_stream)
		return event->position > checkpoints_lowest(reader->checkpoints);
	slot = SLOT_OF_KEY(event->stream);
	return checkpoint_awaits(checkpoint_of_slot(reader->checkpoints, slot), slot, event->position);
}

static bool
is_parked(const Reader *reader, const Event *event)
{
	ParkedKey *parked;

	if (!reader->any_parked || event->position <= reader->parked_after)
		return false;
	if (!reader->is_by_stream)
		return true;
	parked = parked_key_get(reader->consumer->id, event->stream);
	return parked->state != KEY_NOT_PARKED &&
		   (key_is_staged(parked) || event->position > parked->resume_after);
}

static Hold
hold_by_reader(const Reader *reader, const Event *event, bool is_personal)
{
	const Consumer *consumer = reader->consumer;

	if (is_personal && consumer_may_hold_anything(consumer))
		return hold_by(consumer, FOLDS_PERSONAL, SHOW_PROJECTION);
	if (reader->is_former || !set_has_name(consumer->types, event->type) ||
		(event->position <= consumer->start_after && !reader->follows))
		return (Hold){};
	if (reader->of_everything.cause != NULL)
		return reader->of_everything;
	if (is_awaited(reader, event))
		return hold_by(consumer, "has yet to deal with an event",
					   consumer->paused ? "SELECT event_store.resume(%s);" : WAIT_FOR);
	if (is_parked(reader, event))
		return hold_by(consumer, "has a parked key that has yet to deal with an event",
					   SHOW_PARKED);
	if (reader->reducer != NULL && is_personal)
		return hold_by(consumer, FOLDS_PERSONAL, SHOW_PROJECTION);
	return (Hold){};
}

/* Read after the stream's events, so that it shows every timer which was set before one of them. */
static void
look_at_stream(StreamHolds *holds)
{
	holds->is_known = true;
	holds->any_values_in_log = values_in_log_may_exist();
	if (stream_has_timers(holds->stream))
		holds->awaited = store_query("SELECT u, min(since_version) FROM event_store.stored_timers,"
									 " unnest(unless) u WHERE stream = $1 GROUP BY 1",
									 ARG_TEXT(holds->stream));
}

static bool
calls_off_timer(const StreamHolds *holds, const Event *event)
{
	for (uint64 i = 0; i < holds->awaited.count; i++)
		if (event->version > DatumGetInt64(query_value(holds->awaited, i, 1)) &&
			text_equal(DatumGetTextPP(query_value(holds->awaited, i, 0)), event->type))
			return true;
	return false;
}

/*
 * Once the event is gone, forget cannot find the snapshots that were made of it.  So there must be none,
 * and as after a forget, a state that was read before cannot be saved later.
 */
static bool
keep_out_of_snapshots(StreamHolds *holds, const Event *event)
{
	if (!holds->has_locked_snapshots)
		holds->snapshot_version = saved_snapshots_lock(holds->stream);
	holds->has_locked_snapshots = true;
	if (event->version <= holds->snapshot_version)
		return false;
	if (!holds->has_counted_erasure)
		erasure_count_raise(holds->stream);
	holds->has_counted_erasure = true;
	return true;
}

Hold
hold_on_event(List *readers, StreamHolds *holds, const Event *stored)
{
	Hold hold = {};
	bool is_personal;

	if (stored->tags != NULL)
		return (Hold){"an event has tags, which may be a claim of uniqueness"};
	if (!holds->is_known)
		look_at_stream(holds);
	if (calls_off_timer(holds, stored))
		return (Hold){"an event calls off a timer that is not due yet",
					  "SELECT * FROM event_store.timers WHERE unless IS NOT NULL;"};

	is_personal = event_has_personal_values(catalog_get(), stored, holds->any_values_in_log);
	for (int i = 0; i < list_length(readers) && hold.cause == NULL; i++)
		hold = hold_by_reader(list_nth(readers, i), stored, is_personal);
	if (hold.cause == NULL && is_personal && !keep_out_of_snapshots(holds, stored))
		return (Hold){
			"a saved snapshot may have protected values, which forget must be able to find"};
	return hold;
}
