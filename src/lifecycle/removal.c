/*
 * removal.c
 *		Taking streams' events out of the log, and out of all that is kept beside it.
 *
 * Deletion and truncation both come here, so each kind of copy is told in one place.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "archive/rewrite.h"
#include "archive/runs.h"
#include "audit/removed.h"
#include "index/listing.h"
#include "index/tags.h"
#include "lifecycle/removal.h"
#include "read/cursor.h"
#include "types/personal.h"
#include "types/values_in_log.h"

struct Removal
{
	Log *log;
	MemoryContext scratch;
	HashKeeper *hashes;
	ArchiveRemoval *archive;
	List *listings;
	Table tags;
	Table runs;
	bool any_values_in_log;
};

void
require_stream(const Stream *stream)
{
	if (!stream->exists)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("stream \"%s\" does not exist", text_to_cstring(stream->name)),
				errhint("A stream exists once it has an event."));
}

Removal *
removal_start(Log *log, bool is_by_policy)
{
	Removal *removal = palloc0(sizeof(Removal));

	removal->log = log;
	removal->scratch =
		AllocSetContextCreate(CurrentMemoryContext, "removal", ALLOCSET_DEFAULT_SIZES);
	removal->hashes = hash_keeper_start(is_by_policy);
	removal->listings = listings_start(REMOVE_ENTRIES);
	removal->archive = archive_removal_start();
	removal->any_values_in_log = values_in_log_may_exist();
	store_table_open(&removal->tags, &stored_tags, RowExclusiveLock);
	store_table_open(&removal->runs, &archived_runs, RowExclusiveLock);
	return removal;
}

static void
remove_event(Removal *removal, const Event *event, ItemPointerData row)
{
	hash_keeper_add(removal->hashes, event);
	listings_add_event(removal->listings, event);
	archive_removal_add(removal->archive, event, !ItemPointerIsValid(&row));
	if (event->tags != NULL)
		tags_delete(&removal->tags, event);
	if (event->flags & EVENT_HAS_PROTECTED)
		personal_erase(event->position, NULL);
	if (removal->any_values_in_log)
		values_in_log_remove(event->position, NULL);
	if (ItemPointerIsValid(&row))
		store_table_delete(&removal->log->events, &row);
}

int64
removal_add(Removal *removal, text *stream, int64 before_version)
{
	EventFilter filter = ALL_EVENTS;
	TimestampTz last_recorded_at = 0;
	int64 stream_key = stream_find(removal->log, stream, LATEST_ROWS).key;
	int64 count = 0;
	EventCursor *cursor;
	const Event *event;

	filter.stream = stream;
	filter.to_version = before_version - 1;
	filter.as_stored = true;
	cursor = cursor_open(&filter, SnapshotSelf);
	for (; (event = cursor_next(cursor)) != NULL; count++)
	{
		MemoryContext caller = MemoryContextSwitchTo(removal->scratch);

		last_recorded_at = event->recorded_at;
		remove_event(removal, event, cursor_row(cursor));
		MemoryContextSwitchTo(caller);
		MemoryContextReset(removal->scratch);
	}
	cursor_close(cursor);
	runs_remove_before(&removal->runs, stream_key, before_version, last_recorded_at);
	return count;
}

void
removal_finish(Removal *removal)
{
	store_table_close(&removal->runs);
	store_table_close(&removal->tags);
	archive_removal_finish(removal->archive);
	listings_finish(removal->listings);
	hash_keeper_finish(removal->hashes);
	MemoryContextDelete(removal->scratch);
}
