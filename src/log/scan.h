/*
 * scan.h
 *		Reading the rows of the events table in order.
 */
#ifndef LOG_SCAN_H
#define LOG_SCAN_H

#include "access/scope.h"
#include "log/event.h"
#include "log/names.h"

typedef struct LogScan LogScan;

extern LogScan *log_scan_stream(Table *events, int64 stream_key, int64 from_version,
								int64 to_version, ScanDirection direction, Snapshot snapshot);
extern LogScan *log_scan_feed(Table *events, const NameSet *categories, int64 after, int64 through,
							  ScanDirection direction, Snapshot snapshot);
extern void log_scan_restart(LogScan *scan, int64 after, int64 through);

/* The event holds until the next call. */
extern const Event *log_scan_next(LogScan *scan);
extern ItemPointer log_scan_row(LogScan *scan);
extern void log_scan_close(LogScan *scan);

extern int64 log_position_of_given_id(Table *events, const pg_uuid_t *id, Snapshot snapshot);

typedef struct UnseenEvent
{
	int64 position; /* 0 if there is none */
	TransactionId inserter;
} UnseenEvent;

extern UnseenEvent log_first_unseen(Table *events, const NameSet *categories, const NameSet *types,
									const Scope *scope, int64 after, int64 through,
									Snapshot snapshot);

#endif
