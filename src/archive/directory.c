/*
 * directory.c
 *		The small tables that say what the archive holds: its summary and its categories.
 *
 * Whoever holds the archive lock is its only writer, and so can read it with SnapshotSelf.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"

#include "archive/directory.h"
#include "core/lock.h"
#include "log/names.h"
#include "log/stream.h"

enum
{
	SUMMARY_EVENT_COUNT,
	SUMMARY_LAST_POSITION,
	SUMMARY_CATEGORY_COUNT,
	SUMMARY_SINGLETON,
	SUMMARY_COLUMN_COUNT
};

enum
{
	CATEGORY_FIRST_POSITION,
	CATEGORY_LAST_POSITION,
	CATEGORY_LANE,
	CATEGORY_NAME,
	CATEGORY_COLUMN_COUNT
};

static TableSpec archive_summary = {
	.name = "archive_summary",
	.column_count = SUMMARY_COLUMN_COUNT,
	.index_names = {"archive_summary_singleton"},
};

TableSpec archived_categories = {
	.name = "archived_categories",
	.column_count = CATEGORY_COLUMN_COUNT,
	.index_names = {"archived_categories_by_name"},
};

void
report_damage(const char *what, const char *problem)
{
	ereport(
		ERROR, errcode(ERRCODE_DATA_CORRUPTED), errmsg("%s is damaged", what),
		errdetail_internal("%s", problem),
		errhint(
			"Run event_store.verify() to find all damage, and mend it from a backup with event_store.repair_segment()."));
}

/* Backwards, or a transaction that removes in a loop would pass all its earlier versions each time. */
ArchiveSummary
summary_read(Snapshot snapshot)
{
	RowCopy row = store_table_fetch(&archive_summary, 0, snapshot, BackwardScanDirection,
									BOUND_EQUAL(0, BoolGetDatum(true)));

	return (ArchiveSummary){.row = row.tid,
							.event_count = DatumGetInt64(row.values[SUMMARY_EVENT_COUNT]),
							.last_position = DatumGetInt64(row.values[SUMMARY_LAST_POSITION]),
							.category_count = DatumGetInt64(row.values[SUMMARY_CATEGORY_COUNT])};
}

/* Rewriting segments that the transaction cannot see would show it some events twice. */
ArchiveSummary
summary_for_change(void)
{
	ArchiveSummary latest = summary_read(SnapshotSelf);
	ArchiveSummary seen =
		IsolationUsesXactSnapshot() ? summary_read(GetTransactionSnapshot()) : latest;

	if (memcmp(&seen.row, &latest.row, sizeof(ItemPointerData)) != 0)
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				errmsg("could not serialize access due to a concurrent change to the archive"),
				errhint("The transaction might succeed if retried."));
	return latest;
}

void
summary_write(ArchiveSummary *summary)
{
	store_table_save(&archive_summary, &summary->row,
					 (Datum[]){[SUMMARY_EVENT_COUNT] = Int64GetDatum(summary->event_count),
							   [SUMMARY_LAST_POSITION] = Int64GetDatum(summary->last_position),
							   [SUMMARY_CATEGORY_COUNT] = Int64GetDatum(summary->category_count),
							   [SUMMARY_SINGLETON] = BoolGetDatum(true)});
}

void
archive_lock(void)
{
	log_lock_for_writing();
	store_lock(STORE_LOCK_ARCHIVE, 0, ExclusiveLock);
}

bool
archive_try_lock(void)
{
	log_lock_for_writing();
	return store_try_lock(STORE_LOCK_ARCHIVE, 0, ExclusiveLock);
}

ArchivedCategory
category_read(Table *categories, text *name, Snapshot snapshot)
{
	RowCopy row = table_scan_first_row(table_scan_open(
		categories, 0, snapshot, ForwardScanDirection, BOUND_EQUAL(0, PointerGetDatum(name))));
	int lane = DatumGetInt32(row.values[CATEGORY_LANE]);

	if (lane < 0 || lane >= LANE_COUNT)
		report_damage(psprintf("archive entry of category \"%s\"", text_to_cstring(name)),
					  "Its lane is out of range.");
	return (ArchivedCategory){.name = name,
							  .row = row.tid,
							  .first_position = DatumGetInt64(row.values[CATEGORY_FIRST_POSITION]),
							  .last_position = DatumGetInt64(row.values[CATEGORY_LAST_POSITION]),
							  .lane = lane};
}

void
category_write(Table *categories, ArchivedCategory *category)
{
	store_table_write(categories, &category->row,
					  (Datum[]){[CATEGORY_FIRST_POSITION] = Int64GetDatum(category->first_position),
								[CATEGORY_LAST_POSITION] = Int64GetDatum(category->last_position),
								[CATEGORY_LANE] = Int32GetDatum(category->lane),
								[CATEGORY_NAME] = PointerGetDatum(category->name)});
}

/* For a stream that has archived events. */
int
lane_of_stream(const text *stream, Snapshot snapshot)
{
	Table categories;
	int lane;

	store_table_open(&categories, &archived_categories, AccessShareLock);
	lane = category_read(&categories, category_of(stream), snapshot).lane;
	store_table_close(&categories);
	return lane;
}
