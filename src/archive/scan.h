/*
 * scan.h
 *		Reading archived events in order.
 */
#ifndef ARCHIVE_SCAN_H
#define ARCHIVE_SCAN_H

#include "log/names.h"
#include "log/stream.h"

/* Only a scan of a stream looks at the versions. */
typedef struct ArchiveRange
{
	int64 after;
	int64 through;
	int64 from_version;
	int64 to_version;
} ArchiveRange;

typedef struct ArchiveScan ArchiveScan;

/* These return NULL if they can tell at once that there is nothing to find. */
extern ArchiveScan *archive_scan_stream(Log *log, const Stream *stream, ArchiveRange range,
										ScanDirection direction, Snapshot snapshot);
extern ArchiveScan *archive_scan_feed(const NameSet *categories, ArchiveRange range,
									  ScanDirection direction, Snapshot snapshot);

/* The next event, unless the rival, if any, comes first.  It holds until the next call. */
extern const Event *archive_scan_next(ArchiveScan *scan, const Event *rival);
extern void archive_scan_skip_to(ArchiveScan *scan, int64 position);
extern bool archive_scan_is_done(const ArchiveScan *scan);

/* Memory is left to the context that the scan was opened in. */
extern void archive_scan_close(ArchiveScan *scan);

#endif
