/*
 * end_stream.c
 *		Closing and deleting streams.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/builtins.h"

#include "append/append.h"
#include "archive/directory.h"
#include "core/arguments.h"
#include "core/durability.h"
#include "lifecycle/consumers.h"
#include "lifecycle/erase.h"
#include "lifecycle/removal.h"
#include "state/saved_snapshots.h"
#include "timer/table.h"

/* Returns the stream as it was.  A deleted one stays deleted. */
static Stream
end_stream(Log *log, text *name, StreamStatus status)
{
	Claim claim = stream_claim(log, name, ANY_VERSION);
	Stream before = claim.stream;

	require_stream(&before);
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

PG_FUNCTION_INFO_V1(es_delete_stream);
Datum
es_delete_stream(PG_FUNCTION_ARGS)
{
	text *name = REQUIRED_NAME(0, "stream");
	int64 count = 0;
	Stream stream;
	Log log;

	erasures_begin("delete_stream()");
	(void) summary_for_change();
	log_open(&log, RowExclusiveLock);
	stream = end_stream(&log, name, STREAM_DELETED);
	if (stream.status != STREAM_DELETED)
	{
		List *affected = consumers_of_stream(name);
		Removal *removal;

		saved_snapshots_remove(name);
		removal = removal_start(&log, false);
		count = removal_add(removal, name, PG_INT64_MAX);
		removal_finish(removal);
		consumers_clean(affected);
	}
	log_close(&log);
	commit_as_a_writer();
	PG_RETURN_INT64(count);
}
