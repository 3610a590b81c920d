/*
 * insert.h
 *		Putting events into the events table.
 */
#ifndef APPEND_INSERT_H
#define APPEND_INSERT_H

#include "log/stream.h"

typedef struct Writer
{
	Log log;
	Table tags; /* open only if the events have any */

	/* Rows that are written, but not yet in the indexes whose insertion can wait. */
	List *pending_events;
	List *pending_tags;
} Writer;

extern void writer_open(Writer *writer);
extern void writer_allow_tags(Writer *writer);
extern void writer_append(Writer *writer, Claim *claim, Event *events, int count);
extern void writer_index_pending(Writer *writer);
extern void writer_close(Writer *writer);

extern void refuse_used_id(const pg_uuid_t *id, const char *detail);

#endif
