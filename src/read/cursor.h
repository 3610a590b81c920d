/*
 * cursor.h
 *		The one way that events are read.
 */
#ifndef READ_CURSOR_H
#define READ_CURSOR_H

#include "access/scope.h"
#include "log/feed.h"
#include "log/stream.h"
#include "types/catalog.h"

/* Start from ALL_EVENTS, and narrow it. */
typedef struct EventFilter
{
	text *stream; /* or NULL for the whole log */
	int64 from_version;
	int64 to_version;
	int64 after;
	int64 through;
	const NameSet *categories;
	const NameSet *types;
	const Scope *scope; /* set only on a user's behalf */
	TimestampTz as_of;
	bool backward;
	bool raw;		  /* as written, and not upcast */
	bool as_stored;	  /* nor with its protected values */
	int64 scan_limit; /* give up after this many events, whether of the wanted types or not */
} EventFilter;

#define ALL_EVENTS \
	((EventFilter) {.to_version = PG_INT64_MAX, \
					.through = MAX_POSITION, \
					.as_of = DT_NOEND, \
					.scan_limit = PG_INT64_MAX})

/* Call it once the categories are set, since it supplies them if they are not. */
extern void filter_set_scope(EventFilter *filter, const Scope *scope);

typedef struct EventCursor EventCursor;

/* See index/candidates.h. */
struct Candidates;
struct Finder;

/* The snapshot, unless LATEST_ROWS, and what the filter points to must last until it is closed. */
extern EventCursor *cursor_open(const EventFilter *filter, Snapshot snapshot);
extern const Event *cursor_next(EventCursor *cursor);
extern int64 cursor_last_scanned(const EventCursor *cursor);
extern ItemPointerData cursor_row(const EventCursor *cursor);
extern int64 cursor_scanned_count(const EventCursor *cursor);
extern bool cursor_is_exhausted(const EventCursor *cursor);
extern void cursor_close(EventCursor *cursor);

extern struct Finder *cursor_finder(EventCursor *cursor);
extern void cursor_narrow(EventCursor *cursor, struct Candidates *candidates);
extern const RuleIndex *cursor_upcasters(const EventCursor *cursor);

extern EventCursor *cursor_open_stored_stream(text *stream);
extern EventCursor *cursor_open_stored_range(int64 after, int64 through, Snapshot snapshot);
extern Event *first_event(EventFilter filter, Snapshot snapshot);
extern Event *event_at(int64 position, Snapshot snapshot);
extern int64 last_position_in_scope(const Scope *scope, int64 through, Snapshot snapshot);
extern int64 last_position(const NameSet *categories, int64 through, Snapshot snapshot);

#endif
