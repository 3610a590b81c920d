/*
 * append_stats_shared.h
 *		How the counts of append_stats.c are laid out in shared memory.
 */
#ifndef CORE_APPEND_STATS_SHARED_H
#define CORE_APPEND_STATS_SHARED_H

#include "port/atomics.h"
#include "storage/spin.h"
#include "utils/timestamp.h"

/* In the order of the view's columns. */
typedef enum Counter
{
	COUNTER_APPENDS,
	COUNTER_EVENTS,
	COUNTER_CONFLICTS,
	COUNTER_FAILED_CONDITIONS,
	COUNTER_RETRIES,
	COUNTER_WAITS,
	COUNTER_COUNT
} Counter;

#define COUNTER_STRIPES 16
#define HOT_GROUPS 8
#define HOT_GROUP_SIZE 4
#define HOT_NAME_BYTES 128

typedef union CounterStripe
{
	pg_atomic_uint64 values[COUNTER_COUNT];
	char pad[PG_CACHE_LINE_SIZE];
} CounterStripe;

typedef struct HotStream
{
	uint64 hash;
	int64 conflicts;
	int64 waits;
	TimestampTz last_at; /* 0 if the entry is free */
	char name[HOT_NAME_BYTES + 1];
} HotStream;

typedef struct HotGroup
{
	slock_t mutex;
	HotStream streams[HOT_GROUP_SIZE];
} HotGroup;

typedef struct AppendStats
{
	CounterStripe stripes[COUNTER_STRIPES];
	HotGroup hot[HOT_GROUPS];
	pg_atomic_uint64 counted_since;
} AppendStats;

/* The memory is zeroed. */
static inline void
append_stats_init(AppendStats *counters)
{
	for (int stripe = 0; stripe < COUNTER_STRIPES; stripe++)
		for (int counter = 0; counter < COUNTER_COUNT; counter++)
			pg_atomic_init_u64(&counters->stripes[stripe].values[counter], 0);
	for (int group = 0; group < HOT_GROUPS; group++)
		SpinLockInit(&counters->hot[group].mutex);
	pg_atomic_init_u64(&counters->counted_since, GetCurrentTimestamp());
}

#endif
