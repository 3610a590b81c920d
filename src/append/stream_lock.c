/*
 * stream_lock.c
 *		Taking a stream without appending to it.
 *
 * No position is drawn, so no reader of the feed waits for such a transaction.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/snapmgr.h"

#include "append/activation.h"
#include "append/append.h"
#include "append/stream_lock.h"
#include "core/arguments.h"

static void
open_log(Log *log)
{
	log_open(log, RowExclusiveLock);
	store_prepare_to_append(log);
}

static void
keep(Log *log, Claim *claim)
{
	claim_require_seen(log, claim);
	claim_hold(log, claim);
	claim_release(claim);
}

Stream
lock_stream(text *name)
{
	Claim claim;
	Log log;

	open_log(&log);
	claim = stream_claim(&log, name, ANY_VERSION);
	keep(&log, &claim);
	log_close(&log);
	return claim.stream;
}

bool
try_lock_stream(text *name, Stream *stream)
{
	bool is_free;
	Claim claim;
	Log log;

	open_log(&log);
	is_free = stream_try_claim(&log, name, &claim);
	if (is_free)
		keep(&log, &claim);
	log_close(&log);
	*stream = claim.stream;
	return is_free;
}

PG_FUNCTION_INFO_V1(es_lock_stream);
Datum
es_lock_stream(PG_FUNCTION_ARGS)
{
	text *name = STREAM_TO_WRITE(0, "stream");
	Stream stream;

	require_right_to_append("lock_stream()", "lock a stream");
	stream = lock_stream(name);

	/* The caller learns the version, and PostgreSQL counts only a read with the snapshot. */
	if (IsolationIsSerializable())
	{
		Log log;

		log_open(&log, AccessShareLock);
		(void) stream_version(&log, name, GetTransactionSnapshot());
		log_close(&log);
	}
	PG_RETURN_INT64(stream.version);
}
