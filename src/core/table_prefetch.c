/*
 * table_prefetch.c
 *		Asking for the rows that a scan comes to next.
 *
 * A stream's events lie scattered over the log.  Fetched one by one, each waits for memory at its
 * buffer's descriptor, its page's header and its row in turn, or else for the disk.  Asked for a run
 * at a time and stage by stage, they wait together.
 *
 * These are only hints.  No page is pinned, and if one is replaced meanwhile, a hint is in vain.
 */
#include "postgres.h"

#include "access/nbtree.h"
#include "storage/buf_internals.h"

#include "core/table.h"

#define RUN_ROWS 24
#define CACHE_LINE_BYTES 64
#define PREFETCHED_ROW_BYTES (5 * CACHE_LINE_BYTES)

typedef struct UpcomingRow
{
	Buffer buffer;
	OffsetNumber offset;
} UpcomingRow;

static ItemId
line_pointer(UpcomingRow row)
{
	return &((PageHeader) BufferGetPage(row.buffer))->pd_linp[row.offset - 1];
}

static void
prefetch_rows(const UpcomingRow *rows, int count)
{
	for (int i = 0; i < count; i++)
	{
		__builtin_prefetch(GetBufferDescriptor(rows[i].buffer - 1), 1);
		__builtin_prefetch(BufferGetPage(rows[i].buffer));
		__builtin_prefetch(line_pointer(rows[i]));
	}
	for (int i = 0; i < count; i++)
	{
		const char *row = BufferGetPage(rows[i].buffer) + ItemIdGetOffset(line_pointer(rows[i]));

		for (int bytes = 0; bytes < PREFETCHED_ROW_BYTES; bytes += CACHE_LINE_BYTES)
			__builtin_prefetch(row + bytes);
	}
}

/*
 * For a scan that has just found a row.  It goes by the entries that the B-tree has taken from its
 * current page, and returns how many of them it has covered.
 */
int
table_scan_prefetch(const TableScan *scan)
{
	BTScanPos entries = &((BTScanOpaque) scan->index_scan->opaque)->currPos;
	BlockNumber previous = ItemPointerGetBlockNumber(&scan->row->tts_tid);
	UpcomingRow rows[RUN_ROWS];
	int covered = 0;
	int count = 0;

	Assert(BTScanPosIsValid(*entries));
	for (int item = entries->itemIndex + scan->direction;
		 covered < RUN_ROWS && item >= entries->firstItem && item <= entries->lastItem;
		 item += scan->direction, covered++)
	{
		ItemPointer row = &entries->items[item].heapTid;
		bool is_in_sequence = ItemPointerGetBlockNumber(row) == previous ||
							  ItemPointerGetBlockNumber(row) == previous + scan->direction;

		/* The kernel reads ahead by itself where pages follow each other. */
		previous = ItemPointerGetBlockNumber(row);
		if (is_in_sequence)
			continue;
		rows[count] = (UpcomingRow){
			PrefetchBuffer(scan->index_scan->heapRelation, MAIN_FORKNUM, previous).recent_buffer,
			ItemPointerGetOffsetNumber(row)};
		if (BufferIsValid(rows[count].buffer) && rows[count].offset <= MaxHeapTuplesPerPage)
			count++;
	}
	prefetch_rows(rows, count);
	return covered;
}
