/*
 * pool.c
 *		The shared record of which workers exist.
 *
 * It outlives the launcher, so a launcher that is restarted carries on with the same workers.
 */
#include "postgres.h"

#include <signal.h>

#include "miscadmin.h"
#include "postmaster/bgworker.h"
#include "storage/proc.h"
#include "storage/shmem.h"
#include "storage/spin.h"
#include "utils/timestamp.h"

#include "core/extension.h"
#include "core/shared.h"
#include "worker/pool.h"

/* A worker that has not shown up by then could not be forked. */
#define START_TIMEOUT_MS 10000

/* Time enough to finish a batch, and well within the five seconds that DROP DATABASE waits. */
#define NOTICE_MS 1000

typedef struct Pool
{
	slock_t mutex; /* guards all entries */
	pg_atomic_uint32 has_new_databases;
} Pool;

static Pool *pool;
static WorkerEntry *all_entries;
static WorkerEntry *my_entry;

static void
pool_init(void *element)
{
	SpinLockInit(&pool->mutex);
	pg_atomic_init_u32(&pool->has_new_databases, false);
}

static BackgroundWorker
describe_process(const char *type, const char *function, int restart_seconds)
{
	BackgroundWorker process = {
		.bgw_flags = BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION,
		.bgw_start_time = BgWorkerStart_RecoveryFinished,
		.bgw_restart_time = restart_seconds,
		.bgw_library_name = EXTENSION_NAME,
	};

	strlcpy(process.bgw_name, type, sizeof(process.bgw_name));
	strlcpy(process.bgw_type, type, sizeof(process.bgw_type));
	strlcpy(process.bgw_function_name, function, sizeof(process.bgw_function_name));
	return process;
}

void
pool_install(void)
{
	BackgroundWorker launcher = describe_process("event_store launcher", "es_launcher_main", 1);

	shared_area_register(
		(SharedArea){"event_store pool", (void **) &pool, sizeof(Pool), .init = pool_init});
	shared_area_register((SharedArea){"event_store workers", (void **) &all_entries,
									  sizeof(WorkerEntry), &max_worker_processes});
	if (!IsBinaryUpgrade)
		RegisterBackgroundWorker(&launcher);
}

/* A copy of all entries. */
WorkerEntry *
pool_copy(void)
{
	TimestampTz overdue = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), -START_TIMEOUT_MS);
	WorkerEntry *copy = palloc(max_worker_processes * sizeof(WorkerEntry));

	for (int i = 0; i < max_worker_processes; i++)
	{
		WorkerEntry *entry = &all_entries[i];

		SpinLockAcquire(&pool->mutex);
		if (entry->state == WORKER_STARTING && entry->pid == 0 && entry->started_at < overdue)
			entry->state = WORKER_NONE;
		copy[i] = *entry;
		SpinLockRelease(&pool->mutex);
	}
	return copy;
}

/* Returns false if the server has no process to spare. */
bool
pool_start_worker(Oid database)
{
	BackgroundWorker worker =
		describe_process("event_store worker", "es_worker_main", BGW_NEVER_RESTART);
	TimestampTz now = GetCurrentTimestamp();
	WorkerEntry *entry = NULL;

	SpinLockAcquire(&pool->mutex);
	for (int i = 0; i < max_worker_processes && entry == NULL; i++)
		if (all_entries[i].state == WORKER_NONE)
		{
			entry = &all_entries[i];
			*entry = (WorkerEntry){WORKER_STARTING, database, entry->generation + 1, now};
		}
	SpinLockRelease(&pool->mutex);
	if (entry == NULL)
		return false;

	worker.bgw_main_arg = Int32GetDatum((int32) (entry - all_entries));
	worker.bgw_notify_pid = MyProcPid;
	memcpy(worker.bgw_extra, &entry->generation, sizeof(entry->generation));
	if (RegisterDynamicBackgroundWorker(&worker, NULL))
		return true;

	SpinLockAcquire(&pool->mutex);
	entry->state = WORKER_NONE;
	SpinLockRelease(&pool->mutex);
	return false;
}

/* It leaves once its transaction is done. */
void
pool_ask_to_leave(int entry)
{
	Latch *latch;

	SpinLockAcquire(&pool->mutex);
	all_entries[entry].asked_to_leave = true;
	latch = all_entries[entry].latch;
	SpinLockRelease(&pool->mutex);
	if (latch != NULL)
		SetLatch(latch);
}

/* Returns whether the worker has just run out of time to leave. */
static bool
give_notice(WorkerEntry *entry, TimestampTz now)
{
	bool is_overdue;

	SpinLockAcquire(&pool->mutex);
	if (entry->leave_by == 0)
		entry->leave_by = TimestampTzPlusMilliseconds(now, NOTICE_MS);
	is_overdue = entry->state == WORKER_BUSY && entry->leave_by <= now;
	if (is_overdue)
		entry->leave_by = DT_NOEND;
	SpinLockRelease(&pool->mutex);
	return is_overdue;
}

/* Call this until they are gone.  A transaction that takes too long is run again later. */
void
pool_evict_workers(Oid database)
{
	WorkerEntry *entries = pool_copy();

	for (int i = 0; i < max_worker_processes; i++)
	{
		if (entries[i].state == WORKER_NONE || entries[i].database != database)
			continue;
		pool_ask_to_leave(i);
		if (entries[i].pid == 0 || !give_notice(&all_entries[i], GetCurrentTimestamp()))
			continue;
		ereport(LOG,
				errmsg("stopping %s worker %d, which holds up a command on its database or store",
					   EXTENSION_NAME, entries[i].pid),
				errdetail("Its transaction is rolled back, and run again if the store remains."));
		(void) kill(entries[i].pid, SIGTERM);
	}
}

/* Call this after the commit that may have opened a database with work in it. */
void
pool_announce_databases(void)
{
	pg_atomic_exchange_u32(&pool->has_new_databases, true);
	launcher_wake();
}

bool
pool_take_announcement(void)
{
	return pg_atomic_exchange_u32(&pool->has_new_databases, false);
}

/* Returns the database to serve, or InvalidOid if the launcher has given up on us. */
Oid
pool_join(Datum argument)
{
	WorkerEntry *entry = &all_entries[DatumGetInt32(argument)];
	uint32 generation;

	memcpy(&generation, MyBgworkerEntry->bgw_extra, sizeof(generation));
	SpinLockAcquire(&pool->mutex);
	if (entry->state == WORKER_STARTING && entry->generation == generation)
	{
		entry->pid = MyProcPid;
		entry->latch = &MyProc->procLatch;
		my_entry = entry;
	}
	SpinLockRelease(&pool->mutex);
	return my_entry != NULL ? my_entry->database : InvalidOid;
}

/* Returns false if we have been asked to leave. */
bool
pool_set_state(WorkerState state)
{
	bool may_stay;

	SpinLockAcquire(&pool->mutex);
	my_entry->state = state;
	may_stay = !my_entry->asked_to_leave;
	SpinLockRelease(&pool->mutex);
	return may_stay;
}

bool
pool_wake_idle_sibling(void)
{
	Latch *latch = NULL;

	SpinLockAcquire(&pool->mutex);
	for (int i = 0; i < max_worker_processes && latch == NULL; i++)
		if (all_entries[i].state == WORKER_IDLE && all_entries[i].database == MyDatabaseId)
			latch = all_entries[i].latch;
	SpinLockRelease(&pool->mutex);
	if (latch != NULL)
		SetLatch(latch);
	return latch != NULL;
}

void
pool_leave(void)
{
	(void) pool_set_state(WORKER_NONE);

	/* A signal may have woken only us. */
	(void) pool_wake_idle_sibling();
	launcher_wake();
}
