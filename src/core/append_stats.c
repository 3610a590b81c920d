/*
 * append_stats.c
 *		What appends have done and met with, for view stats.
 *
 * Backends add to different stripes, so writers seldom share a cache line and never a lock.  Only a
 * writer that is about to fail or to sleep touches the list of hot streams.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "core/append_stats.h"
#include "core/compat.h"
#include "core/result.h"
#include "core/shared.h"

static void
add(Counter counter, int amount)
{
	CounterStripe *stripes = shared_store()->counters.stripes;

	pg_atomic_fetch_add_u64(&stripes[compat_proc_number() % COUNTER_STRIPES].values[counter],
							amount);
}

void
count_one(Counter counter)
{
	add(counter, 1);
}

void
count_append(int event_count)
{
	add(COUNTER_APPENDS, 1);
	add(COUNTER_EVENTS, event_count);
}

/* It halves with each quiet minute, so that yesterday's trouble gives way to today's. */
static int64
heat(const HotStream *stream, TimestampTz now)
{
	int64 quiet_minutes = Max(now - stream->last_at, 0) / USECS_PER_MINUTE;

	return (stream->conflicts + stream->waits) >> Min(quiet_minutes, 62);
}

/* The stream's own entry, or else the one for it to replace. */
static HotStream *
entry_for(HotGroup *group, uint64 hash, TimestampTz now)
{
	HotStream *coolest = &group->streams[0];

	for (HotStream *entry = coolest; entry < group->streams + HOT_GROUP_SIZE; entry++)
	{
		if (entry->hash == hash)
			return entry;
		if (entry->last_at == 0 || heat(entry, now) < heat(coolest, now))
			coolest = entry;
	}
	return coolest;
}

/* Counts a conflict or a wait, against the stream too. */
void
count_contention(Counter counter, const text *stream)
{
	const char *name = VARDATA_ANY(stream);
	int length = (int) VARSIZE_ANY_EXHDR(stream);
	HotStream fresh = {.hash = hash_bytes_extended((const unsigned char *) name, length, 0)};
	HotGroup *group = &shared_store()->counters.hot[fresh.hash % HOT_GROUPS];
	TimestampTz now = GetCurrentTimestamp();
	HotStream *entry;

	add(counter, 1);
	memcpy(fresh.name, name, pg_mbcliplen(name, length, HOT_NAME_BYTES));

	SpinLockAcquire(&group->mutex);
	entry = entry_for(group, fresh.hash, now);
	if (entry->hash != fresh.hash)
		*entry = fresh;
	entry->conflicts += counter == COUNTER_CONFLICTS;
	entry->waits += counter == COUNTER_WAITS;
	entry->last_at = now;
	SpinLockRelease(&group->mutex);
}

PG_FUNCTION_INFO_V1(es_read_counters);
Datum
es_read_counters(PG_FUNCTION_ARGS)
{
	AppendStats *counters = &shared_store()->counters;
	Datum values[COUNTER_COUNT + 1];
	bool nulls[lengthof(values)] = {};

	for (int counter = 0; counter < COUNTER_COUNT; counter++)
	{
		uint64 sum = 0;

		for (int stripe = 0; stripe < COUNTER_STRIPES; stripe++)
			sum += pg_atomic_read_u64(&counters->stripes[stripe].values[counter]);
		values[counter] = UInt64GetDatum(sum);
	}
	values[COUNTER_COUNT] = UInt64GetDatum(pg_atomic_read_u64(&counters->counted_since));
	return result_row(fcinfo, values, nulls);
}

void
list_hot_streams(FunctionCallInfo fcinfo, bool hide_names)
{
	HotGroup *groups = shared_store()->counters.hot;

	InitMaterializedSRF(fcinfo, 0);
	for (int i = 0; i < HOT_GROUPS * HOT_GROUP_SIZE; i++)
	{
		HotGroup *group = &groups[i / HOT_GROUP_SIZE];
		HotStream stream;

		SpinLockAcquire(&group->mutex);
		stream = group->streams[i % HOT_GROUP_SIZE];
		SpinLockRelease(&group->mutex);
		if (stream.last_at != 0)
		{
			Datum values[] = {CStringGetTextDatum(stream.name), Int64GetDatum(stream.conflicts),
							  Int64GetDatum(stream.waits), TimestampTzGetDatum(stream.last_at)};
			bool nulls[lengthof(values)] = {hide_names};

			result_add(fcinfo, values, nulls);
		}
	}
}

PG_FUNCTION_INFO_V1(es_reset_stats);
Datum
es_reset_stats(PG_FUNCTION_ARGS)
{
	AppendStats *counters = &shared_store()->counters;

	for (int stripe = 0; stripe < COUNTER_STRIPES; stripe++)
		for (int counter = 0; counter < COUNTER_COUNT; counter++)
			pg_atomic_write_u64(&counters->stripes[stripe].values[counter], 0);
	for (HotGroup *group = counters->hot; group < counters->hot + HOT_GROUPS; group++)
	{
		SpinLockAcquire(&group->mutex);
		memset(group->streams, 0, sizeof(group->streams));
		SpinLockRelease(&group->mutex);
	}
	pg_atomic_write_u64(&counters->counted_since, GetCurrentTimestamp());
	PG_RETURN_VOID();
}
