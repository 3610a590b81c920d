/*
 * findings.c
 *		What verify has found, and how far it has come.
 *
 * Each backend has an entry in shared memory, which works on a standby too.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/shmem.h"
#include "storage/spin.h"
#include "utils/builtins.h"

#include "audit/findings.h"
#include "core/compat.h"
#include "core/result.h"
#include "core/shared.h"

typedef struct Progress
{
	Oid database; /* invalid while no verify runs */
	int pid;
	int64 events_checked;
	int64 position;
	int64 last_position;
	int64 problems;
} Progress;

typedef struct ProgressEntry
{
	slock_t mutex;
	Progress progress;
} ProgressEntry;

static ProgressEntry *entries;
static Progress own;
static FunctionCallInfo own_call;

static void
entry_init(void *entry)
{
	SpinLockInit(&((ProgressEntry *) entry)->mutex);
}

void
findings_install(void)
{
	shared_area_register((SharedArea){"event_store verify", (void **) &entries,
									  sizeof(ProgressEntry), &MaxBackends, entry_init});
}

static void
publish(void)
{
	ProgressEntry *entry = &entries[compat_proc_number()];

	SpinLockAcquire(&entry->mutex);
	entry->progress = own;
	SpinLockRelease(&entry->mutex);
}

void
findings_begin(FunctionCallInfo fcinfo, int64 last_position)
{
	own_call = fcinfo;
	own = (Progress){MyDatabaseId, MyProcPid, .last_position = last_position};
	publish();
}

void
findings_advance(int64 events_checked, int64 position)
{
	own.events_checked = events_checked;
	own.position = position;
	publish();
}

void
findings_end(void)
{
	own_call = NULL;
	own = (Progress){};
	publish();
}

void
report_problem(int64 position, const text *stream, const char *format, ...)
{
	char problem[2048]; /* room for the longest name */
	va_list arguments;
	Datum values[] = {Int64GetDatum(position), PointerGetDatum(stream), (Datum) 0};
	bool nulls[] = {position == 0, stream == NULL, false};

	va_start(arguments, format);
	vsnprintf(problem, sizeof(problem), format, arguments);
	va_end(arguments);
	values[2] = CStringGetTextDatum(problem);
	result_add(own_call, values, nulls);
	pfree(DatumGetPointer(values[2]));
	own.problems++;
	publish();
}

PG_FUNCTION_INFO_V1(es_list_verifications);
Datum
es_list_verifications(PG_FUNCTION_ARGS)
{
	shared_memory_require();
	InitMaterializedSRF(fcinfo, 0);
	for (int i = 0; i < MaxBackends; i++)
	{
		Progress seen;

		SpinLockAcquire(&entries[i].mutex);
		seen = entries[i].progress;
		SpinLockRelease(&entries[i].mutex);
		if (seen.database == MyDatabaseId)
			result_add(fcinfo,
					   (Datum[]){Int32GetDatum(seen.pid), Int64GetDatum(seen.events_checked),
								 Int64GetDatum(seen.position), Int64GetDatum(seen.last_position),
								 Int64GetDatum(seen.problems)},
					   (bool[5]){});
	}
	return (Datum) 0;
}
