/*
 * directory.h
 *		The small tables that say what the archive holds: its summary and its categories.
 */
#ifndef ARCHIVE_DIRECTORY_H
#define ARCHIVE_DIRECTORY_H

#include "log/event.h"

/* Categories take lanes in turn, so that reading one seldom means decompressing others. */
#define LANE_COUNT 16

typedef struct ArchiveSummary
{
	ItemPointerData row; /* invalid if there is none yet */
	int64 event_count;
	int64 last_position;
	int64 category_count;
} ArchiveSummary;

extern ArchiveSummary summary_read(Snapshot snapshot);
extern void summary_write(ArchiveSummary *summary);

/* Changing the archive takes this lock, to the end of the transaction.  Appends and reads never do. */
extern void archive_lock(void);
extern bool archive_try_lock(void);
extern ArchiveSummary summary_for_change(void);

typedef struct ArchivedCategory
{
	text *name;
	ItemPointerData row; /* invalid if it has never had an archived event */
	int64 first_position;
	int64 last_position;
	int lane;
} ArchivedCategory;

extern TableSpec archived_categories;
extern ArchivedCategory category_read(Table *categories, text *name, Snapshot snapshot);
extern void category_write(Table *categories, ArchivedCategory *category);
extern int lane_of_stream(const text *stream, Snapshot snapshot);

extern void report_damage(const char *what, const char *problem);

#endif
