/*
 * append_stats.h
 *		What appends have done and met with, for view stats.
 */
#ifndef CORE_APPEND_STATS_H
#define CORE_APPEND_STATS_H

#include "datatype/timestamp.h"
#include "port/atomics.h"
#include "storage/spin.h"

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

extern void append_stats_init(AppendStats *counters);
extern void count_one(Counter counter);
extern void count_append(int event_count);
extern void count_contention(Counter counter, const text *stream);

#endif
