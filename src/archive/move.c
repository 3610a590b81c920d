/*
 * move.c
 *		Choosing live events and moving them to the archive.
 *
 * Only settled events move, and of each stream only the first ones.  No stream is claimed, so
 * writers and the archiver do not wait for each other; log/README.md says why that is safe.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "archive/directory.h"
#include "archive/move.h"
#include "archive/obstacles.h"
#include "archive/sort.h"
#include "archive/write.h"
#include "core/arguments.h"
#include "core/lock.h"
#include "log/feed.h"
#include "log/scan.h"

typedef struct Mover
{
	Move *move;
	Log log;
	Feed feed;
	ArchiveWriter *writer;
	bool has_stopped;
	bool has_passed_over; /* so a stream's next event may have to stay behind an earlier one */
} Mover;

static bool
is_finished(const Mover *mover)
{
	const Move *move = mover->move;

	return move->count >= move->max_count || move->bytes >= move->max_bytes || mover->has_stopped;
}

static bool
follows_live_event(Mover *mover, const Event *event)
{
	LogScan *scan = log_scan_stream(&mover->log.events, event->stream_key, event->version - 1,
									event->version - 1, ForwardScanDirection, SnapshotSelf);
	bool found = log_scan_next(scan) != NULL;

	log_scan_close(scan);
	return found;
}

static void
consider(Mover *mover, LogScan *scan, const Event *event)
{
	Move *move = mover->move;

	Assert(event->position <= mover->feed.bound);
	if (event->recorded_at > move->recorded_until)
	{
		/* An event imported with a time in the future must not stop a policy until then. */
		mover->has_stopped = move->stops_at_young && event->recorded_at <= GetCurrentTimestamp();
		move->earliest_young = Min(move->earliest_young, event->recorded_at);
		mover->has_passed_over = true;
	}
	else if (!mover->has_passed_over || !follows_live_event(mover, event))
	{
		move->bytes += (int64) archive_writer_add(mover->writer, event);
		move->count++;
		if (!mover->has_passed_over)
			move->position = event->position;
		store_table_delete(&mover->log.events, log_scan_row(scan));
	}
}

static void
move_range(Mover *mover, const NameSet *categories, int64 after, int64 through)
{
	LogScan *scan = log_scan_feed(&mover->log.events, categories, after, through,
								  ForwardScanDirection, mover->feed.snapshot);
	const Event *event;

	while (!is_finished(mover) && (event = log_scan_next(scan)) != NULL)
		consider(mover, scan, event);
	log_scan_close(scan);
}

static void
add_candidates(Mover *mover, EventSort *sort, text *name)
{
	Stream stream = stream_find(&mover->log, name, mover->feed.snapshot);
	const Event *event;
	LogScan *scan;

	if (!stream.exists || !set_has_category_of(mover->move->categories, name))
		return;
	scan = log_scan_stream(&mover->log.events, stream.key, 1, PG_INT64_MAX, ForwardScanDirection,
						   mover->feed.snapshot);
	for (int64 count = 0; count < mover->move->max_count; count++)
	{
		event = log_scan_next(scan);
		if (event == NULL || event->position > mover->feed.bound ||
			event->recorded_at > mover->move->recorded_until)
			break;
		event_sort_add(sort, event);
	}
	log_scan_close(scan);
}

/* Stream by stream, each segment would be rewritten once for every stream in it. */
static void
move_streams(Mover *mover)
{
	EventSort *sort = event_sort_start(ORDER_BY_POSITION);
	int count;
	Datum *names = text_array_elements(mover->move->streams, "streams", &count);
	int64 previous = 0;
	const Event *event;

	for (int i = 0; i < count; i++)
		add_candidates(mover, sort, checked_name(DatumGetTextPP(names[i]), "stream"));
	while (!is_finished(mover) && (event = event_sort_next(sort)) != NULL)
	{
		if (event->position != previous)
			move_range(mover, NULL, event->position - 1, event->position);
		previous = event->position;
	}
	event_sort_end(sort);
}

void
move_to_archive(Move *move)
{
	MemoryContext memory =
		AllocSetContextCreate(CurrentMemoryContext, "archiving", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(memory);
	Mover mover = {.move = move};

	/* One process at a time changes a stream's last run. */
	Assert(store_holds_lock(STORE_LOCK_ARCHIVE, 0, ExclusiveLock));
	log_open(&mover.log, RowExclusiveLock);
	archive_require_no_obstacle();
	mover.writer = archive_writer_start();
	mover.feed = feed_open(move->categories, move->position, FEED_FOR_CALLER);
	if (move->streams != NULL)
		move_streams(&mover);
	else
		move_range(&mover, move->categories, move->position, mover.feed.bound);
	move->was_cut_short = is_finished(&mover) && !mover.has_stopped;
	archive_writer_finish(mover.writer);
	feed_close(&mover.feed);
	log_close(&mover.log);

	MemoryContextSwitchTo(caller);
	MemoryContextDelete(memory);
}

/* The age is an interval that a user gave as older_than. */
TimestampTz
time_before(TimestampTz time, Datum age)
{
	Interval none = {};

	if (DatumGetBool(DirectFunctionCall2(interval_lt, age, IntervalPGetDatum(&none))))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("older_than must not be negative"),
				errhint("Use '0' for events of any age."));
	return DatumGetTimestampTz(
		DirectFunctionCall2(timestamptz_mi_interval, TimestampTzGetDatum(time), age));
}

PG_FUNCTION_INFO_V1(es_archive);
Datum
es_archive(PG_FUNCTION_ARGS)
{
	Move move = MOVE_ALL;

	if (PG_ARGISNULL(0) && PG_ARGISNULL(1) && PG_ARGISNULL(2))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("archive needs older_than, categories or streams"),
				errhint("To archive everything, use older_than => '0'."));
	if (!PG_ARGISNULL(0))
		move.recorded_until = time_before(GetCurrentTimestamp(), PG_GETARG_DATUM(0));
	move.categories = category_set(OPTIONAL_ARRAY(1), "categories");
	move.streams = OPTIONAL_ARRAY(2);
	move.max_count = optional_count(fcinfo, 3, "max_count", move.max_count);

	PreventCommandIfReadOnly("archive()");
	archive_lock();
	move_to_archive(&move);
	PG_RETURN_INT64(move.count);
}
