/*
 * end_stream.c
 *		Closing and deleting streams.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "append/append.h"
#include "archive/directory.h"
#include "archive/write.h"
#include "audit/entries.h"
#include "core/arguments.h"
#include "core/durability.h"
#include "index/listing.h"
#include "index/tags.h"
#include "lifecycle/consumers.h"
#include "log/scan.h"
#include "read/cursor.h"
#include "state/saved_snapshots.h"
#include "timer/table.h"
#include "consumer/consumer.h"

/* Returns the stream as it was.  A deleted one stays deleted. */
static Stream
end_stream(Log *log, text *name, StreamStatus status)
{
	Claim claim = stream_claim(log, name, ANY_VERSION);
	Stream before = claim.stream;

	if (!before.exists)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("stream \"%s\" does not exist", text_to_cstring(name)),
				errhint("A stream exists once it has an event."));
	claim_require_seen(log, &claim);
	if (before.status != status && before.status != STREAM_DELETED)
	{
		claim.stream.status = status;
		claim_write_row(log, &claim);
	}
	claim_release(&claim);
	if (before.status == STREAM_OPEN)
		timers_remove_of_stream(name);
	return before;
}

PG_FUNCTION_INFO_V1(es_close_stream);
Datum
es_close_stream(PG_FUNCTION_ARGS)
{
	StreamAppend check = {.stream = STREAM_TO_WRITE(0, "stream")};
	Log log;

	check.expected_version = optional_count(fcinfo, 1, "expected_version", ANY_VERSION);
	PreventCommandIfReadOnly("close_stream()");

	/* An append of no events checks the version, and keeps it so. */
	if (check.expected_version != ANY_VERSION)
		append_all(&check, 1, NULL);
	log_open(&log, RowExclusiveLock);
	(void) end_stream(&log, check.stream, STREAM_CLOSED);
	log_close(&log);
	commit_as_a_writer();
	PG_RETURN_VOID();
}

/* What is kept beside the events: their entries in lists, their tags and their protected values. */
static void
remove_side_rows(text *name)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "tags", ALLOCSET_DEFAULT_SIZES);
	List *listings = listings_start(REMOVE_ENTRIES);
	EventCursor *cursor;
	const Event *event;
	Table tags;

	store_table_open(&tags, &stored_tags, RowExclusiveLock);
	cursor = cursor_open_stored_stream(name);
	while ((event = cursor_next(cursor)) != NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(scratch);

		listings_add_event(listings, event);
		if (event->tags != NULL)
			tags_delete(&tags, event);
		if (event->flags & EVENT_HAS_PROTECTED)
			personal_erase(event->position, NULL);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
	}
	cursor_close(cursor);
	store_table_close(&tags);
	listings_finish(listings);
	MemoryContextDelete(scratch);
}

static int64
remove_live_events(Log *log, const Stream *stream)
{
	LogScan *scan = log_scan_stream(&log->events, stream->key, 1, PG_INT64_MAX,
									ForwardScanDirection, SnapshotSelf);
	int64 count = 0;

	for (; log_scan_next(scan) != NULL; count++)
		store_table_delete(&log->events, log_scan_row(scan));
	log_scan_close(scan);
	return count;
}

PG_FUNCTION_INFO_V1(es_delete_stream);
Datum
es_delete_stream(PG_FUNCTION_ARGS)
{
	text *name = REQUIRED_NAME(0, "stream");
	int64 count = 0;
	Stream stream;
	Log log;

	/* The lock keeps events from moving while we remove them. */
	PreventCommandIfReadOnly("delete_stream()");
	definitions_wait_out();
	archive_lock();
	(void) summary_for_change();
	log_open(&log, RowExclusiveLock);
	stream = end_stream(&log, name, STREAM_DELETED);
	if (stream.status != STREAM_DELETED)
	{
		List *affected = consumers_of_stream(name);

		entries_keep_of_stream(name);
		saved_snapshots_remove(name);
		remove_side_rows(name);
		count = archive_remove_stream(&stream);
		count += remove_live_events(&log, &stream);
		CommandCounterIncrement();
		consumers_clean(affected);
	}
	log_close(&log);
	commit_as_a_writer();
	PG_RETURN_INT64(count);
}
