/*
 * holds.h
 *		What keeps an event from being truncated.
 */
#ifndef LIFECYCLE_HOLDS_H
#define LIFECYCLE_HOLDS_H

#include "consumer/checkpoint.h"
#include "core/query.h"
#include "projection/definition.h"

typedef struct Hold
{
	const char *cause;	 /* NULL if there is none; it names no stream and no key */
	const char *command; /* that ends it or shows more, or NULL */
} Hold;

/* A consumer that reads the category. */
typedef struct Reader
{
	Consumer *consumer;
	Projection *reducer; /* resolved; NULL for any other consumer, or if it holds everything */
	bool is_former;		 /* it reads the category no more, but its rows may be of that time */
	bool is_by_stream;
	bool follows;
	List *checkpoints;
	Hold of_everything;
	bool any_parked;
	int64 parked_after; /* no parked key needs the events up to here */
} Reader;

/* A list of Reader.  It locks them, so that no replay of theirs begins until the commit. */
extern List *readers_of_category(text *category);

/* What else depends on one stream's events.  All but the name starts out as zero. */
typedef struct StreamHolds
{
	text *stream;
	bool is_known;
	bool any_values_in_log;
	QueryResult awaited; /* each type in its timers' "unless", and beyond which version */
	bool has_locked_snapshots;
	int64 snapshot_version;
	bool has_counted_erasure;
} StreamHolds;

/* If there is none, the caller must remove the event. */
extern Hold hold_on_event(List *readers, StreamHolds *holds, const Event *stored);

#endif
