/*
 * lock_state.c
 *		lock_state, which takes a stream and returns its state.
 *
 * Other commands queue behind the lock, so all that can be done before it is: the reducer is planned,
 * and the stream folded as far as it has come.  That leaves the events of those who were ahead.
 */
#include "postgres.h"

#include "utils/snapmgr.h"

#include "append/append.h"
#include "append/stream_lock.h"
#include "core/arguments.h"
#include "core/pause.h"
#include "model/fingerprint.h"
#include "state/erasure_counts.h"
#include "state/known_states.h"
#include "state/stream_fold.h"

typedef struct LockedFold
{
	StreamFold fold;
	StateBasis basis;
	int64 version; /* that the fold has come to */
} LockedFold;

/* A snapshot taken now, which the reducer's own queries share. */
static Snapshot
push_latest(void)
{
	PushCopiedSnapshot(GetLatestSnapshot());
	return GetActiveSnapshot();
}

static void
fold_to_end(LockedFold *locked, Snapshot snapshot)
{
	StreamFold *fold = &locked->fold;
	KnownState reached = {};
	const Event *event;

	while ((event = stream_fold_next(fold)) != NULL)
	{
		reached = (KnownState){event->version, event->position};
		stream_fold_apply(fold, event);
	}
	if (cursor_scanned_count(fold->cursor) == 0)
		return;

	/* Events of other types need not be looked at again either. */
	if (reached.position != cursor_last_scanned(fold->cursor))
	{
		event = event_at(cursor_last_scanned(fold->cursor), snapshot);
		reached = (KnownState){event->version, event->position};
	}
	reached.row = fold->row;
	locked->version = reached.version;
	known_state_keep(&locked->basis, fold->stream, reached);
}

static void
begin_fold(LockedFold *locked, text *projection, text *stream)
{
	Era era = era_now();
	Code *code = code_enter(projection_with_states(projection), AccessShareLock);
	TimestampTz series = valid_series(code);
	Snapshot snapshot = push_latest();
	StateBasis basis = {era, code->projection->consumer->id, state_fingerprint(code),
						erasure_count(stream, snapshot)};
	KnownState known = known_state_find(&basis, stream, snapshot);

	*locked = (LockedFold){{code, stream, PG_INT64_MAX, DT_NOEND, series, known.version, known.row},
						   basis};
	stream_fold_open(&locked->fold, snapshot);
	locked->version = locked->fold.known_version;
	fold_to_end(locked, snapshot);
	stream_fold_suspend(&locked->fold);
	PopActiveSnapshot();
}

/* Returns false if some of the events since have been truncated already. */
static bool
resume_fold(LockedFold *locked)
{
	Snapshot snapshot = push_latest();
	bool is_whole =
		kept_state_find(locked->basis.consumer, locked->fold.stream, snapshot).version <=
		locked->version;

	if (is_whole)
	{
		stream_fold_resume(&locked->fold, locked->version, snapshot);
		fold_to_end(locked, snapshot);
		stream_fold_suspend(&locked->fold);
	}
	PopActiveSnapshot();
	return is_whole;
}

static void
end_fold(LockedFold *locked)
{
	stream_fold_close(&locked->fold);
	code_leave(locked->fold.code);
}

/* Whoever we waited for may have done more than append. */
static bool
is_still_valid(const LockedFold *locked, const Stream *stream)
{
	return stream->status != STREAM_DELETED && stream->version >= locked->version &&
		   era_lasts(locked->basis.era) &&
		   erasure_count(stream->name, LATEST_ROWS) == locked->basis.erasures;
}

PG_FUNCTION_INFO_V1(es_lock_state);
Datum
es_lock_state(PG_FUNCTION_ARGS)
{
	text *projection = REQUIRED_NAME(0, "projection");
	text *name = STREAM_TO_WRITE(1, "key");
	LockedFold locked;
	Stream stream;
	Datum state;

	require_right_to_append("lock_state()", "lock a stream");
	log_lock_for_writing();
	begin_fold(&locked, projection, name);
	pause_point("lock_state_folded");

	stream = lock_stream(name);
	if (!is_still_valid(&locked, &stream) ||
		(stream.version > locked.version && !resume_fold(&locked)))
	{
		end_fold(&locked);
		begin_fold(&locked, projection, name);
	}

	state = stream_fold_json(&locked.fold, &fcinfo->isnull);
	end_fold(&locked);
	return state;
}
