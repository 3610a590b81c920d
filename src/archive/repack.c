/*
 * repack.c
 *		Bringing what version 0.1.0 archived into today's smaller form.
 *
 * A worker passes over the archive once, in order of position.  It moves tags and ids from rows to
 * lists, and joins the small segments of large events.  Readers understand both forms.
 */
#include "postgres.h"

#include "utils/snapmgr.h"

#include "archive/directory.h"
#include "archive/lane.h"
#include "archive/lookups.h"
#include "archive/repack.h"
#include "archive/scan.h"
#include "archive/segment_table.h"
#include "core/query.h"

#define STEP_EVENTS 50000
#define STEP_BYTES ((Size) 32 * 1024 * 1024)

/* So that others who want the archive lock get their turn. */
#define REST_MS 100

static bool
has_old_segments(void)
{
	return summary_read(LATEST_ROWS).event_count > 0 &&
		   list_read(LIST_ARCHIVED_IDS, LATEST_ROWS)->position < MAX_POSITION;
}

static bool
has_old_type_index(void)
{
	return store_query_plain("SELECT FROM event_store.type_blocks LIMIT 1").count > 0;
}

List *
repack_tasks(void)
{
	TaskSpec *task = palloc0(sizeof(TaskSpec));

	topic_set_add(&task->topics, TOPIC_DEFINITIONS);
	return has_old_segments() || has_old_type_index() ? list_make1(task) : NIL;
}

/* Returns the position that it has reached. */
static int64
move_lookups(LookupChange *change, int64 after)
{
	ArchiveScan *scan = archive_scan_feed(NULL, (ArchiveRange){after, MAX_POSITION},
										  ForwardScanDirection, SnapshotSelf);
	int64 reached = after;
	Size bytes = 0;

	if (scan == NULL)
		return MAX_POSITION;
	for (int count = 0; count < STEP_EVENTS && bytes < STEP_BYTES && reached < MAX_POSITION;
		 count++)
	{
		const Event *event = archive_scan_next(scan, NULL);

		reached = event != NULL ? event->position : MAX_POSITION;
		if (event != NULL)
		{
			lookup_change_add(change, event);
			bytes += event_plain_bytes(event);
		}
	}
	archive_scan_close(scan);
	return reached;
}

static void
repack_some(void)
{
	ArchiveSummary summary = summary_for_change();
	LookupChange *change = lookup_change_start(ADD_ENTRIES);
	PositionList *progress = change->ids->list;
	int64 after = progress->position;
	Table segments;

	progress->position = move_lookups(change, after);
	lookup_change_finish(change);

	store_table_open(&segments, &archived_segments, RowExclusiveLock);
	for (int lane = 0; lane < Min(summary.category_count, LANE_COUNT); lane++)
		lane_join_small_segments(&segments, lane, after, progress->position);
	store_table_close(&segments);
	summary_write(&summary);
}

TaskOutcome
repack_step(const TaskSpec *task)
{
	if (!archive_try_lock())
		return (TaskOutcome){.again = true, .rest_ms = 10 * REST_MS};

	/* The list of types has taken its place. */
	if (has_old_type_index())
		store_query_plain("DELETE FROM event_store.type_blocks");
	if (has_old_segments())
		repack_some();
	return (TaskOutcome){.again = has_old_segments(), .rest_ms = REST_MS};
}
