/*
 * position_counter.c
 *		The sequence that positions are drawn from.
 *
 * It is made ready once per store and server start, before the first draw.  Readiness is tied to
 * the OID of the events table, so it does not pass to an extension that was created again.
 */
#include "postgres.h"

#include "commands/sequence.h"
#include "utils/fmgrprotos.h"

#include "core/extension.h"
#include "core/lock.h"
#include "core/query.h"
#include "core/shared.h"
#include "log/marker.h"
#include "log/position_counter.h"

/* More than any history that a failover or a restore has lost can have drawn. */
#define JUMP_AFTER_RESTORE (INT64CONST(1) << 32)

bool
counter_is_ready(const Table *events)
{
	bool ready = pg_atomic_read_u32(&shared_store()->counter_ready_for) ==
				 RelationGetRelid(events->relation);

	pg_read_barrier();
	return ready;
}

static int64
move_past_history(int64 highest_stored)
{
	QueryResult drawn =
		store_query_plain("SELECT pg_sequence_last_value('event_store.position_counter')");
	int64 last = Max(highest_stored, DatumGetInt64(query_value(drawn, 0, 0)));

	if (last > 0)
		last += JUMP_AFTER_RESTORE * marker_read(LATEST_ROWS).restores;

	if (last > DatumGetInt64(query_value(drawn, 0, 0)))
		store_query("SELECT setval('event_store.position_counter', $1)", ARG_INT8(last));
	return last;
}

/* Neither setval nor shared memory is transactional, so this holds even if the caller aborts. */
void
counter_prepare(const Table *events, int64 highest_stored)
{
	SharedStore *store = shared_store();

	store_lock(STORE_LOCK_COUNTER, 0, ExclusiveLock);
	if (!counter_is_ready(events))
	{
		pg_atomic_write_u64(&store->last_drawn, move_past_history(highest_stored));
		store->sequence = extension_relation("position_counter");
		pg_atomic_write_u64(&store->settled, 0);
		pg_atomic_write_u64(&store->durable, 0);
		pg_write_barrier();
		pg_atomic_write_u32(&store->counter_ready_for, RelationGetRelid(events->relation));
		pg_memory_barrier();
	}
	store_unlock(STORE_LOCK_COUNTER, 0, ExclusiveLock);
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
			ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					errmsg("position counter went back from %lld to %lld", (long long) last,
						   (long long) events[i].position),
					errhint("Give sequence %s.position_counter CACHE 1 and INCREMENT 1, and set it "
							"to at least %lld.",
							EXTENSION_NAME, (long long) last));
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
