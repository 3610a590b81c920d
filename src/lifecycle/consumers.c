/*
 * consumers.c
 *		What forget, delete_stream and a new upcaster mean for consumers.
 *
 * An erasure locks each consumer that its events pass the filter of, until it commits.  A batch or
 * a round of snapshots takes its MVCC snapshot under that lock, so it has either committed, and is
 * cleaned up after here, or never sees the data.  Appends stand in the same way with an inline
 * projection, through their streams, and a new definition through erasure_wait_out.
 *
 * Snapshots, staged rows and error texts go at once.  The keys that were fed are started again like
 * those of rebuild_key, and projection/erased_rows.c sees to it that their old rows go, come what may.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "append/append.h"
#include "consumer/failure.h"
#include "core/lock.h"
#include "core/query.h"
#include "core/subtransaction.h"
#include "core/text.h"
#include "lifecycle/consumers.h"
#include "lifecycle/fed_keys.h"
#include "projection/erased_rows.h"
#include "projection/snapshot_table.h"

/* Appends are locked out while we search, so beyond this an upcaster is taken to matter. */
#define MAX_UPCAST_SEARCH 100000

/* In order of id.  No filter changes until we commit, but a consumer may be dropped. */
static List *
all_consumers(void)
{
	List *consumers = NIL;
	QueryResult found;
	Log log;

	/* Whoever defines an inline projection locks appends out first, so this is the order. */
	log_open(&log, RowExclusiveLock);
	log_close(&log);
	store_lock(STORE_LOCK_CONSUMER, ALL_CONSUMERS, ExclusiveLock);

	found = store_query_plain("SELECT id FROM event_store.consumers ORDER BY id");
	for (uint64 i = 0; i < found.count; i++)
	{
		Consumer *consumer = consumer_with_id(DatumGetInt32(query_value(found, i, 0)));

		if (consumer != NULL)
			consumers = lappend(consumers, consumer);
	}
	return consumers;
}

static void
resolve(void *projection)
{
	projection_resolve(projection);
}

static List *
add_affected(List *found, int32 id, List *events, List *streams)
{
	AffectedConsumer *affected = palloc(sizeof(AffectedConsumer));

	consumer_lock(id, ExclusiveLock);
	*affected = (AffectedConsumer){consumer_with_id(id), .events = events, .streams = streams};
	if (affected->consumer == NULL)
		return found;
	if (!affected->consumer->is_subscription)
		affected->projection = projection_read(affected->consumer);

	if (projection_stores_rows(affected->projection))
	{
		if (affected->projection->mode == MODE_INLINE)
			hold_streams(streams);
		affected->is_resolved =
			attempt(resolve, affected->projection, CurrentMemoryContext) == NULL;
		fed_keys_find_before(affected);
	}
	return lappend(found, affected);
}

static ArrayType *
text_array(List *names)
{
	Datum *elements = palloc(list_length(names) * sizeof(Datum));

	for (int i = 0; i < list_length(names); i++)
		elements[i] = PointerGetDatum(list_nth(names, i));
	return construct_array(elements, list_length(names), TEXTOID, -1, false, TYPALIGN_INT);
}

/* A handler that erases does so in a batch, which is about to save its checkpoint. */
static bool
is_our_caller(const AffectedConsumer *affected)
{
	return affected->projection != NULL &&
		   store_holds_lock(STORE_LOCK_CONSUMER, affected->consumer->id, ShareLock);
}

/*
 * A message can quote its key's state as well as its event.  Where the key may itself be erased
 * data, the failure is cleared instead, and the next batch finds out whether it still fails.  A key
 * that failed as it began to follow a stream has left no trace of that but its message.
 */
static void
scrub_errors(const AffectedConsumer *affected)
{
	bool deletes = affected->events == NIL;
	bool keys_are_data = affected->projection && projection_has(affected->projection, FUNCTION_KEY);
	QueryArgument id = ARG_INT4(affected->consumer->id);
	ArrayType *streams = text_array(affected->streams);
	ArrayType *keys = text_array(list_concat_copy(affected->streams, affected->keys));

	store_query("UPDATE event_store.consumers SET erasures = erasures + 1 WHERE id = $1", id);
	if (deletes)
		store_query("DELETE FROM event_store.parked_keys WHERE consumer = $1 AND key = ANY ($2)"
					" AND (unkeyed_position <> 0 OR NOT $3)",
					id, ARG_POINTER(TEXTARRAYOID, streams),
					ARG_BOOL(projection_stores_rows(affected->projection)));
	store_query("UPDATE event_store.parked_keys SET error = '" SCRUBBED_MESSAGE "'"
				" WHERE consumer = $1 AND ($3 OR key = ANY ($2)) AND error IS NOT NULL",
				id, ARG_POINTER(TEXTARRAYOID, keys), ARG_BOOL(affected->is_followed));
	if (is_our_caller(affected))
		return;

	if (deletes || keys_are_data)
		store_query("UPDATE event_store.checkpoints SET failed = false, sqlstate = NULL,"
					" error = NULL, error_position = NULL, error_key = NULL"
					" WHERE consumer = $1 AND error_key = ANY ($2)",
					id, ARG_POINTER(TEXTARRAYOID, keys));
	store_query("UPDATE event_store.checkpoints SET error = '" SCRUBBED_MESSAGE
				"' WHERE consumer = $1"
				" AND error IS NOT NULL AND ($3 OR error_key IS NULL OR error_key = ANY ($2))",
				id, ARG_POINTER(TEXTARRAYOID, keys), ARG_BOOL(affected->is_followed));
}

void
consumers_clean(List *affected_consumers)
{
	ListCell *cell;
	ListCell *stream;

	foreach(cell, affected_consumers)
	{
		AffectedConsumer *affected = lfirst(cell);
		bool stores_rows = projection_stores_rows(affected->projection);

		if (stores_rows)
			fed_keys_find_after(affected);
		scrub_errors(affected);
		if (affected->projection != NULL)
			foreach(stream, affected->streams)
				state_snapshots_void(affected->projection, lfirst(stream));
		if (stores_rows)
		{
			fed_keys_restart(affected);
			erasures_settle(affected->projection);
		}
	}
}

static text *
type_of(const ForgottenEvent *forgotten)
{
	EventFilter filter = ALL_EVENTS;
	Event *event;

	filter.stream = forgotten->stream;
	filter.from_version = filter.to_version = forgotten->version;
	event = first_event(filter, LATEST_ROWS);
	return event != NULL ? event->type : NULL;
}

/* The rows that a rebuild is to replace may have come through another filter. */
static bool
may_hold(const Consumer *consumer, const text *stream)
{
	return consumer->rebuilding || set_has_category_of(consumer->categories, stream);
}

/* Types are looked up as the first consumer needs them. */
static List *
add_if_it_reads(List *found, const Consumer *consumer, const ForgottenEvent *events, text **types,
				int64 count)
{
	List *read = NIL;
	List *streams = NIL;

	for (int64 i = 0; i < count; i++)
	{
		const ForgottenEvent *event = &events[i];

		if (!may_hold(consumer, event->stream))
			continue;
		if (consumer->types != NULL && types[i] == NULL)
			types[i] = type_of(event);
		if (!consumer->rebuilding && types[i] != NULL && !set_has_name(consumer->types, types[i]))
			continue;
		read = lappend(read, unconstify(ForgottenEvent *, event));
		if (streams == NIL || !text_equal(llast(streams), event->stream))
			streams = lappend(streams, event->stream);
	}
	return read != NIL ? add_affected(found, consumer->id, read, streams) : found;
}

void
consumers_warn_of_copies(List *affected_consumers)
{
	StringInfoData names;
	ListCell *cell;

	initStringInfo(&names);
	foreach(cell, affected_consumers)
	{
		AffectedConsumer *affected = lfirst(cell);

		if (affected->projection == NULL || projection_has(affected->projection, FUNCTION_HANDLER))
			appendStringInfo(&names, "%s%s", names.len > 0 ? ", " : "",
							 consumer_label(affected->consumer));
	}
	if (names.len > 0)
		ereport(WARNING, errmsg("forgotten values may have been copied by %s", names.data),
				errhint("The store cannot clean what handlers and subscribers write. Erase the "
						"values there, or rebuild the handler."));
}

List *
consumers_of_events(const ForgottenEvent *events, int64 count)
{
	List *found = NIL;
	text **types;
	ListCell *cell;

	types = palloc_extended(count * sizeof(text *), MCXT_ALLOC_HUGE | MCXT_ALLOC_ZERO);
	foreach(cell, all_consumers())
		found = add_if_it_reads(found, lfirst(cell), events, types, count);
	return found;
}

List *
consumers_of_stream(text *stream)
{
	List *found = NIL;
	ListCell *cell;

	foreach(cell, all_consumers())
	{
		Consumer *consumer = lfirst(cell);

		if (may_hold(consumer, stream))
			found = add_affected(found, consumer->id, NIL, list_make1(stream));
	}
	return found;
}

static bool
may_have_read(const Consumer *consumer, text *type)
{
	EventFilter filter = consumer_filter(consumer);
	EventCursor *cursor;
	bool possible;

	if (!set_has_name(consumer->types, type))
		return false;
	filter.types = set_of_names(&type, 1);
	filter.as_stored = true;
	filter.scan_limit = MAX_UPCAST_SEARCH;
	cursor = cursor_open(&filter, LATEST_ROWS);
	possible = cursor_next(cursor) != NULL || !cursor_is_exhausted(cursor);
	cursor_close(cursor);
	return possible;
}

void
consumers_note_upcaster(text *type)
{
	ListCell *cell;

	foreach(cell, all_consumers())
	{
		Consumer *consumer = lfirst(cell);

		if (consumer->is_subscription || !may_have_read(consumer, type))
			continue;
		consumer_lock(consumer->id, ExclusiveLock);
		state_snapshots_remove_all(consumer->id);
		projection_mark_stale(consumer->id);
	}
}
