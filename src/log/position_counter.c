/*
 * position_counter.c
 *		The sequence that positions are drawn from.
 *
 * It is made ready once per store and server start, before the first draw.  Readiness is tied to
 * the OID of the events table, so it does not pass to an extension that was created again.
 *
 * Files that were copied, or rolled back to a snapshot, cannot be told from the original.  So at
 * every start the counter jumps to a position that follows from the clock: see README.md.
 */
#include "postgres.h"

#include "commands/sequence.h"
#include "utils/datetime.h"
#include "utils/fmgrprotos.h"

#include "core/extension.h"
#include "core/lock.h"
#include "core/query.h"
#include "core/shared.h"
#include "log/marker.h"
#include "log/position_counter.h"

/* The clock counts 62,500 positions a second from 2025 on, and so reaches 2^48 in 2167. */
#define CLOCK_EPOCH ((date2j(2025, 1, 1) - POSTGRES_EPOCH_JDATE) * USECS_PER_DAY)
#define CLOCK_TICK_US 16

/* A clock that is set far ahead by mistake must leave positions to go on with. */
#define LATEST_CLOCK (MAX_POSITION - MAX_POSITION / 8)

/* 18 minutes of the clock: for a burst of appends, or for two servers' clocks that differ. */
#define MARGIN (INT64CONST(1) << 26)
#define LONGEST_LEAD (1024 * MARGIN)

/* More than all backends together draw in one call each. */
#define UNPUBLISHED_POSITIONS 1000000

bool
counter_is_ready(const Table *events)
{
	bool ready = pg_atomic_read_u32(&shared_store()->counter_ready_for) ==
				 RelationGetRelid(events->relation);

	pg_read_barrier();
	return ready;
}

static int64
clock_at(TimestampTz time)
{
	return Min((Max(time, CLOCK_EPOCH) - CLOCK_EPOCH) / CLOCK_TICK_US, LATEST_CLOCK);
}

/*
 * A restore counts once, though the server may start again before a worker has written the marker.
 * So the jump is recorded in a sequence too, which stays set if the caller aborts.
 */
static int64
uncounted_restores(void)
{
	QueryResult place =
		store_query_plain("SELECT pg_sequence_last_value('event_store.last_jump_place')");

	if (DatumGetInt64(query_value(place, 0, 0)) == marker_place_now())
		return 0;
	return marker_read(LATEST_ROWS).restores;
}

/*
 * A position beyond all that any other history of this store can have drawn by now.  It must rise
 * with the time and with nothing else, so that of two copies the later one starts higher.
 */
static int64
position_past_lost_history(int64 last, NewestEvent newest)
{
	int64 lead = newest.position - clock_at(newest.recorded_at);
	int64 position = clock_at(GetCurrentTimestamp());

	/* A longer lead means an imported event, whose time is not that of its position. */
	if (lead > 0 && lead <= LONGEST_LEAD)
		position += lead;
	if (position < last)
		position += ((last - position) / MARGIN + 1) * MARGIN;
	return Min(position + MARGIN * uncounted_restores(), MAX_POSITION);
}

static void
set_sequence(int64 last)
{
	store_query("SELECT setval('event_store.position_counter', $1)", ARG_INT8(last));
}

/*
 * The caller holds the counter's lock.  Neither setval nor shared memory is transactional, so this
 * holds even if the caller aborts.
 */
void
counter_prepare(const Table *events, int64 highest_stored, NewestEvent newest)
{
	SharedStore *store = shared_store();
	QueryResult drawn =
		store_query_plain("SELECT pg_sequence_last_value('event_store.position_counter')");
	int64 last = Max(highest_stored, DatumGetInt64(query_value(drawn, 0, 0)));

	Assert(store_holds_lock(STORE_LOCK_COUNTER, 0, ExclusiveLock));
	if (last > 0)
	{
		last = position_past_lost_history(last, newest);
		set_sequence(last);
		store_query("SELECT setval('event_store.last_jump_place', $1)",
					ARG_INT8(marker_place_now()));
	}
	pg_atomic_write_u64(&store->last_drawn, last);
	store->sequence = extension_relation("position_counter");
	pg_atomic_write_u64(&store->settled, 0);
	pg_atomic_write_u64(&store->durable, 0);
	pg_write_barrier();
	pg_atomic_write_u32(&store->counter_ready_for, RelationGetRelid(events->relation));
	pg_memory_barrier();
}

/* The caller has locked out appends. */
void
counter_forget(void)
{
	pg_atomic_write_u32(&shared_store()->counter_ready_for, InvalidOid);
	pg_memory_barrier();
}

/* Such settings would put the sequence behind again at once, however often it was mended. */
static void
require_rising_sequence(void)
{
	if (store_query_plain("SELECT FROM pg_sequence WHERE seqcache = 1 AND seqincrement = 1"
						  " AND seqrelid = 'event_store.position_counter'::regclass")
			.count == 0)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("position counter does not rise"),
			errhint("Give sequence %s.position_counter CACHE 1 and INCREMENT 1.", EXTENSION_NAME));
}

/*
 * Somebody has set the sequence back, as a restore over the store does.  It has to pass what other
 * writers have drawn but not yet published, too.  The first to get the lock mends it for all.
 */
static int64
draw_from_mended_sequence(Oid sequence, int64 last)
{
	int64 position;

	require_rising_sequence();
	store_lock(STORE_LOCK_COUNTER, 0, ExclusiveLock);
	position = nextval_internal(sequence, false);
	if (position <= last)
	{
		set_sequence(Max(last, counter_last_drawn()) + UNPUBLISHED_POSITIONS);
		position = nextval_internal(sequence, false);
	}
	store_unlock(STORE_LOCK_COUNTER, 0, ExclusiveLock);
	Assert(position > last);
	return position;
}

/* Gives the events rising positions.  Only feed_draw may call this: a floor has to come first. */
void
counter_draw(Event *events, int count)
{
	Oid sequence = shared_store()->sequence;
	int64 last = counter_last_drawn();

	Assert(OidIsValid(pg_atomic_read_u32(&shared_store()->counter_ready_for)));
	for (int i = 0; i < count; i++)
	{
		events[i].position = nextval_internal(sequence, false);

		/* Readers may have passed this position already. */
		if (events[i].position <= last)
			events[i].position = draw_from_mended_sequence(sequence, last);
		last = events[i].position;
	}
	atomic_raise(&shared_store()->last_drawn, last);
}

/* May lag behind the sequence, but never behind an event that has been written. */
int64
counter_last_drawn(void)
{
	return (int64) pg_atomic_read_u64(&shared_store()->last_drawn);
}
