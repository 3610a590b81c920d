/*
 * runs.h
 *		The packed lists of each stream's archived positions.
 */
#ifndef ARCHIVE_RUNS_H
#define ARCHIVE_RUNS_H

#include "core/packing.h"
#include "log/stream.h"

/* The positions of consecutive versions. */
typedef struct Run
{
	ItemPointerData row; /* invalid if it is not stored yet */
	int64 stream_key;
	int64 first_version;
	int count;
	TimestampTz last_recorded_at;
	int64 positions[MAX_PACKED_VALUES];
} Run;

extern void run_from_row(Run *run, const TupleTableSlot *row);

/* Reads the stream's last run that starts at or before the version, if there is one. */
extern bool run_read(Run *run, Table *runs, int64 stream_key, int64 version, Snapshot snapshot);

/* Start with a zeroed run, add events in order of stream and version, and store what is left. */
extern void run_add(Run *run, Table *runs, const Event *event);
extern void run_store(Run *run, Table *runs);

/*
 * Leaves a run that starts at the version, if only an empty one with the time of the event before it.
 * With PG_INT64_MAX it leaves none.
 */
extern void runs_remove_before(Table *runs, int64 stream_key, int64 version,
							   TimestampTz recorded_at);

#endif
