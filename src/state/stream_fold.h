/*
 * stream_fold.h
 *		Folding one stream in memory, from its nearest snapshot.
 */
#ifndef STATE_STREAM_FOLD_H
#define STATE_STREAM_FOLD_H

#include "projection/fold.h"
#include "projection/kept_states.h"
#include "projection/snapshot_table.h"

typedef struct StreamFold
{
	/* Set by the caller, who has entered the code. */
	Code *code;
	text *stream;
	int64 at_version;
	TimestampTz as_of;
	TimestampTz series;	 /* whose snapshots are valid, or 0 */
	int64 known_version; /* the row is the state at this version; opening may raise it */

	Row row;			 /* or NULL */
	StateSnapshot start; /* at version 0 if there is none */
	KeptState kept;

	Fold fold;
	CachedRow *cached;
	Activity activity;
	Parking parking;
	EventCursor *cursor;
} StreamFold;

extern Projection *projection_with_states(text *name);
extern TimestampTz valid_series(const Code *code);

extern void stream_fold_open(StreamFold *fold, Snapshot snapshot);
extern bool stream_fold_try_open(StreamFold *fold, Snapshot snapshot);
extern const Event *stream_fold_next(StreamFold *fold);
extern void stream_fold_apply(StreamFold *fold, const Event *event);
extern Datum stream_fold_json(const StreamFold *fold, bool *isnull);
extern void stream_fold_close(StreamFold *fold);

/* For going on under another snapshot. */
extern void stream_fold_suspend(StreamFold *fold);
extern void stream_fold_resume(StreamFold *fold, int64 after_version, Snapshot snapshot);

#endif
