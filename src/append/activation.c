/*
 * activation.c
 *		Deciding when workers may serve a store.
 *
 * A restore loads tables in any order, and nothing says when it is done.  So workers leave a store
 * without a marker alone until somebody uses it, which shows that it is whole.
 */
#include "postgres.h"

#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "append/activation.h"
#include "core/extension.h"
#include "core/shared.h"
#include "log/marker.h"
#include "log/position_counter.h"
#include "read/cursor.h"

/* Longer than a round trip to any standby, and short enough to leave the worker to other jobs. */
#define STANDBY_PATIENCE_MS 500

bool
store_activation_is_asked(void)
{
	return pg_atomic_read_u32(&shared_store()->activation_asked_for) ==
		   extension_relation(stored_events.name);
}

void
store_ask_activation(void)
{
	if (!store_activation_is_asked())
	{
		pg_atomic_write_u32(&shared_store()->activation_asked_for,
							extension_relation(stored_events.name));

		/* Now for a caller that is about to wait, and at the end for one that created the store. */
		topic_signal_now(TOPIC_DEFINITIONS);
		topic_signal_at_end(TOPIC_DEFINITIONS);
	}
}

void
store_prepare_to_append(Log *log)
{
	if (counter_is_ready(&log->events))
		return;
	store_ask_activation();
	counter_prepare(&log->events, last_position(NULL, MAX_POSITION, LATEST_ROWS));
}

/* Returns whether this database has a store for workers to serve. */
bool
store_activate(void)
{
	Marker marker;
	bool active;
	Log log;

	if (!extension_is_installed())
		return false;

	log_open(&log, AccessShareLock);
	marker = marker_read(GetActiveSnapshot());
	active = marker.exists || store_activation_is_asked();
	if (active && !marker.is_current)
	{
		store_prepare_to_append(&log);
		marker_write(0);
	}
	log_close(&log);
	return active;
}

bool
store_is_active(void)
{
	if (!extension_is_installed())
		return false;
	log_lock_first();
	return marker_read(LATEST_ROWS).exists;
}

/*
 * Standbys cannot see the feed's floors, and read up to the position recorded here.  So that none of
 * them hands out what a synchronous one lacks, that has to have the events first.  Returns false if
 * it has not got them yet.
 */
bool
store_record_settled(void)
{
	Feed feed = feed_open(NULL, 0, FEED_LATEST);
	int64 head = last_position(NULL, feed.bound, feed.snapshot);
	Marker marker = marker_read(feed.snapshot);

	feed_close(&feed);
	if (!marker.is_current || head <= marker.settled_position)
		return true;
	if (!feed_wait_until_durable(
			head, TimestampTzPlusMilliseconds(GetCurrentTimestamp(), STANDBY_PATIENCE_MS)))
		return false;
	marker_write(head);
	return true;
}
