/*
 * fetch.c
 *		Fetching the events at positions that an index proposes.
 *
 * A hint at the row saves a descent of the index by position.  Without a good one, a cursor reads a
 * short window of the log, so that neighbours share that descent, or an archived segment.
 */
#include "postgres.h"

#include "access/tableam.h"
#include "storage/bufmgr.h"

#include "read/fetch.h"

#define WINDOW_POSITIONS 64

struct Fetcher
{
	EventFilter window;
	Snapshot snapshot;
	EventCursor *cursor; /* over the window, or NULL */
	const Event *current;

	Table events;
	BlockNumber block_count; /* later blocks hold nothing that the snapshot shows */
	TupleTableSlot *row;
	Event hinted;
};

Fetcher *
fetcher_open(const EventFilter *range, Snapshot snapshot)
{
	Fetcher *fetcher = palloc(sizeof(Fetcher));

	*fetcher = (Fetcher){.window = *range, .snapshot = snapshot};
	store_table_open(&fetcher->events, &stored_events, AccessShareLock);
	fetcher->row = table_slot_create(fetcher->events.relation, NULL);
	return fetcher;
}

/* After archiving, a restore or VACUUM FULL, a hint can point at anything or nothing. */
static bool
follow_hint(Fetcher *fetcher, int64 position, ItemPointer hint)
{
	Relation events = fetcher->events.relation;

	if (!ItemPointerIsValid(hint))
		return false;
	if (fetcher->block_count == 0)
		fetcher->block_count = RelationGetNumberOfBlocks(events);
	if (ItemPointerGetBlockNumber(hint) >= fetcher->block_count ||
		!table_tuple_fetch_row_version(events, hint, fetcher->snapshot, fetcher->row))
		return false;
	event_from_row(&fetcher->hinted, fetcher->row);
	return fetcher->hinted.position == position;
}

static void
move_window(Fetcher *fetcher, int64 position)
{
	EventFilter *window = &fetcher->window;

	if (fetcher->cursor != NULL)
		cursor_close(fetcher->cursor);
	window->after = window->backward ? Max(0, position - WINDOW_POSITIONS) : position - 1;
	window->through = window->backward ? position : position - 1 + WINDOW_POSITIONS;
	fetcher->cursor = cursor_open(window, fetcher->snapshot);
	fetcher->current = cursor_next(fetcher->cursor);
}

/* NULL if the snapshot shows no event there.  The hint may be NULL. */
const Event *
fetcher_get(Fetcher *fetcher, int64 position, ItemPointer row_hint)
{
	const EventFilter *window = &fetcher->window;

	if (follow_hint(fetcher, position, row_hint))
		return &fetcher->hinted;

	if (fetcher->cursor == NULL || position <= window->after || position > window->through)
		move_window(fetcher, position);
	while (fetcher->current != NULL && fetcher->current->position != position)
	{
		if (window->backward == (fetcher->current->position < position))
			return NULL;
		fetcher->current = cursor_next(fetcher->cursor);
	}
	return fetcher->current;
}

void
fetcher_close(Fetcher *fetcher)
{
	if (fetcher->cursor != NULL)
		cursor_close(fetcher->cursor);
	ExecDropSingleTupleTableSlot(fetcher->row);
	store_table_close(&fetcher->events);
}
