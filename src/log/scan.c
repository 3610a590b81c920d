/*
 * scan.c
 *		Reading the rows of the events table in order.
 *
 * A scan of several categories merges one index scan for each.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "lib/binaryheap.h"
#include "storage/bufmgr.h"
#include "storage/procarray.h"
#include "utils/snapmgr.h"

#include "log/scan.h"

/* Each holds two buffer pins.  Beyond this many, the whole log is read and filtered. */
#define MAX_MERGED_CATEGORIES 64

/* A B-tree scan tests all of a page's entries within its bounds before it returns the first. */
#define FIRST_POSITIONS_AFTER_RESTART 8

typedef struct Source
{
	TableScan scan;
	uint64 category_key; /* if it scans the index by category */
	Event event;
	int64 rows_read; /* since the scan last started */
	int64 rows_prefetched;
} Source;

struct LogScan
{
	const NameSet *categories; /* to recheck, since the index only knows hashes */
	ScanDirection direction;
	bool is_by_category;
	binaryheap *merge; /* of the sources that have an event; unused if there is just one */
	int64 rest_after;  /* what a restarted scan has put off, unless the range is empty */
	int64 rest_through;
	Source *current;
	int source_count;
	Source sources[FLEXIBLE_ARRAY_MEMBER];
};

static LogScan *
new_scan(int max_sources, const NameSet *categories, ScanDirection direction)
{
	LogScan *scan = palloc0(offsetof(LogScan, sources) + max_sources * sizeof(Source));

	scan->categories = categories;
	scan->direction = direction;
	return scan;
}

LogScan *
log_scan_stream(Table *events, int64 stream_key, int64 from_version, int64 to_version,
				ScanDirection direction, Snapshot snapshot)
{
	LogScan *scan = new_scan(1, NULL, direction);

	scan->sources[scan->source_count++].scan = table_scan_open(
		events, EVENTS_BY_STREAM, snapshot, direction, BOUND_EQUAL(0, Int64GetDatum(stream_key)),
		BOUND_FROM(1, Int64GetDatum(from_version)), BOUND_TO(1, Int64GetDatum(to_version)));
	return scan;
}

/* Returns how many there are. */
static int
feed_bounds(const LogScan *scan, const Source *source, int64 after, int64 through,
			IndexBound *bounds)
{
	int column = scan->is_by_category ? 1 : 0;

	bounds[0] = BOUND_EQUAL(0, Int64GetDatum((int64) source->category_key));
	bounds[column] = BOUND_FROM(column, Int64GetDatum(Min(after, MAX_POSITION) + 1));
	bounds[column + 1] = BOUND_TO(column, Int64GetDatum(through));
	return column + 2;
}

LogScan *
log_scan_feed(Table *events, const NameSet *categories, int64 after, int64 through,
			  ScanDirection direction, Snapshot snapshot)
{
	bool is_by_category = categories != NULL && categories->count <= MAX_MERGED_CATEGORIES;
	int most_sources = is_by_category ? categories->count : 1;
	LogScan *scan = new_scan(most_sources, categories, direction);

	scan->is_by_category = is_by_category;
	for (int i = 0; i < most_sources; i++)
	{
		Source *source = &scan->sources[scan->source_count];
		IndexBound bounds[MAX_SCAN_KEYS];

		source->category_key = is_by_category ? categories->names[i].key : 0;
		if (i > 0 && source->category_key == source[-1].category_key)
			continue;
		source->scan = table_scan_open_with(
			events, is_by_category ? EVENTS_BY_CATEGORY : EVENTS_BY_POSITION, snapshot, direction,
			feed_bounds(scan, source, after, through, bounds), bounds);
		scan->source_count++;
	}
	return scan;
}

static void
restart_sources(LogScan *scan, int64 after, int64 through)
{
	scan->rest_after = scan->rest_through = 0;
	for (int i = 0; i < scan->source_count; i++)
	{
		IndexBound bounds[MAX_SCAN_KEYS];

		scan->sources[i].rows_read = scan->sources[i].rows_prefetched = 0;
		table_scan_restart(&scan->sources[i].scan, scan->direction,
						   feed_bounds(scan, &scan->sources[i], after, through, bounds), bounds);
	}
	if (scan->merge != NULL)
		binaryheap_free(scan->merge);
	scan->merge = NULL;
}

/* Starts a scan of the feed anew, over other positions.  The caller often wants only the first. */
void
log_scan_restart(LogScan *scan, int64 after, int64 through)
{
	if (scan->source_count > 1 || through - after <= FIRST_POSITIONS_AFTER_RESTART)
		restart_sources(scan, after, through);
	else if (ScanDirectionIsForward(scan->direction))
	{
		restart_sources(scan, after, after + FIRST_POSITIONS_AFTER_RESTART);
		scan->rest_after = after + FIRST_POSITIONS_AFTER_RESTART;
		scan->rest_through = through;
	}
	else
	{
		restart_sources(scan, through - FIRST_POSITIONS_AFTER_RESTART, through);
		scan->rest_after = after;
		scan->rest_through = through - FIRST_POSITIONS_AFTER_RESTART;
	}
}

static inline bool
advance(Source *source)
{
	/* Only once a second row is asked for, since the first is often all that is wanted. */
	if (source->rows_read > 0 && source->rows_read >= source->rows_prefetched)
		source->rows_prefetched = source->rows_read + table_scan_prefetch(&source->scan);
	if (!table_scan_step(&source->scan))
		return false;
	source->rows_read++;
	event_from_row(&source->event, source->scan.row);
	return true;
}

static inline Source *
advance_only_source(LogScan *scan)
{
	while (!advance(&scan->sources[0]))
	{
		if (scan->rest_after >= scan->rest_through)
			return NULL;
		restart_sources(scan, scan->rest_after, scan->rest_through);
	}
	return &scan->sources[0];
}

/* A binaryheap keeps its greatest element on top, so that must be the one that comes first. */
static int
comes_before(Datum a, Datum b, void *arg)
{
	int64 left = ((Source *) DatumGetPointer(a))->event.position;
	int64 right = ((Source *) DatumGetPointer(b))->event.position;

	return (left < right) == ScanDirectionIsForward(((LogScan *) arg)->direction) ? 1 : -1;
}

static Source *
advance_merge(LogScan *scan)
{
	if (scan->merge == NULL)
	{
		scan->merge = binaryheap_allocate(scan->source_count, comes_before, scan);
		for (int i = 0; i < scan->source_count; i++)
			if (advance(&scan->sources[i]))
				binaryheap_add(scan->merge, PointerGetDatum(&scan->sources[i]));
	}
	else if (advance(scan->current))
		binaryheap_replace_first(scan->merge, PointerGetDatum(scan->current));
	else
		(void) binaryheap_remove_first(scan->merge);

	return binaryheap_empty(scan->merge)
			   ? NULL
			   : (Source *) DatumGetPointer(binaryheap_first(scan->merge));
}

/* Must not be called again after it has returned NULL. */
const Event *
log_scan_next(LogScan *scan)
{
	do
	{
		if (scan->source_count == 1)
			scan->current = advance_only_source(scan);
		else
			scan->current = advance_merge(scan);
		if (scan->current == NULL)
			return NULL;
	} while (!set_has_category_of(scan->categories, scan->current->event.stream));
	return &scan->current->event;
}

/* Where the event that was just returned is stored. */
ItemPointer
log_scan_row(LogScan *scan)
{
	return &scan->current->scan.row->tts_tid;
}

void
log_scan_close(LogScan *scan)
{
	for (int i = 0; i < scan->source_count; i++)
		table_scan_close(&scan->sources[i].scan);
	if (scan->merge != NULL)
		binaryheap_free(scan->merge);
	pfree(scan);
}

/* 0 if no row has it. */
int64
log_position_of_given_id(Table *events, const pg_uuid_t *id, Snapshot snapshot)
{
	Source source = {.scan =
						 table_scan_open(events, EVENTS_BY_GIVEN_ID, snapshot, ForwardScanDirection,
										 BOUND_EQUAL(0, UUIDPGetDatum(id)))};
	int64 position = advance(&source) ? source.event.position : 0;

	table_scan_close(&source.scan);
	return position;
}

/* The other transaction that inserted the row, unless the snapshot shows its end or it aborted. */
static TransactionId
unseen_inserter(TupleTableSlot *slot, Snapshot snapshot)
{
	BufferHeapTupleTableSlot *row = (BufferHeapTupleTableSlot *) slot;
	HeapTupleHeader header = row->base.tuple->t_data;
	TransactionId inserter;
	bool is_unseen;

	/* The lock keeps the row from being frozen, and its transaction from being forgotten. */
	LockBuffer(row->buffer, BUFFER_LOCK_SHARE);
	inserter = HeapTupleHeaderGetXmin(header);
	is_unseen = !HeapTupleHeaderXminInvalid(header) && TransactionIdIsNormal(inserter) &&
				!TransactionIdIsCurrentTransactionId(inserter) &&
				XidInMVCCSnapshot(inserter, snapshot) &&
				(TransactionIdIsInProgress(inserter) || TransactionIdDidCommit(inserter));
	LockBuffer(row->buffer, BUFFER_LOCK_UNLOCK);
	return is_unseen ? inserter : InvalidTransactionId;
}

/*
 * The first event in the range that the snapshot lacks, and that has committed or still may.  If it
 * has been archived since, its row is still there: the snapshot keeps vacuum from it.
 */
UnseenEvent
log_first_unseen(Table *events, const NameSet *categories, const NameSet *types, const Scope *scope,
				 int64 after, int64 through, Snapshot snapshot)
{
	LogScan *scan =
		log_scan_feed(events, categories, after, through, ForwardScanDirection, SnapshotAny);
	UnseenEvent unseen = {};
	const Event *event;

	while (unseen.position == 0 && (event = log_scan_next(scan)) != NULL)
	{
		if (set_has_name(types, event->type) && scope_has(scope, event->stream))
			unseen.inserter = unseen_inserter(scan->current->scan.row, snapshot);
		if (TransactionIdIsValid(unseen.inserter))
			unseen.position = event->position;
	}
	log_scan_close(scan);
	return unseen;
}
