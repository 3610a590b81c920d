/*
 * stream_fold.h
 *		Folding one stream in memory, from its nearest snapshot.
 */
#ifndef STATE_STREAM_FOLD_H
#define STATE_STREAM_FOLD_H

#include "projection/fold.h"
#include "projection/snapshot_table.h"

typedef struct StreamFold
{
	/* Set by the caller, who has entered the code. */
	Code *code;
	text *stream;
	int64 at_version;
	TimestampTz as_of;
	TimestampTz series; /* whose snapshots are valid, or 0 */

	StateSnapshot start; /* at version 0 if there is none */
	Row row;			 /* or NULL */

	Fold fold;
	CachedRow *cached;
	Activity activity;
	Parking parking;
	EventCursor *cursor;
} StreamFold;

extern void stream_fold_open(StreamFold *fold, Snapshot snapshot);
extern const Event *stream_fold_next(StreamFold *fold);
extern void stream_fold_apply(StreamFold *fold, const Event *event);
extern void stream_fold_close(StreamFold *fold);

#endif
