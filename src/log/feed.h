/*
 * feed.h
 *		Knowing how far the log can be read without skipping an event.
 */
#ifndef LOG_FEED_H
#define LOG_FEED_H

#include "log/event.h"
#include "log/names.h"

typedef enum FeedMode
{
	FEED_FOR_CALLER,	  /* within the caller's isolation level */
	FEED_LATEST,		  /* whatever the isolation level */
	FEED_LATEST_WITH_OWN, /* and not held back by the caller's own appends */
} FeedMode;

/* Up to the bound, the snapshot shows every event of the categories that there will ever be. */
typedef struct Feed
{
	int64 bound;
	Snapshot snapshot;
	bool snapshot_is_behind; /* the bound cannot rise within this transaction */
} Feed;

extern void feed_install(void);
extern void feed_draw(Event *events, int count);
extern bool feed_is_held_by_us(const NameSet *categories);

extern Feed feed_open(const NameSet *categories, int64 after, FeedMode mode);
extern Feed feed_open_through(int64 bound);
extern void feed_close(Feed *feed);

extern void feed_wait_for_commits_in(Snapshot snapshot);
extern bool feed_wait_until_durable(int64 position, TimestampTz deadline);
extern void feed_make_durable_through(int64 position);
extern void feed_make_durable(void);
extern void feed_let_out(const Event *event, bool *has_waited);

#endif
