/*
 * stream.c
 *		Streams: looking one up, and taking it in order to write.
 *
 * A stream belongs to the open transaction, if any, that wrote its row or its newest event.  The
 * lock-table entries taken here only last from stream_claim to claim_release, during which the
 * caller writes one of the two and waits for no transaction.  README.md argues that this is sound.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "core/append_stats.h"
#include "core/lock.h"
#include "log/names.h"
#include "log/stream.h"

static bool
is_unseen(TableScan *scan)
{
	return IsolationUsesXactSnapshot() &&
		   !table_scan_row_is_visible(scan, GetTransactionSnapshot());
}

/* If so, whatever rolled that write back would roll back what we are doing now. */
static bool
is_own_write(const TableScan *scan)
{
	const BufferHeapTupleTableSlot *row = (BufferHeapTupleTableSlot *) scan->row;

	return TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(row->base.tuple->t_data));
}

/* The name points into the row. */
Stream
stream_from_row(const TupleTableSlot *row)
{
	const Datum *values = row->tts_values;

	return (Stream){.name = DatumGetTextPP(values[STREAM_NAME]),
					.exists = true,
					.row = row->tts_tid,
					.key = DatumGetInt64(values[STREAM_KEY]),
					.created_at = DatumGetTimestampTz(values[STREAM_CREATED_AT]),
					.status = (StreamStatus) DatumGetChar(values[STREAM_STATUS]),
					.version = DatumGetInt64(values[STREAM_DELETED_VERSION]),
					.recorded_at = DT_NOBEGIN};
}

static Stream
read_row(Log *log, text *name, Snapshot snapshot, Claim *claim)
{
	Stream stream = {.name = name, .status = STREAM_OPEN, .recorded_at = DT_NOBEGIN};
	TableScan scan = table_scan_open(&log->streams, STREAMS_BY_NAME, snapshot, ForwardScanDirection,
									 BOUND_EQUAL(0, PointerGetDatum(name)));

	if (table_scan_next(&scan))
	{
		stream = stream_from_row(scan.row);
		stream.name = name;
		if (claim != NULL)
		{
			claim->row_is_unseen = is_unseen(&scan);
			claim->is_ours = is_own_write(&scan);
		}
	}
	table_scan_close(&scan);
	return stream;
}

/* A B-tree scan goes over all its entries on a page at once, so it pays to know where to start. */
static bool
read_newest_live(Log *log, Stream *stream, int64 likely_version, Snapshot snapshot, Claim *claim)
{
	IndexBound bounds[] = {BOUND_EQUAL(0, Int64GetDatum(stream->key)),
						   BOUND_FROM(1, Int64GetDatum(likely_version))};
	bool is_bounded = likely_version > 1;
	TableScan scan = table_scan_open_with(&log->events, EVENTS_BY_STREAM, snapshot,
										  BackwardScanDirection, is_bounded ? 2 : 1, bounds);
	bool found = table_scan_step(&scan);

	if (found)
	{
		Event newest;

		event_from_row(&newest, scan.row);
		stream->version = newest.version;
		stream->recorded_at = newest.recorded_at;
		if (claim != NULL)
		{
			claim->newest_is_unseen = is_unseen(&scan);
			claim->is_ours |= is_own_write(&scan);
		}
	}
	table_scan_close(&scan);
	return found || (is_bounded && read_newest_live(log, stream, 0, snapshot, claim));
}

/*
 * Archiving and truncation write runs without adding events, so the transaction's snapshot may see
 * the newest version as a live row, or in an earlier run.  Scanning with that snapshot would take
 * predicate locks, and fail other writers.
 */
static bool
newest_is_seen(Log *log, const Stream *stream)
{
	IndexBound of_stream = BOUND_EQUAL(0, Int64GetDatum(stream->key));
	TableScan scan =
		table_scan_open(&log->events, EVENTS_BY_STREAM, SnapshotAny, ForwardScanDirection,
						of_stream, BOUND_EQUAL(1, Int64GetDatum(stream->version)));
	bool seen = false;
	bool has_run = false;

	while (!seen && table_scan_next(&scan))
		seen = !is_unseen(&scan);
	table_scan_close(&scan);
	if (seen)
		return true;

	scan = table_scan_open(log_runs(log), 0, SnapshotAny, BackwardScanDirection, of_stream);
	while (!has_run && table_scan_next(&scan))
		has_run = !is_unseen(&scan);
	seen = has_run && DatumGetInt64(scan.row->tts_values[RUN_LAST_VERSION]) == stream->version;
	table_scan_close(&scan);
	return seen;
}

static void
read_newest_archived(Log *log, Stream *stream, Snapshot snapshot, bool *unseen)
{
	TableScan scan = table_scan_open(log_runs(log), 0, snapshot, BackwardScanDirection,
									 BOUND_EQUAL(0, Int64GetDatum(stream->key)));

	if (table_scan_next(&scan))
	{
		stream->version = DatumGetInt64(scan.row->tts_values[RUN_LAST_VERSION]);
		stream->recorded_at = DatumGetTimestampTz(scan.row->tts_values[RUN_LAST_RECORDED_AT]);
		if (unseen != NULL)
			*unseen = is_unseen(&scan) && !newest_is_seen(log, stream);
	}
	table_scan_close(&scan);
}

static bool
has_events(const Stream *stream)
{
	return stream->exists && stream->status != STREAM_DELETED;
}

Stream
stream_find(Log *log, text *name, Snapshot snapshot)
{
	return read_row(log, name, snapshot, NULL);
}

int64
stream_version(Log *log, text *name, Snapshot snapshot)
{
	Stream stream = stream_find(log, name, snapshot);

	if (has_events(&stream) && !read_newest_live(log, &stream, 0, snapshot, NULL))
		read_newest_archived(log, &stream, snapshot, NULL);
	return stream.version;
}

/* Truncation has removed the versions before this one. */
int64
stream_first_version(Log *log, const Stream *stream, Snapshot snapshot)
{
	TableScan scan = table_scan_open(log_runs(log), 0, snapshot, ForwardScanDirection,
									 BOUND_EQUAL(0, Int64GetDatum(stream->key)));
	int64 version =
		table_scan_next(&scan) ? DatumGetInt64(scan.row->tts_values[RUN_FIRST_VERSION]) : 1;

	table_scan_close(&scan);
	return version;
}

int64
stream_first_version_by_name(text *name, Snapshot snapshot)
{
	int64 version;
	Stream stream;
	Log log;

	log_open(&log, AccessShareLock);
	stream = stream_find(&log, name, snapshot);
	version = stream.exists ? stream_first_version(&log, &stream, snapshot) : 1;
	log_close(&log);
	return version;
}

/* The other open transaction that wrote the row which a dirty scan has just returned. */
static TransactionId
open_writer(const SnapshotData *dirty)
{
	return TransactionIdIsValid(dirty->xmin) ? dirty->xmin : dirty->xmax;
}

/* Returns whether it has filled in the claim.  If another transaction is in the way, says which. */
static bool
probe_stream(Log *log, Claim *claim, text *name, int64 likely_version, TransactionId *owner)
{
	SnapshotData dirty = {};

	Assert(stream_is_claimed(name));
	InitDirtySnapshot(dirty);
	claim->row_is_unseen = claim->newest_is_unseen = claim->is_ours = false;
	claim->stream = read_row(log, name, &dirty, claim);
	*owner = claim->stream.exists ? open_writer(&dirty) : InvalidTransactionId;
	if (TransactionIdIsValid(*owner) || !has_events(&claim->stream))
		return !TransactionIdIsValid(*owner);

	/* Whoever is deleting the event is archiving or truncating, which leaves the version as it is. */
	if (read_newest_live(log, &claim->stream, likely_version, &dirty, claim))
	{
		*owner = dirty.xmin;
		return !TransactionIdIsValid(*owner);
	}
	if (log->runs.relation == NULL)
		return false;

	/* A dirty scan could miss a run that a truncation replaces, and no append writes one. */
	read_newest_archived(log, &claim->stream, LATEST_ROWS, &claim->newest_is_unseen);
	return true;
}

static void
waiting_context(void *name)
{
	errcontext("while waiting for another transaction to finish with stream \"%s\"",
			   text_to_cstring(name));
}

static void
wait_for_owner(Claim *claim, TransactionId owner)
{
	ErrorContextCallback context = {error_context_stack, waiting_context, claim->stream.name};

	/* The owner needs the short lock for its next append. */
	Assert(!stream_is_claimed(claim->stream.name));
	Assert(!TransactionIdIsCurrentTransactionId(owner));

	/* Waiters take turns, and do not all wake to race each time that the stream comes free. */
	error_context_stack = &context;
	if (!claim->queued)
	{
		count_contention(COUNTER_WAITS, claim->stream.name);
		store_lock(STORE_LOCK_STREAM_QUEUE, claim->lock_key, ExclusiveLock);
	}
	claim->queued = true;
	XactLockTableWait(owner, NULL, NULL, XLTW_None);
	error_context_stack = context.previous;
}

/* Opening an index can wait for a lock, which must not happen under the short one. */
static void
open_event_indexes(Log *log)
{
	for (int index = EVENTS_BY_POSITION; index <= EVENTS_BY_CATEGORY; index++)
		(void) store_table_index(&log->events, index);
}

/* For a stream that this transaction has written and knows, which therefore needs no probe. */
Claim
stream_claim_again(Log *log, const Stream *ours)
{
	Claim claim = {.stream = *ours, .lock_key = name_key(ours->name), .is_ours = true};

	Assert(ours->exists);
	open_event_indexes(log);
	store_lock(STORE_LOCK_STREAM, claim.lock_key, ExclusiveLock);
	return claim;
}

/* Claims the stream, or else returns the other transaction that owns it. */
static TransactionId
claim_if_free(Log *log, Claim *claim, text *name, int64 likely_version)
{
	(void) store_table_index(&log->streams, STREAMS_BY_NAME);
	open_event_indexes(log);
	for (;;)
	{
		TransactionId owner;

		store_lock(STORE_LOCK_STREAM, claim->lock_key, ExclusiveLock);
		if (probe_stream(log, claim, name, likely_version, &owner))
			return InvalidTransactionId;
		store_unlock(STORE_LOCK_STREAM, claim->lock_key, ExclusiveLock);
		if (TransactionIdIsValid(owner))
			return owner;
		(void) log_runs(log);
	}
}

/*
 * Waits until the stream is free or ours.  The log must be open for writing.  A right guess
 * at its version only saves time.
 */
Claim
stream_claim(Log *log, text *name, int64 likely_version)
{
	Claim claim = {.lock_key = name_key(name)};
	TransactionId owner;

	while (TransactionIdIsValid(owner = claim_if_free(log, &claim, name, likely_version)))
		wait_for_owner(&claim, owner);
	return claim;
}

/* Returns false, with nothing to release, where stream_claim would wait. */
bool
stream_try_claim(Log *log, text *name, Claim *claim)
{
	*claim = (Claim){.lock_key = name_key(name)};
	return !TransactionIdIsValid(claim_if_free(log, claim, name, 0));
}

/* Whether this process is between stream_claim and claim_release for it.  For assertions. */
bool
stream_is_claimed(const text *name)
{
	return store_holds_lock(STORE_LOCK_STREAM, name_key(name), ExclusiveLock);
}

static void
fail_to_serialize(const Claim *claim)
{
	count_contention(COUNTER_CONFLICTS, claim->stream.name);
	ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
			errmsg("could not serialize access due to a concurrent write to stream \"%s\"",
				   text_to_cstring(claim->stream.name)),
			errhint("The transaction might succeed if retried."));
}

/* Writing behind events that the transaction cannot see would show it a stream with a hole. */
void
claim_require_seen(Log *log, const Claim *claim)
{
	if (claim->newest_is_unseen ||
		(claim->row_is_unseen && stream_version(log, claim->stream.name,
												GetTransactionSnapshot()) != claim->stream.version))
		fail_to_serialize(claim);
}

/* Stores the row as the claim now has it, which also keeps the stream ours. */
void
claim_write_row(Log *log, Claim *claim)
{
	Stream *stream = &claim->stream;
	Datum values[STREAM_COLUMN_COUNT] = {
		[STREAM_KEY] = Int64GetDatum(stream->key),
		[STREAM_CREATED_AT] = TimestampTzGetDatum(stream->created_at),
		[STREAM_DELETED_VERSION] =
			Int64GetDatum(stream->status == STREAM_DELETED ? stream->version : 0),
		[STREAM_STATUS] = CharGetDatum((char) stream->status),
		[STREAM_NAME] = PointerGetDatum(stream->name),
	};

	Assert(stream_is_claimed(stream->name));
	if (claim->row_is_unseen)
		fail_to_serialize(claim);
	store_table_write(&log->streams, &stream->row, values);
	stream->exists = true;
	CommandCounterIncrement();
}

static bool
is_missing_and_ours(Log *log, const Stream *stream)
{
	bool is_ours = false;
	TableScan scan;

	if (stream->exists || !TransactionIdIsValid(GetTopTransactionIdIfAny()))
		return false;
	scan = table_scan_open(&log->streams, STREAMS_BY_NAME, SnapshotAny, BackwardScanDirection,
						   BOUND_EQUAL(0, PointerGetDatum(stream->name)));
	while (!is_ours && table_scan_step(&scan))
		is_ours = is_own_write(&scan);
	table_scan_close(&scan);
	return is_ours;
}

/*
 * Keeps the stream as it is until the transaction ends.  A row lock would not do, since dirty
 * probes ignore those.  They do stop at a row that an open transaction inserted, even if it has
 * deleted the row again; that holds a missing stream and leaves nothing behind.
 */
void
claim_hold(Log *log, Claim *claim)
{
	bool existed = claim->stream.exists;

	/* Each further version of the row would be one more for every probe to pass. */
	if (claim->is_ours || is_missing_and_ours(log, &claim->stream))
		return;
	claim_write_row(log, claim);
	if (!existed)
	{
		store_table_delete(&log->streams, &claim->stream.row);
		ItemPointerSetInvalid(&claim->stream.row);
		claim->stream.exists = false;
		CommandCounterIncrement();
	}
}

void
claim_release(const Claim *claim)
{
	store_unlock(STORE_LOCK_STREAM, claim->lock_key, ExclusiveLock);
	if (claim->queued)
		store_unlock(STORE_LOCK_STREAM_QUEUE, claim->lock_key, ExclusiveLock);
}
