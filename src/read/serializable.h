/*
 * serializable.h
 *		Making reads of the feed and of tags count in a SERIALIZABLE transaction.
 */
#ifndef READ_SERIALIZABLE_H
#define READ_SERIALIZABLE_H

#include "read/cursor.h"

/* Whether a read would return any event of the range. */
typedef bool (*RangeSearch)(const EventFilter *range, Snapshot snapshot, void *arg);

/* With no search, the filter alone says what is read. */
extern void serializable_read_beyond(int64 bound, EventFilter filter, RangeSearch search,
									 void *arg);

#endif
