/*
 * turns.c
 *		Making a handler's partitions take turns while they get in each other's way.
 *
 * A batch holds every stream and row that its handler has written until it commits.  Two batches
 * that write the same ones in different orders deadlock, and the server takes a second to notice.
 *
 * So a batch that runs beside its siblings never waits for another transaction: it gives way
 * instead.  For a while its worker then runs that consumer's batches alone, as if there were one
 * partition, and those may wait.  The while doubles if the trouble comes straight back.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "consumer/consumer.h"
#include "core/lock.h"
#include "projection/turns.h"

#define SHORTEST_ALONE_MS 50
#define LONGEST_ALONE_MS 2000

/* Consumers whose ids differ by a multiple of this share an entry, which costs a cancelled batch. */
#define REMEMBERED_CONSUMERS 64

typedef struct Contention
{
	int32 consumer;
	int alone_ms;
	TimestampTz alone_until;
} Contention;

static Contention contentions[REMEMBERED_CONSUMERS];

bool
turn_take(int32 consumer)
{
	const Contention *contention = &contentions[consumer % REMEMBERED_CONSUMERS];
	bool alone =
		contention->consumer == consumer && GetCurrentTimestamp() < contention->alone_until;

	store_lock(STORE_LOCK_PARTITION, PARTITION_LOCK_KEY(consumer, TURN_PARTITION),
			   alone ? ExclusiveLock : ShareLock);
	return alone;
}

void
turn_note_contention(int32 consumer)
{
	Contention *last = &contentions[consumer % REMEMBERED_CONSUMERS];
	TimestampTz now = GetCurrentTimestamp();
	bool came_back = last->consumer == consumer &&
					 now < TimestampTzPlusMilliseconds(last->alone_until, last->alone_ms);
	int alone_ms = came_back ? Min(2 * last->alone_ms, LONGEST_ALONE_MS) : SHORTEST_ALONE_MS;

	*last = (Contention){consumer, alone_ms, TimestampTzPlusMilliseconds(now, alone_ms)};
}
