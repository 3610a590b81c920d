/*
 * snapshot_task.c
 *		The workers' job of keeping snapshots.
 *
 * The task follows the feed on its own, since inline and live projections have no checkpoints, and
 * folds the streams that reach a multiple of snapshot_every.  A stream whose reducer fails is passed
 * over: snapshots only save time, and state() raises the error to whoever asks.
 *
 * A state that grows with its stream would make snapshots grow with the square of it.  So one is
 * kept for good only if it weighs at most half of the events since the last such.  Any other is
 * replaced by the next, and not stored at all if the snapshots would then outweigh the events.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "utils/fmgroids.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "consumer/failure.h"
#include "core/query.h"
#include "core/settings.h"
#include "core/subtransaction.h"
#include "core/text.h"
#include "model/watchdog.h"
#include "model/fingerprint.h"
#include "state/snapshot_task.h"
#include "state/stream_fold.h"
#include "consumer/give_way.h"

#define ROUND_MS 200
#define REST_MS 100

/* Each is a subtransaction, and too many of those slow down everybody's snapshots. */
#define MAX_STREAMS_PER_ROUND 48

/* About what a row and its index entries take, without the names and the payload. */
#define EVENT_OVERHEAD_BYTES 150
#define SNAPSHOT_OVERHEAD_BYTES 150

typedef struct DueStream
{
	text *stream;
	int64 version; /* a multiple of snapshot_every */
	bool unfinished;
	const struct Round *round;
} DueStream;

/* One transaction's worth of work. */
typedef struct Round
{
	const Projection *projection;
	FeedMode feed_mode;
	Series series;
	TimestampTz deadline;
	List *due; /* of DueStream */
	bool has_more;
} Round;

/* Offers the state as the snapshot at a version.  Returns whether it was stored. */
static bool
offer(StreamFold *fold, StateSnapshot *next, int64 version, bool is_last)
{
	MemoryContext caller = MemoryContextSwitchTo(fold->code->scratch);
	int64 passed_bytes = (version - next->version) * EVENT_OVERHEAD_BYTES;
	int64 bytes = SNAPSHOT_OVERHEAD_BYTES + 3 * (int64) VARSIZE_ANY_EXHDR(fold->stream);
	bool for_good;
	bool stored;

	next->version = version;
	next->spare_bytes += passed_bytes;
	next->unclaimed_bytes += passed_bytes;
	next->state = NULL;
	if (fold->row != NULL)
	{
		FmgrInfo output;

		fmgr_info(F_RECORD_OUT, &output);
		next->state = exact_text(&output, PointerGetDatum(fold->row));
		bytes += VARSIZE(next->state);
	}

	for_good = 2 * bytes <= next->unclaimed_bytes;
	stored = for_good || (is_last && bytes <= next->spare_bytes);
	if (for_good)
	{
		next->spare_bytes -= bytes;
		next->unclaimed_bytes = 0;
	}
	if (stored)
		state_snapshot_save(next);
	if (for_good)
		ItemPointerSetInvalid(&next->row);
	MemoryContextSwitchTo(caller);
	code_reset(fold->code);
	return stored;
}

static void
count_event(StateSnapshot *next, const Event *event)
{
	int64 bytes = (int64) (VARSIZE_ANY_EXHDR(event->stream) +
						   toast_raw_datum_size(PointerGetDatum(event->data)));

	next->spare_bytes += bytes;
	next->unclaimed_bytes += bytes;
	next->recorded_at = Max(next->recorded_at, event->recorded_at);
}

/* Returns false if time ran out first.  It stops only where the next round can go on from. */
static bool
fold_and_offer(StreamFold *fold, TimestampTz deadline)
{
	int64 every = fold->code->projection->snapshot_every;
	StateSnapshot next = fold->start;
	const Event *event;

	if (next.unclaimed_bytes == 0)
		ItemPointerSetInvalid(&next.row);
	while ((event = stream_fold_next(fold)) != NULL)
	{
		int64 passed = (event->version - 1) / every * every;

		if (passed > next.version)
		{
			bool is_late = GetCurrentTimestamp() >= deadline;

			if (offer(fold, &next, passed, is_late) && is_late)
				return false;
		}
		stream_fold_apply(fold, event);
		count_event(&next, event);
	}
	if (fold->at_version > next.version)
		(void) offer(fold, &next, fold->at_version, true);
	return true;
}

static void
snapshot_stream(void *arg)
{
	DueStream *due = arg;
	const Round *round = due->round;
	StreamFold fold = {code_enter(round->projection, AccessShareLock), due->stream, due->version,
					   DT_NOEND, round->series.started_at};
	StateSnapshot newest;

	PushCopiedSnapshot(GetLatestSnapshot());
	stream_fold_open(&fold, GetActiveSnapshot());
	newest = fold.start;
	if (!state_snapshot_find(&newest, PG_INT64_MAX, DT_NOEND, GetActiveSnapshot()))
		state_snapshots_remove(newest.consumer, due->stream);

	/* A request may have taken the stream beyond the version that the feed has come to. */
	if (newest.version < due->version && fold.kept.version < due->version)
		due->unfinished = !fold_and_offer(&fold, round->deadline);
	stream_fold_close(&fold);
	PopActiveSnapshot();
	code_leave(fold.code);
}

/* Returns false if the round has no room for it. */
static bool
add_due(Round *round, const text *stream, int64 version)
{
	DueStream *due;
	ListCell *cell;

	foreach(cell, round->due)
	{
		due = lfirst(cell);
		if (text_equal(due->stream, stream))
		{
			due->version = Max(due->version, version);
			return true;
		}
	}
	if (list_length(round->due) == MAX_STREAMS_PER_ROUND)
		return false;
	due = palloc(sizeof(DueStream));
	*due = (DueStream){text_copy(stream), version, false, round};
	round->due = lappend(round->due, due);
	return true;
}

/* At most half a round, so that the feed is never starved. */
static void
take_requests(Round *round)
{
	int64 every = round->projection->snapshot_every;
	QueryResult taken = store_query(
		"DELETE FROM event_store.snapshot_requests WHERE consumer = $1 AND stream = ANY (ARRAY("
		"  SELECT stream FROM event_store.snapshot_requests WHERE consumer = $1 LIMIT $2))"
		" RETURNING stream, (SELECT e.version FROM"
		"  event_store.read_stream(stream, max_count => 1, backward => true, raw => true) e)",
		ARG_INT4(round->series.consumer), ARG_INT4(MAX_STREAMS_PER_ROUND / 2));

	for (uint64 i = 0; i < taken.count; i++)
	{
		text *stream = DatumGetTextPP(query_value(taken, i, 0));
		Datum last = query_value(taken, i, 1);

		if (last != (Datum) 0 &&
			set_has_category_of(round->projection->consumer->categories, stream))
			(void) add_due(round, stream, DatumGetInt64(last) / every * every);
	}
	round->has_more |= taken.count > 0;
}

static void
search_feed(Round *round)
{
	const Consumer *consumer = round->projection->consumer;
	Feed feed = feed_open(consumer->categories, round->series.position, round->feed_mode);
	EventFilter filter = ALL_EVENTS;
	EventCursor *cursor;
	const Event *event;

	filter.categories = consumer->categories;
	filter.after = round->series.position;
	filter.through = feed.bound;
	filter.as_stored = true;
	filter.scan_limit = setting_batch_size;
	cursor = cursor_open(&filter, feed.snapshot);
	while ((event = cursor_next(cursor)) != NULL &&
		   (event->version % round->projection->snapshot_every != 0 ||
			add_due(round, event->stream, event->version)))
		round->series.position = event->position;
	round->has_more |= !cursor_is_exhausted(cursor);
	cursor_close(cursor);
	feed_close(&feed);
}

static void
snapshot_due_streams(Round *round)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "snapshots", ALLOCSET_DEFAULT_SIZES);
	ListCell *cell;

	round->deadline = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), ROUND_MS);
	foreach(cell, round->due)
	{
		DueStream *due = lfirst(cell);
		ErrorData *error = attempt_watched(snapshot_stream, due, context);

		rethrow_if_passing(error);
		if (due->unfinished)
			state_snapshots_request(round->series.consumer, due->stream);
		round->has_more |= due->unfinished;
		MemoryContextReset(context);
	}
	MemoryContextDelete(context);
}

static int64
current_fingerprint(const Projection *projection)
{
	Code *code;
	int64 fingerprint;

	AcceptInvalidationMessages();
	code = code_enter(projection, AccessShareLock);
	fingerprint = state_fingerprint(code);
	code_leave(code);
	return fingerprint;
}

/* Snapshots that release 0.1.0 made stay, if their reducer and table are still the same. */
static void
update_older_series(Round *round, int64 fingerprint)
{
	Code *code = code_enter(round->projection, AccessShareLock);
	bool is_same = is_older_state_fingerprint(code, round->series.fingerprint);

	code_leave(code);
	if (!is_same)
		return;
	round->series.fingerprint = fingerprint;
	series_save(&round->series);
}

static void
run_round(Round *round)
{
	const Consumer *consumer = round->projection->consumer;
	int64 fingerprint = current_fingerprint(round->projection);
	int64 position;

	round->series = series_read(consumer->id);
	if (round->series.started_at != 0 && round->series.fingerprint != fingerprint)
		update_older_series(round, fingerprint);
	if (round->series.started_at == 0 || round->series.fingerprint != fingerprint)
	{
		state_snapshots_remove_all(consumer->id);
		round->series =
			(Series){consumer->id, GetCurrentTimestamp(), consumer->start_after, fingerprint};
		series_save(&round->series);
	}

	position = round->series.position;
	take_requests(round);
	search_feed(round);
	snapshot_due_streams(round);
	if (round->series.position != position)
		series_save(&round->series);

	/* Nothing locks a function, so the reducer may have been replaced halfway. */
	if (round->due != NIL && current_fingerprint(round->projection) != fingerprint)
	{
		state_snapshots_remove_all(consumer->id);
		round->has_more = true;
	}
}

List *
projection_snapshot_tasks(void)
{
	return consumer_tasks(
		store_query_plain(
			"SELECT c.id, 0, c.categories FROM event_store.consumers c"
			" JOIN event_store.projection_definitions d ON d.consumer = c.id"
			" WHERE d.snapshot_every IS NOT NULL AND NOT c.paused AND c.replaces = 0"),
		false);
}

static void
resolve_and_run(void *arg)
{
	Round *round = arg;

	projection_resolve(unconstify(Projection *, round->projection));
	run_round(round);
}

TaskOutcome
projection_run_snapshots(const TaskSpec *task)
{
	Round round = {.feed_mode = FEED_LATEST};
	Consumer *consumer;
	ErrorData *error;
	bool gave_way;

	/* Whoever holds the lock sends a request when done. */
	if (!consumer_try_lock_partition(task->consumer, SNAPSHOT_PARTITION) ||
		(consumer = consumer_with_id(task->consumer)) == NULL || consumer->paused)
		return (TaskOutcome){};
	round.projection = projection_read(consumer);
	if (round.projection->snapshot_every == 0)
		return (TaskOutcome){};

	error = attempt_giving_way(GIVE_WAY_TO_CHANGES, resolve_and_run, &round, &gave_way);
	if (gave_way)
		return (TaskOutcome){.again = true};
	if (error != NULL)
		ereport(LOG, errcode(error->sqlerrcode),
				errmsg("could not make snapshots for %s: %s", consumer_label(consumer),
					   error->message));
	return (TaskOutcome){.again = round.has_more,
						 .back_off = error != NULL,
						 .rest_ms = round.has_more ? 0 : REST_MS};
}

/* The caller holds the consumer's exclusive lock. */
void
catch_up_snapshots(const Projection *projection)
{
	bool has_more = projection->snapshot_every > 0;

	while (has_more)
	{
		MemoryContext context =
			AllocSetContextCreate(CurrentMemoryContext, "round", ALLOCSET_DEFAULT_SIZES);
		MemoryContext caller = MemoryContextSwitchTo(context);
		Round round = {projection, FEED_LATEST_WITH_OWN};

		run_round(&round);
		has_more = round.has_more;
		MemoryContextSwitchTo(caller);
		MemoryContextDelete(context);
	}
}
