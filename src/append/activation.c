/*
 * activation.c
 *		Waking a store: checking it before its first append, and letting workers serve it.
 *
 * A restore loads tables in any order, and nothing says when it is done.  So workers leave a store
 * without a marker alone until somebody uses it.  Whoever that is checks that it is whole.
 */
#include "postgres.h"

#include "commands/sequence.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "append/activation.h"
#include "append/copy_guard.h"
#include "core/extension.h"
#include "core/lock.h"
#include "core/logical_copy.h"
#include "core/query.h"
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

static void
require_sound_copy(void)
{
	QueryResult faults =
		store_query_plain("SELECT string_agg(fault, ' ') FROM event_store.faults_of_copy() fault");

	if (query_value(faults, 0, 0) != (Datum) 0)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("cannot write to an incomplete copy of a store"),
			errdetail_internal("%s", TextDatumGetCString(query_value(faults, 0, 0))),
			errhint("Let the restore finish, or else copy the store again, with all its tables."));
}

static void
mend_counters(void)
{
	Assert(store_holds_lock(STORE_LOCK_COUNTER, 0, ExclusiveLock));
	store_query_plain("SELECT event_store.mend_counters()");
}

/* The cursor is not used, so that a damaged segment cannot stop appends. */
static void
prepare_position_counter(Log *log)
{
	QueryResult found = store_query_plain(
		"SELECT greatest(e.position, (SELECT last_position FROM event_store.archive_summary),"
		"  (SELECT key FROM event_store.stored_streams LIMIT 1)), e.position, e.recorded_at"
		" FROM (SELECT) one LEFT JOIN (SELECT position, recorded_at FROM event_store.stored_events"
		"  ORDER BY position DESC LIMIT 1) e ON true");

	counter_prepare(&log->events, DatumGetInt64(query_value(found, 0, 0)),
					(NewestEvent){DatumGetInt64(query_value(found, 0, 1)),
								  DatumGetTimestampTz(query_value(found, 0, 2))});
}

/* Does its work once for each start of the server. */
void
store_prepare_to_append(Log *log)
{
	if (counter_is_ready(&log->events))
		return;
	logical_copy_refuse_writes();

	store_lock(STORE_LOCK_COUNTER, 0, ExclusiveLock);
	if (!counter_is_ready(&log->events))
	{
		restores_lock_out();
		if (!marker_read(LATEST_ROWS).is_current)
			require_sound_copy();
		mend_counters();
		store_ask_activation();
		prepare_position_counter(log);
		restores_let_in();
	}
	store_unlock(STORE_LOCK_COUNTER, 0, ExclusiveLock);
}

/* The same, for a caller that is not about to append. */
void
store_wake(void)
{
	Log log;

	log_open(&log, AccessShareLock);
	store_prepare_to_append(&log);
	log_close(&log);
}

/*
 * Draws from a sequence of the store that is OWNED BY a column.  A restore over the store can have set
 * it back at any time, so it is checked first, which is too slow for anything frequent.
 */
int64
store_next_id(const char *sequence)
{
	int64 id;

	store_wake();
	store_lock(STORE_LOCK_COUNTER, 0, ExclusiveLock);
	mend_counters();
	id = nextval_internal(extension_relation(sequence), false);
	store_unlock(STORE_LOCK_COUNTER, 0, ExclusiveLock);
	return id;
}

/* Returns whether this database has a store for workers to serve. */
bool
store_activate(void)
{
	Marker marker;
	bool active;
	Log log;

	if (!extension_is_installed() || logical_copy_is_fed())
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
	return marker_read(LATEST_ROWS).exists && !logical_copy_is_fed();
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
