/*
 * truncate.c
 *		Removing streams' earliest events, and keeping their effects.
 *
 * The cuts are first worked out, then each reducer keeps what it needs of their events, and only then
 * do those go.  Nothing locks the streams, so appends go on.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "archive/directory.h"
#include "core/arguments.h"
#include "core/durability.h"
#include "core/lock.h"
#include "core/query.h"
#include "core/text_table.h"
#include "lifecycle/erase.h"
#include "lifecycle/removal.h"
#include "lifecycle/truncate.h"
#include "state/stream_fold.h"

typedef struct LastOfType
{
	text *type;
	int64 position;
} LastOfType;

void
truncation_start(Truncation *truncation, text *category, bool is_by_policy)
{
	*truncation = (Truncation){category, is_by_policy};
	log_open(&truncation->log, RowExclusiveLock);
}

static void
note_type(Truncation *truncation, const Event *event)
{
	LastOfType *last;
	bool found;

	if (truncation->types == NULL)
		truncation->types = text_table_create("truncated types", sizeof(LastOfType));
	last = hash_search(truncation->types, &event->type, HASH_ENTER, &found);
	if (!found)
		*last = (LastOfType){text_copy(event->type)};
	last->position = Max(last->position, event->position);
}

static Hold
hold_within(Truncation *truncation, const CutLimits *limits, StreamHolds *holds, const Event *event)
{
	/* A policy that finds nothing to remove locks no consumer. */
	if (!truncation->has_readers)
	{
		/* This waits for timers that are being set: see timer/README.md. */
		store_lock(STORE_LOCK_CUT, name_key(truncation->category), ExclusiveLock);
		truncation->readers = readers_of_category(truncation->category);
	}
	truncation->has_readers = true;

	if ((event->flags & EVENT_ID_GIVEN) && event->recorded_at > limits->given_ids_before)
		return (Hold){
			"an event is under a day old, and a retry must find the id that it was given"};
	return hold_on_event(truncation->readers, holds, event);
}

Cut
truncation_add(Truncation *truncation, text *stream, CutLimits limits)
{
	EventCursor *cursor = cursor_open_stored_stream(stream);
	Cut cut = {stream, .next_recorded_at = DT_NOEND};
	StreamHolds holds = {stream};
	const Event *event;

	while ((event = cursor_next(cursor)) != NULL)
	{
		bool is_due =
			event->version < limits.before_version || event->recorded_at < limits.recorded_before;

		cut.has_more = is_due && cut.count == limits.max_count;
		if (!is_due || cut.has_more ||
			(cut.hold = hold_within(truncation, &limits, &holds, event)).cause != NULL)
		{
			cut.next_recorded_at = event->recorded_at;
			break;
		}
		note_type(truncation, event);
		cut.last_version = event->version;
		cut.count++;
	}
	cursor_close(cursor);
	if (cut.count > 0)
		truncation->cuts =
			lappend(truncation->cuts, memcpy(palloc(sizeof(Cut)), &cut, sizeof(Cut)));
	return cut;
}

static void
keep_state(Code *code, const Cut *cut)
{
	const Projection *projection = code->projection;
	StreamFold fold = {code, cut->stream, cut->last_version, DT_NOEND};
	const Event *event;
	KeptState kept;

	if (!stream_fold_try_open(&fold, GetActiveSnapshot()))
		return;
	kept = fold.kept;
	kept.recorded_at = fold.start.recorded_at;
	while ((event = stream_fold_next(&fold)) != NULL)
	{
		kept.position = event->position;
		kept.version = event->version;
		kept.recorded_at = Max(kept.recorded_at, event->recorded_at);
		stream_fold_apply(&fold, event);
	}
	stream_fold_close(&fold);
	if (kept.version == fold.kept.version)
		return;

	kept.kind = KEPT_STATE;
	kept.state = fold.row != NULL ? kept_text_of_row(code->model, fold.row) : NULL;
	kept_state_save(&kept);

	/* No fold can start from these any more. */
	if (projection->snapshot_every != 0)
		store_query("DELETE FROM event_store.projection_snapshots"
					" WHERE consumer = $1 AND stream = $2 AND version <= $3",
					ARG_INT4(kept.consumer), ARG_TEXT(cut->stream), ARG_INT8(kept.version));
}

static void
mark_lost(int32 consumer, List *keys)
{
	ListCell *cell;

	foreach(cell, keys)
	{
		KeptState kept = kept_state_find(consumer, lfirst(cell), LATEST_ROWS);

		if (kept.kind == KEPT_NOTHING || kept.kind == KEPT_STATE)
			kept_state_save(&(KeptState){consumer, kept.key, KEPT_LOST, .row = kept.row});
	}
}

/* Neighbouring events mostly have the same key, which is then looked up once. */
static void
mark_keys_of_events(Code *code, const Cut *cut)
{
	EventFilter filter = consumer_filter(code->projection->consumer);
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "keys", ALLOCSET_DEFAULT_SIZES);
	text *marked = NULL;
	EventCursor *cursor;
	const Event *event;

	filter.categories = code->projection->categories;
	filter.stream = cut->stream;
	filter.to_version = cut->last_version;
	cursor = cursor_open(&filter, GetActiveSnapshot());
	while ((event = cursor_next(cursor)) != NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(scratch);
		List *keys = code_find_keys(code, event);
		bool is_new =
			list_length(keys) != 1 || marked == NULL || !text_equal(linitial(keys), marked);

		if (is_new)
			mark_lost(code->projection->consumer->id, keys);
		MemoryContextSwitchTo(caller);
		if (is_new && keys != NIL)
			marked = text_copy(linitial(keys));
		MemoryContextReset(scratch);
		code_reset(code);
	}
	cursor_close(cursor);
}

/* Where the key function cannot tell, all the keys that the stream has ever fed count as lost. */
static void
mark_lost_keys(Code *code, const Cut *cut)
{
	const Projection *projection = code->projection;
	int32 consumer = projection->consumer->id;
	bool is_own = set_has_category_of(projection->categories, cut->stream);
	bool has_function = projection_has(projection, FUNCTION_KEY);
	Parking parking;

	parking_open(&parking, consumer);
	parking_close(&parking);
	if (is_own && !has_function)
		mark_lost(consumer, list_make1(cut->stream));
	if (has_function && !parking.any_skipped && !projection->consumer->has_older_rows &&
		(projection->follows == NULL || !set_has_category_of(projection->follows, cut->stream)))
		mark_keys_of_events(code, cut);
	else
	{
		Sources *sources = sources_open(projection);

		mark_lost(consumer, sources_keys_fed_by(sources, cut->stream, false));
		sources_close(sources);
	}
}

static void
keep_effects(Truncation *truncation, const Reader *reader)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "cut", ALLOCSET_DEFAULT_SIZES);
	Code *code;
	ListCell *cell;

	if (reader->reducer->snapshot_every != 0)
		store_lock(STORE_LOCK_PARTITION,
				   PARTITION_LOCK_KEY(reader->consumer->id, SNAPSHOT_PARTITION), ExclusiveLock);
	truncation->failed_reader = reader;
	code = code_enter(reader->reducer, AccessShareLock);
	PushCopiedSnapshot(GetLatestSnapshot());
	foreach(cell, truncation->cuts)
	{
		MemoryContext caller = MemoryContextSwitchTo(scratch);
		const Cut *cut = lfirst(cell);

		truncation->failed_stream = cut->stream;
		if (reader->is_by_stream)
			keep_state(code, cut);
		else
			mark_lost_keys(code, cut);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
	}
	PopActiveSnapshot();
	code_leave(code);
	truncation->failed_reader = NULL;
	truncation->failed_stream = NULL;
}

static void
record_types(const Truncation *truncation)
{
	HASH_SEQ_STATUS scan;
	LastOfType *last;

	hash_seq_init(&scan, truncation->types);
	while ((last = hash_seq_search(&scan)) != NULL)
		store_query(
			"INSERT INTO event_store.truncated_types AS t VALUES ($1, $2, $3)"
			" ON CONFLICT (category, type) DO UPDATE SET last_position = $1 WHERE t.last_position < $1",
			ARG_INT8(last->position), ARG_TEXT(truncation->category), ARG_TEXT(last->type));
}

static void
carry_out_cuts(Truncation *truncation)
{
	Removal *removal;
	ListCell *cell;

	foreach(cell, truncation->readers)
		if (((Reader *) lfirst(cell))->reducer != NULL)
			keep_effects(truncation, lfirst(cell));
	record_types(truncation);

	removal = removal_start(&truncation->log, truncation->is_by_policy);
	foreach(cell, truncation->cuts)
	{
		const Cut *cut = lfirst(cell);

		if (removal_add(removal, cut->stream, cut->last_version + 1) != cut->count)
			elog(ERROR, "a stream's events have changed under the archive lock");
	}
	removal_finish(removal);
}

void
truncation_finish(Truncation *truncation)
{
	if (truncation->cuts != NIL)
		carry_out_cuts(truncation);
	log_close(&truncation->log);
}

PG_FUNCTION_INFO_V1(es_truncate_stream);
Datum
es_truncate_stream(PG_FUNCTION_ARGS)
{
	text *stream = REQUIRED_NAME(0, "stream");
	CutLimits limits = {REQUIRED_COUNT(1, "before_version"), DT_NOBEGIN, DT_NOEND, PG_INT64_MAX};
	Truncation truncation;
	Stream found;
	Cut cut;

	erasures_begin("truncate_stream()");
	truncation_start(&truncation, category_of(stream), false);
	found = stream_find(&truncation.log, stream, LATEST_ROWS);
	require_stream(&found);
	cut = truncation_add(&truncation, stream, limits);
	if (cut.hold.cause != NULL)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("cannot truncate stream \"%s\": %s", text_to_cstring(stream), cut.hold.cause),
			cut.hold.command != NULL ? errhint("Cut less of it, or run: %s", cut.hold.command)
									 : errhint("Cut less of it, or delete the stream."));
	truncation_finish(&truncation);
	commit_as_a_writer();
	PG_RETURN_INT64(cut.count);
}
