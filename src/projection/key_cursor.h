/*
 * key_cursor.h
 *		Reading the events of some keys without scanning the log.
 */
#ifndef PROJECTION_KEY_CURSOR_H
#define PROJECTION_KEY_CURSOR_H

#include "projection/definition.h"

typedef struct KeyCursor KeyCursor;

extern int key_cursor_capacity(const Projection *projection, List *parked_keys, int64 through);

/* It returns other keys' events too, where they share a stream.  It holds nothing but memory. */
extern KeyCursor *key_cursor_open(const Projection *projection, List *keys,
								  const EventFilter *filter, Snapshot snapshot);
extern void key_cursor_add_stream(KeyCursor *cursor, const text *stream);
extern const Event *key_cursor_next(KeyCursor *cursor);
extern bool key_cursor_is_exhausted(const KeyCursor *cursor);

#endif
