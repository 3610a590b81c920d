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
#include "lifecycle/consumers.h"
#include "lifecycle/holds.h"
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
 * any of them whole.  A key that waits for truncated events would wait for ever, and holds nothing.
 */
static void
read_parked_keys(Reader *reader, const Projection *projection)
{
	QueryResult parked = store_query(
		"SELECT count(*) > 0, bool_or(staged), min(resume_after) FROM event_store.parked_keys"
		" WHERE consumer = $1 AND (released OR sqlstate IS DISTINCT FROM 'VE009')",
		ARG_INT4(reader->consumer->id));

	reader->any_parked = DatumGetBool(query_value(parked, 0, 0));
	reader->parked_after = DatumGetInt64(query_value(parked, 0, 2));
	if (DatumGetBool(query_value(parked, 0, 1)) ||
		(projection != NULL && projection->follow_names != NULL))
		reader->parked_after = 0;
}

static Reader *
reader_from(const Consumer *unlocked)
{
	Reader *reader = palloc0(sizeof(Reader));
	Projection *projection =
		unlocked->is_subscription ? NULL : projection_read_if_any(unconstify(Consumer *, unlocked));

	/* A batch that is under way may be making a key follow the stream. */
	consumer_lock(unlocked->id, projection != NULL && projection->follow_names != NULL
									? ExclusiveLock
									: ShareLock);
	reader->consumer = consumer_with_id(unlocked->id);
	if (reader->consumer == NULL)
		return NULL;
	projection = unlocked->is_subscription ? NULL : projection_read(reader->consumer);
	reader->is_by_stream = projection == NULL || projection_is_by_stream(projection);
	reader->checkpoints = checkpoints_read(reader->consumer);
	read_parked_keys(reader, projection);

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
		if (set_has_name(((Consumer *) lfirst(cell))->categories, category) &&
			(reader = reader_from(lfirst(cell))) != NULL)
			readers = lappend(readers, reader);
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
hold_by_reader(const Reader *reader, const Event *event)
{
	const Consumer *consumer = reader->consumer;
	bool may_be_followed = reader->reducer != NULL && reader->reducer->follows != NULL;

	if (!set_has_name(consumer->types, event->type) ||
		(event->position <= consumer->start_after && !may_be_followed))
		return (Hold){};
	if (reader->of_everything.cause != NULL)
		return reader->of_everything;
	if (is_awaited(reader, event))
		return hold_by(consumer, "has yet to deal with an event",
					   consumer->paused ? "SELECT event_store.resume(%s);" : WAIT_FOR);
	if (is_parked(reader, event))
		return hold_by(consumer, "has a parked key that has yet to deal with an event",
					   SHOW_PARKED);
	if (reader->reducer != NULL && event_has_personal_values(catalog_get(), event))
		return hold_by(consumer, FOLDS_PERSONAL, SHOW_PROJECTION);
	return (Hold){};
}

Hold
hold_on_event(List *readers, const Event *stored)
{
	Hold hold = {};

	if (stored->tags != NULL)
		return (Hold){"an event has tags, which may be a claim of uniqueness"};
	for (int i = 0; i < list_length(readers) && hold.cause == NULL; i++)
		hold = hold_by_reader(list_nth(readers, i), stored);
	return hold;
}
