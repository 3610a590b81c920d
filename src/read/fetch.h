/*
 * fetch.h
 *		Fetching the events at positions that an index proposes.
 */
#ifndef READ_FETCH_H
#define READ_FETCH_H

#include "read/cursor.h"

typedef struct Fetcher Fetcher;

/* Positions must be asked for in the order of the range.  An event holds until the next call. */
extern Fetcher *fetcher_open(const EventFilter *range, Snapshot snapshot);
extern const Event *fetcher_get(Fetcher *fetcher, int64 position, ItemPointer row_hint);
extern void fetcher_close(Fetcher *fetcher);

#endif
