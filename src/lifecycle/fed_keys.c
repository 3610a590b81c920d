/*
 * fed_keys.c
 *		Finding the keys that erased events have fed, and starting them again.
 *
 * Table key_sources names every key that a stream has fed.  If many subjects share the stream, that
 * is far more than the erased events have fed.  So as long as the key function is the one that built
 * the rows, it is run on just those events instead.  It is run on them again after the erasure, since
 * they may then belong to other keys.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "consumer/erased_keys.h"
#include "consumer/failure.h"
#include "core/query.h"
#include "core/subtransaction.h"
#include "lifecycle/fed_keys.h"
#include "model/code.h"
#include "projection/merge.h"
#include "projection/sources.h"

/* A loop over a list as the projection's owner, which can be resumed after an item has failed. */
typedef struct OwnerLoop
{
	AffectedConsumer *affected;
	List *items;
	void (*visit)(struct OwnerLoop *loop, Code *code, void *item);
	int next;
	bool entered;
	List *found; /* of KeyedEvent */
} OwnerLoop;

typedef struct KeyedEvent
{
	int index; /* among the consumer's erased events */
	List *keys;
} KeyedEvent;

static void
visit_remaining(void *arg)
{
	OwnerLoop *loop = arg;
	Code *code = code_enter(loop->affected->projection, AccessShareLock);

	loop->entered = true;
	PushCopiedSnapshot(GetLatestSnapshot());
	for (; loop->next < list_length(loop->items); loop->next++)
	{
		code_reset(code);
		loop->visit(loop, code, list_nth(loop->items, loop->next));
	}
	PopActiveSnapshot();
	code_leave(code);
}

/* Returns the error of the next item that fails, or NULL at the end.  The caller steps past it. */
static ErrorData *
next_failure(OwnerLoop *loop)
{
	ErrorData *error;

	if (!loop->affected->is_resolved)
		return NULL;
	loop->entered = false;
	error = attempt(visit_remaining, loop, CurrentMemoryContext);
	rethrow_if_passing(error);
	loop->affected->is_resolved = loop->entered;
	return loop->entered ? error : NULL;
}

static void
ask_key_function(OwnerLoop *loop, Code *code, void *item)
{
	const ForgottenEvent *forgotten = item;
	EventFilter filter = consumer_filter(loop->affected->consumer);
	EventCursor *cursor;
	const Event *event;

	filter.categories = code->projection->categories;
	filter.stream = forgotten->stream;
	filter.from_version = filter.to_version = forgotten->version;
	cursor = cursor_open(&filter, GetActiveSnapshot());
	if ((event = cursor_next(cursor)) != NULL)
	{
		KeyedEvent *keyed = palloc(sizeof(KeyedEvent));

		*keyed = (KeyedEvent){loop->next, code_find_keys(code, event)};
		loop->found = lappend(loop->found, keyed);
		loop->affected->keys = list_concat(loop->affected->keys, keyed->keys);
	}
	cursor_close(cursor);
}

/* Returns whether it has found all the keys that those events have fed. */
static bool
find_keys_by_function(AffectedConsumer *affected)
{
	OwnerLoop loop = {affected, affected->events, ask_key_function};
	bool any_failed = false;
	ListCell *cell;

	for (; next_failure(&loop) != NULL; loop.next++)
		any_failed = true;
	affected->had_a_key = palloc0(list_length(affected->events) * sizeof(bool));
	foreach(cell, loop.found)
		affected->had_a_key[((KeyedEvent *) lfirst(cell))->index] = true;
	return affected->is_resolved && !any_failed && !affected->consumer->has_older_rows &&
		   !projection_is_stale(affected->projection);
}

/* The keys that have failed at an event of the stream.  A failure leaves no row in key_sources. */
static List *
keys_that_failed_in(const AffectedConsumer *affected, const text *stream)
{
	QueryResult found = store_query(
		"SELECT f.key FROM event_store.read_stream($2, raw => true) e,"
		" LATERAL (SELECT key FROM event_store.parked_keys"
		"   WHERE consumer = $1 AND position = e.position AND unkeyed_position = 0"
		"  UNION ALL SELECT key FROM event_store.skips"
		"   WHERE consumer = $1 AND position = e.position AND NOT every_key"
		"  UNION ALL SELECT error_key FROM event_store.checkpoints"
		"   WHERE consumer = $1 AND error_position = e.position AND error_key IS NOT NULL OFFSET 0) f"
		" WHERE EXISTS (SELECT FROM event_store.parked_keys WHERE consumer = $1 AND position > 0)"
		" OR EXISTS (SELECT FROM event_store.skips WHERE consumer = $1)"
		" OR EXISTS (SELECT FROM event_store.checkpoints WHERE consumer = $1 AND error_key IS NOT NULL)",
		ARG_INT4(affected->consumer->id), ARG_TEXT(stream));
	List *keys = NIL;

	for (uint64 i = 0; i < found.count; i++)
		keys = lappend(keys, DatumGetTextPP(query_value(found, i, 0)));
	return keys;
}

void
fed_keys_find_before(AffectedConsumer *affected)
{
	const Projection *projection = affected->projection;
	bool has_function = projection_has(projection, FUNCTION_KEY);
	NameSet *own = category_set(projection->category_names, "categories");
	NameSet *followed = category_set(projection->follow_names, "follows");
	bool is_exact = has_function && affected->events != NIL && find_keys_by_function(affected);
	Sources *sources;
	ListCell *cell;

	sources = sources_open(projection);
	foreach(cell, affected->streams)
	{
		text *stream = lfirst(cell);
		bool is_followed = followed != NULL && set_has_category_of(followed, stream);

		/* Older rows may have been keyed by stream. */
		if (consumer_may_hold_anything(affected->consumer) ||
			(!has_function && set_has_category_of(own, stream)))
			affected->keys = lappend(affected->keys, stream);
		affected->keys = list_concat(
			affected->keys, sources_keys_fed_by(sources, stream, is_exact && !is_followed));
		affected->is_followed |= is_followed;
		if (is_followed || (has_function && !is_exact))
			affected->keys = list_concat(affected->keys, keys_that_failed_in(affected, stream));
	}
	sources_close(sources);
}

/* An event whose only key has been forgotten is skipped, since no retry would bring the key back. */
static void
skip_if_keyless(const AffectedConsumer *affected, int index, const ErrorData *error)
{
	const ForgottenEvent *event = list_nth(affected->events, index);

	if (affected->had_a_key[index] && error->sqlerrcode == ERRCODE_NULL_VALUE_NOT_ALLOWED &&
		!get_func_retset(affected->projection->functions[FUNCTION_KEY]))
		skip_record(affected->consumer->id, event->position, event->stream, true);
}

void
fed_keys_find_after(AffectedConsumer *affected)
{
	OwnerLoop loop = {affected, affected->events, ask_key_function};
	ErrorData *error;
	Sources *sources;
	ListCell *cell;
	ListCell *key;

	if (affected->events == NIL || !projection_has(affected->projection, FUNCTION_KEY))
		return;
	for (; (error = next_failure(&loop)) != NULL; loop.next++)
		skip_if_keyless(affected, loop.next, error);

	/* The events may belong to other keys now, and without the key function nobody can tell. */
	if (!affected->is_resolved)
		projection_mark_stale(affected->consumer->id);

	sources = sources_open(affected->projection);
	foreach(cell, loop.found)
	{
		KeyedEvent *keyed = lfirst(cell);
		ForgottenEvent *event = list_nth(affected->events, keyed->index);

		foreach(key, keyed->keys)
			sources_note(sources, lfirst(key), event->stream);
	}
	sources_close(sources);
	CommandCounterIncrement();
}

static void
parse_key(OwnerLoop *loop, Code *code, void *key)
{
	(void) key_to_values(code->model->key, key);
}

/* A key that the table cannot hold, such as too long a name, has no row to replace. */
static void
restart(const Projection *projection, Sources *sources, text *key, bool may_have_row)
{
	int32 consumer = projection->consumer->id;
	ParkedKey *parked = parked_key_get(consumer, key);

	restart_key(projection, parked);
	if (!may_have_row)
		parked->state = KEY_RELEASED;
	parked_key_save(parked);
	sources_outdate_key(sources, key);
	erased_key_set(consumer, key, may_have_row ? ERASURE_WAITING : ERASURE_ROW_REMOVED, 0);
}

void
fed_keys_restart(AffectedConsumer *affected)
{
	OwnerLoop loop = {affected, keys_without_repeats(affected->keys), parse_key};
	Bitmapset *unfit = NULL;
	Sources *sources;
	ListCell *cell;

	for (; next_failure(&loop) != NULL; loop.next++)
		unfit = bms_add_member(unfit, loop.next);
	affected->keys = loop.items;
	sources = sources_open(affected->projection);
	foreach(cell, affected->keys)
		restart(affected->projection, sources, lfirst(cell),
				!bms_is_member(foreach_current_index(cell), unfit));
	sources_close(sources);
}
