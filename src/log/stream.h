/*
 * stream.h
 *		Streams: looking one up, and taking it in order to write.
 */
#ifndef LOG_STREAM_H
#define LOG_STREAM_H

#include "log/tables.h"

typedef enum StreamStatus
{
	STREAM_OPEN = 'o',
	STREAM_CLOSED = 'c',
	STREAM_DELETED = 'd',
} StreamStatus;

/* A stream that does not exist is open and at version 0. */
typedef struct Stream
{
	text *name;
	bool exists;

	/* Its row. */
	ItemPointerData row;
	int64 key;
	TimestampTz created_at;
	StreamStatus status;

	/* Its newest event, live or archived; left out by stream_find. */
	int64 version;
	TimestampTz recorded_at;
} Stream;

extern Stream stream_from_row(const TupleTableSlot *row);
extern Stream stream_find(Log *log, text *name, Snapshot snapshot);
extern int64 stream_version(Log *log, text *name, Snapshot snapshot);
extern int64 stream_first_version(Log *log, const Stream *stream, Snapshot snapshot);
extern int64 stream_first_version_by_name(text *name, Snapshot snapshot);

/* A stream as it really is, whatever the snapshot, and nobody else's to change. */
typedef struct Claim
{
	Stream stream;
	uint64 lock_key;
	bool queued;
	bool is_ours;		   /* this transaction has written its row or its newest event */
	bool row_is_unseen;	   /* by a transaction that keeps one snapshot */
	bool newest_is_unseen; /* likewise */
} Claim;

extern Claim stream_claim(Log *log, text *name, int64 likely_version);
extern bool stream_try_claim(Log *log, text *name, Claim *claim);
extern Claim stream_claim_again(Log *log, const Stream *ours);
extern bool stream_is_claimed(const text *name);
extern void claim_require_seen(Log *log, const Claim *claim);
extern void claim_write_row(Log *log, Claim *claim);
extern void claim_hold(Log *log, Claim *claim);
extern void claim_release(const Claim *claim);

#endif
