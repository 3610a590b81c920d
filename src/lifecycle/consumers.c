/*
 * consumers.c
 *		What forget, delete_stream and a new upcaster mean for consumers.
 *
 * An erasure locks every consumer whose filter its events pass, and holds the locks until it commits.
 * A batch or a round of snapshots takes its MVCC snapshot under that lock.  So it has either committed
 * before, and its copies are removed here, or it starts afterwards and never sees the data.  For an
 * inline projection the locks on the streams do the same, and for a new consumer erasure_wait_out.
 *
 * Snapshots, staged rows and error texts are removed at once.  The keys that the events have fed are
 * sent back to their first event, as by rebuild_key, and projection/erased_rows.c makes sure that
 * their old rows go even if that replay fails.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "append/append.h"
#include "consumer/parking.h"
#include "core/arguments.h"
#include "core/lock.h"
#include "core/query.h"
#include "core/subtransaction.h"
#include "core/text.h"
#include "lifecycle/consumers.h"
#include "lifecycle/fed_keys.h"
#include "projection/differences.h"
#include "projection/erased_rows.h"
#include "projection/generation.h"
#include "projection/kept_states.h"
#include "projection/snapshot_table.h"
#include "projection/statistics.h"
#include "types/values_in_log.h"

/* The search blocks appends, so after this many events a consumer is assumed to have read the type. */
#define MAX_UPCAST_SEARCH 100000

/* In order of id, which is the order for locking.  They may be dropped, but no filter can change. */
List *
all_consumers(void)
{
	List *consumers = NIL;
	QueryResult found;

	definitions_wait_out();
	log_lock_for_writing();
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

static bool
has_key_function(const AffectedConsumer *affected)
{
	return affected->projection != NULL && projection_has(affected->projection, FUNCTION_KEY);
}

/* Is this consumer's own handler erasing?  Its batch then overwrites the checkpoint's failure. */
static bool
is_our_caller(const AffectedConsumer *affected)
{
	return affected->projection != NULL &&
		   store_holds_lock(STORE_LOCK_CONSUMER, affected->consumer->id, ShareLock);
}

/*
 * Only transactions with older snapshots read this count, and any change tells them enough.  So it
 * is raised once in a transaction, or each erasure would have to pass all the row's earlier versions.
 */
static void
count_erasure(int32 id)
{
	static FullTransactionId top_level;
	static TransactionId writer; /* the first subtransaction of it that raised any */
	static Bitmapset *raised;	 /* the consumers whose counts that one has raised */
	MemoryContext caller;

	if (!FullTransactionIdEquals(top_level, GetTopFullTransactionId()) ||
		!TransactionIdIsCurrentTransactionId(writer))
	{
		top_level = GetTopFullTransactionId();
		writer = GetCurrentTransactionId();
		raised = NULL;
	}
	if (bms_is_member(id, raised))
		return;
	store_query("UPDATE event_store.consumers SET erasures = erasures + 1 WHERE id = $1",
				ARG_INT4(id));

	/* Another subtransaction's update could be rolled back without our noticing. */
	caller = MemoryContextSwitchTo(TopTransactionContext);
	if (writer == GetCurrentTransactionId())
		raised = bms_add_member(raised, id);
	MemoryContextSwitchTo(caller);
}

static void
scrub_parked_keys(const AffectedConsumer *affected, List *keys)
{
	int32 id = affected->consumer->id;
	bool deletes = affected->events == NIL;
	text *scrubbed = cstring_to_text(SCRUBBED_MESSAGE);
	ListCell *cell;

	/* A deleted stream's key stays parked only if it has a row to be rebuilt. */
	foreach(cell, keys)
	{
		ParkedKey *parked = parked_key_get(id, lfirst(cell));

		if (deletes && !projection_stores_rows(affected->projection))
			parked_key_remove(parked);
		else if (parked->failure.message != NULL)
		{
			parked->failure.message = scrubbed;
			parked_key_save(parked);
		}
	}

	if (has_key_function(affected))
		foreach(cell, affected->streams)
			store_query(deletes ? "DELETE FROM event_store.parked_keys"
								  " WHERE consumer = $1 AND key = $2 AND unkeyed_position > 0"
								: "UPDATE event_store.parked_keys SET error = '" SCRUBBED_MESSAGE
								  "'"
								  " WHERE consumer = $1 AND key = $2 AND unkeyed_position > 0",
						ARG_INT4(id), ARG_TEXT(lfirst(cell)));

	/* A key that failed as it began to follow a stream has no link to it, apart from its message. */
	if (affected->is_followed)
		store_query("UPDATE event_store.parked_keys SET error = $2"
					" WHERE consumer = $1 AND position > 0 AND error <> $2",
					ARG_INT4(id), ARG_TEXT(scrubbed));
}

/*
 * An error's message can quote the event or the key's state, so it is replaced.  Where the key may
 * itself be erased data, a checkpoint's failure is cleared instead, and the next batch finds out
 * whether the event still fails.
 */
static void
scrub_errors(const AffectedConsumer *affected)
{
	QueryArgument id = ARG_INT4(affected->consumer->id);
	List *names = list_concat_copy(affected->streams, affected->keys);
	ArrayType *keys = text_array(names);

	scrub_parked_keys(affected, names);
	if (is_our_caller(affected))
		return;

	if (affected->events == NIL || has_key_function(affected))
		store_query("UPDATE event_store.checkpoints SET failed = false, sqlstate = NULL,"
					" error = NULL, error_position = NULL, error_key = NULL"
					" WHERE consumer = $1 AND error_key = ANY ($2)",
					id, ARG_POINTER(TEXTARRAYOID, keys));
	store_query("UPDATE event_store.checkpoints SET error = '" SCRUBBED_MESSAGE
				"' WHERE consumer = $1"
				" AND error IS NOT NULL AND ($3 OR error_key IS NULL OR error_key = ANY ($2))",
				id, ARG_POINTER(TEXTARRAYOID, keys), ARG_BOOL(affected->is_followed));
}

/*
 * A deleted stream's kept state goes with it.  A row that cannot be replayed without it stays, unless
 * it may hold the stream's personal values, which forget could no longer find.
 */
static void
keep_lost_rows(AffectedConsumer *affected)
{
	int32 id = affected->consumer->id;
	int lost_count = 0;
	ListCell *cell;

	if (!kept_states_exist(id))
		return;
	if (projection_is_by_stream(affected->projection))
		kept_state_remove(id, linitial(affected->streams));
	if (affected->may_hold_personal_values)
		return;
	affected->keys = keys_without_repeats(affected->keys);
	foreach(cell, affected->keys)
		if (kept_state_find(id, lfirst(cell), LATEST_ROWS).kind == KEPT_LOST)
		{
			affected->keys = foreach_delete_current(affected->keys, cell);
			lost_count++;
		}
	if (lost_count > 0)
		ereport(
			WARNING,
			errmsg_plural("%s keeps %d row that the deleted stream has fed",
						  "%s keeps %d rows that the deleted stream has fed", lost_count,
						  consumer_label(affected->consumer), lost_count),
			errdetail("A replay would need events that have been truncated."),
			errhint("To fold only the events that are left, call rebuild with partial => true."));
}

void
consumers_clean(List *affected_consumers)
{
	ListCell *cell;
	ListCell *stream;

	generations_sweep(ALL_RETIRED);
	foreach(cell, affected_consumers)
	{
		AffectedConsumer *affected = lfirst(cell);
		bool stores_rows = projection_stores_rows(affected->projection);

		if (stores_rows)
			fed_keys_find_after(affected);
		count_erasure(affected->consumer->id);
		scrub_errors(affected);
		if (affected->projection != NULL)
			foreach(stream, affected->streams)
				state_snapshots_void(affected->projection, lfirst(stream));
		if (affected->projection != NULL && affected->events == NIL)
			keep_lost_rows(affected);
		if (stores_rows)
		{
			statistics_outdate(consumer_identity(affected->consumer));
			differences_forget(affected->consumer);
			fed_keys_restart(affected);
			erased_rows_clean(affected->projection, affected->keys);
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

static bool
may_hold(const Consumer *consumer, const text *stream)
{
	return consumer_may_hold_anything(consumer) ||
		   set_has_category_of(consumer->categories, stream);
}

/* The events' types are looked up when a consumer first needs them, and kept in the array. */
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
		if (!consumer_may_hold_anything(consumer) && types[i] != NULL &&
			!set_has_name(consumer->types, types[i]))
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

		if (affected->consumer->replaces == 0 &&
			(affected->projection == NULL ||
			 projection_has(affected->projection, FUNCTION_HANDLER)))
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

static bool
may_have_folded_personal_values(const Consumer *consumer, text *stream)
{
	EventCursor *cursor = cursor_open_stored_stream(stream);
	bool any_in_log = values_in_log_may_exist();
	bool reads_all = consumer_may_hold_anything(consumer);
	const Event *event;

	while ((event = cursor_next(cursor)) != NULL)
		if ((reads_all || set_has_name(consumer->types, event->type)) &&
			event_has_personal_values(catalog_get(), event, any_in_log))
			break;
	cursor_close(cursor);
	return event != NULL;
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
	foreach(cell, found)
	{
		AffectedConsumer *affected = lfirst(cell);

		/* This reads the stream, and matters only where a cut has left its mark. */
		if (affected->projection != NULL && kept_states_exist(affected->consumer->id))
			affected->may_hold_personal_values =
				may_have_folded_personal_values(affected->consumer, stream);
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
