/*
 * shared.h
 *		Shared memory, and the part of it that each database has to itself.
 */
#ifndef CORE_SHARED_H
#define CORE_SHARED_H

#include "nodes/pg_list.h"
#include "port/atomics.h"
#include "storage/latch.h"
#include "storage/lwlock.h"
#include "utils/dsa.h"

#include "core/append_stats_shared.h"
#include "core/topic_set.h"

/* Nothing here is durable: all of it can be worked out again after a restart. */
typedef struct SharedStore
{
	Oid database;
	dsa_pointer next;

	/* See log/position_counter.c and log/feed.c. */
	pg_atomic_uint32 counter_ready_for;
	Oid sequence;
	pg_atomic_uint64 last_drawn;
	pg_atomic_uint64 settled;
	pg_atomic_uint64 durable;
	pg_atomic_uint64 last_commit;

	/* See append/activation.c. */
	pg_atomic_uint32 activation_asked_for;

	/* See consumer/give_way.c. */
	pg_atomic_uint32 awaiting_consumers;
	pg_atomic_uint32 awaiting_comparisons;

	/* See core/topic.c. */
	pg_atomic_uint32 attended;
	pg_atomic_uint32 signal_counts[TOPIC_COUNT];

	/* See worker/schedule.c. */
	LWLock schedule_lock;
	dsa_pointer schedule;

	/* See worker/launcher.c. */
	TimestampTz last_worker_at;
	TimestampTz no_worker_before;
	int pause_ms;
	pg_atomic_uint64 unserved_since; /* it has had work and no worker; or 0 */

	AppendStats counters;
} SharedStore;

/* An array in shared memory.  It starts out zeroed, and then init, if any, gets each element. */
typedef struct SharedArea
{
	const char *name;
	void **address;
	Size element_size;
	const int *count; /* such as &MaxBackends, which is not known yet at registration; NULL is 1 */
	void (*init)(void *element);
} SharedArea;

extern void shared_area_register(SharedArea area);
extern void shared_memory_install(void);
extern void shared_memory_require(void);
extern void shared_lock_init(LWLock *lock);
extern dsa_area *shared_heap(void);

extern SharedStore *shared_store(void);
extern SharedStore *shared_store_of(Oid database);
extern List *shared_stores(void);
extern void shared_store_remove(SharedStore *store);

extern void launcher_set_latch(Latch *latch);
extern bool launcher_is_running(void);
extern void launcher_wake(void);

static inline void
atomic_raise(pg_atomic_uint64 *value, uint64 at_least)
{
	uint64 current = pg_atomic_read_u64(value);

	while (current < at_least && !pg_atomic_compare_exchange_u64(value, &current, at_least))
		;
}

#endif
