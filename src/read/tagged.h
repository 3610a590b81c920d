/*
 * tagged.h
 *		Reading the events that match a query by type and tag.
 */
#ifndef READ_TAGGED_H
#define READ_TAGGED_H

#include "index/tag_query.h"
#include "read/cursor.h"

/* Returns whether to go on.  The event, and what the visitor allocates, hold only for the call. */
typedef bool (*EventVisitor)(const Event *event, void *arg);

/* Of the filter, only after, through, backward and raw may be set. */
extern void visit_matches(const TagQuery *query, const EventFilter *range, Snapshot snapshot,
						  EventVisitor visit, void *arg);

#endif
