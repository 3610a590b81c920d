/*
 * snapshot_table.h
 *		The stored states that state() starts from.
 */
#ifndef PROJECTION_SNAPSHOT_TABLE_H
#define PROJECTION_SNAPSHOT_TABLE_H

#include "model/code.h"
#include "projection/definition.h"

/* The columns of projection_snapshots say what these mean. */
typedef struct StateSnapshot
{
	int32 consumer;
	text *stream;
	TimestampTz series;
	int32 skip_count;
	int64 version;
	TimestampTz recorded_at;
	int64 spare_bytes;
	int64 unclaimed_bytes;
	text *state;
	ItemPointerData row;
} StateSnapshot;

typedef struct Series
{
	int32 consumer;
	TimestampTz started_at; /* 0 if the projection has none */
	int64 position;
	int64 fingerprint;
	ItemPointerData row;
} Series;

extern Series series_read(int32 consumer);
extern bool state_snapshot_find(StateSnapshot *sought, int64 at_version, TimestampTz as_of,
								Snapshot snapshot);

/* These need the consumer's exclusive lock, or to be its snapshot task. */
extern void series_save(Series *series);
extern void state_snapshot_save(StateSnapshot *saved);
extern void state_snapshots_request(int32 consumer, const text *stream);
extern void state_snapshots_remove(int32 consumer, const text *stream);
extern void state_snapshots_void(const Projection *projection, const text *stream);
extern void state_snapshots_remove_all(int32 consumer);
extern void state_snapshots_outdate(const Projection *projection);

#endif
