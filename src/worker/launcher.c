/*
 * launcher.c
 *		The one process that decides which databases get workers.
 *
 * It connects to no database.  While there are no workers it sleeps until a signal finds a database
 * unattended.  While there are, it also wakes at short intervals, to add a worker where all are
 * busy, and to clear them out of a database that is being dropped, renamed or copied, or whose store
 * is being dropped.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/pg_database.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "postmaster/bgworker.h"
#include "postmaster/interrupt.h"
#include "storage/ipc.h"
#include "storage/lock.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "core/lock.h"
#include "core/settings.h"
#include "worker/pool.h"
#include "worker/schedule.h"

#define TICK_MS 100

/* Nothing tells us when somebody else's background worker exits. */
#define NO_ROOM_TICK_MS 1000

/* A worker's least time in a database while others wait. */
#define TURN_MS 250

/* The pause after a worker has failed to start, which doubles each time. */
#define FIRST_PAUSE_MS 250
#define LONGEST_PAUSE_MS 8000

/* How long to leave alone a database that has work but allows no connections. */
#define CLOSED_DATABASE_MS 5000

typedef struct Demand
{
	SharedStore *store;
	int workers;
} Demand;

static bool
is_locked(LOCKTAG tag)
{
	if (LockAcquire(&tag, RowExclusiveLock, true, true) == LOCKACQUIRE_NOT_AVAIL)
		return true;
	LockRelease(&tag, RowExclusiveLock, true);
	return false;
}

/*
 * Commands that need the workers gone hold or await one of these locks while they wait for them.
 * However such a command ends, its lock goes with it, and so the workers come back.
 */
static bool
store_is_wanted(const SharedStore *store)
{
	LOCKTAG database;

	SET_LOCKTAG_OBJECT(database, InvalidOid, DatabaseRelationId, store->database, 0);
	return is_locked(database) || is_locked(store_lock_tag(store->database, STORE_LOCK_WORKERS, 0));
}

typedef struct Databases
{
	List *all;
	List *open;		/* to connections */
	List *ordinary; /* open, and not a template */
} Databases;

static Databases
list_databases(void)
{
	MemoryContext caller = CurrentMemoryContext;
	Databases databases = {};
	Relation catalog;
	TableScanDesc scan;
	HeapTuple tuple;

	StartTransactionCommand();
	(void) GetTransactionSnapshot();
	MemoryContextSwitchTo(caller);
	catalog = table_open(DatabaseRelationId, AccessShareLock);
	scan = table_beginscan_catalog(catalog, 0, NULL);
	while ((tuple = heap_getnext(scan, ForwardScanDirection)) != NULL)
	{
		Form_pg_database database = (Form_pg_database) GETSTRUCT(tuple);

		databases.all = lappend_oid(databases.all, database->oid);
		if (!database->datallowconn || database->datconnlimit == DATCONNLIMIT_INVALID_DB)
			continue;
		databases.open = lappend_oid(databases.open, database->oid);
		if (!database->datistemplate)
			databases.ordinary = lappend_oid(databases.ordinary, database->oid);
	}
	table_endscan(scan);
	table_close(catalog, AccessShareLock);
	CommitTransactionCommand();
	MemoryContextSwitchTo(caller);
	return databases;
}

static int
count_workers(const WorkerEntry *entries, Oid database, bool only_available)
{
	int count = 0;

	for (int i = 0; i < max_worker_processes; i++)
		if (entries[i].state != WORKER_NONE &&
			(!OidIsValid(database) || entries[i].database == database))
			count +=
				!only_available || (entries[i].state != WORKER_BUSY && !entries[i].asked_to_leave);
	return count;
}

/* Lists the databases that have a task ready and no worker free; lowers *wake_at for the rest. */
static List *
find_demands(List *stores, const WorkerEntry *entries, TimestampTz *wake_at)
{
	List *demands = NIL;
	ListCell *cell;

	foreach(cell, stores)
	{
		SharedStore *store = lfirst(cell);
		int workers = count_workers(entries, store->database, false);
		Outlook outlook;

		if (workers > 0 && store_is_wanted(store))
			pool_evict_workers(store->database);
		if (count_workers(entries, store->database, true) > 0)
			continue;

		/* From here on a signal wakes us, and one from before shows in the outlook. */
		pg_atomic_exchange_u32(&store->attended, workers > 0);
		outlook = schedule_outlook(store);
		outlook.next_time = Max(outlook.next_time, store->no_worker_before);
		if (outlook.next_time <= GetCurrentTimestamp())
		{
			Demand *demand = palloc(sizeof(Demand));

			*demand = (Demand){store, workers};
			demands = lappend(demands, demand);
			pg_atomic_write_u32(&store->attended, true);
		}
		else
			*wake_at = Min(*wake_at, outlook.next_time);
	}
	return demands;
}

static int
compare_demands(const ListCell *a, const ListCell *b)
{
	const Demand *left = lfirst(a);
	const Demand *right = lfirst(b);

	if (left->workers != right->workers)
		return left->workers - right->workers;
	return timestamp_cmp_internal(left->store->last_worker_at, right->store->last_worker_at);
}

/* Frees a place for a database that has none: an idle worker's, or else the longest held. */
static void
make_room(const WorkerEntry *entries)
{
	TimestampTz had_turn = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), -TURN_MS);
	int chosen = -1;

	for (int i = 0; i < max_worker_processes; i++)
	{
		if (entries[i].state == WORKER_IDLE)
		{
			chosen = i;
			break;
		}
		if (entries[i].state == WORKER_BUSY && !entries[i].asked_to_leave &&
			entries[i].started_at < (chosen < 0 ? had_turn : entries[chosen].started_at))
			chosen = i;
	}
	if (chosen >= 0)
		pool_ask_to_leave(chosen);
}

/* Returns false if some database is left with no worker at all. */
static bool
meet_demands(List *demands, List *stores, const WorkerEntry *entries)
{
	Databases databases = list_databases();
	int room = setting_max_workers - count_workers(entries, InvalidOid, false);
	bool all_served = true;
	ListCell *cell;

	list_sort(demands, compare_demands);
	foreach(cell, demands)
	{
		Demand *demand = lfirst(cell);
		SharedStore *store = demand->store;
		TimestampTz now = GetCurrentTimestamp();

		/* A worker clears this when it has got in. */
		if (demand->workers == 0 && pg_atomic_read_u64(&store->unserved_since) == 0)
			pg_atomic_write_u64(&store->unserved_since, now);

		if (!list_member_oid(databases.open, store->database))
			store->no_worker_before = TimestampTzPlusMilliseconds(now, CLOSED_DATABASE_MS);
		else if (store_is_wanted(store))
			continue;
		else if (room-- > 0 && pool_start_worker(store->database))
		{
			/* The worker lifts this once it has shown that it can run. */
			store->last_worker_at = now;
			store->pause_ms = Min(Max(2 * store->pause_ms, FIRST_PAUSE_MS), LONGEST_PAUSE_MS);
			store->no_worker_before = TimestampTzPlusMilliseconds(now, store->pause_ms);
		}
		else if (demand->workers == 0)
			all_served = false;
	}

	/* The stores were listed first, so one that is missing here was dropped, not just created. */
	foreach(cell, stores)
	{
		SharedStore *store = lfirst(cell);

		if (!list_member_oid(databases.all, store->database) &&
			count_workers(entries, store->database, false) == 0)
		{
			schedule_free(store);
			shared_store_remove(store);
		}
	}
	return all_served;
}

/* Returns when to look again, if nothing wakes us before. */
static TimestampTz
look_after_workers(void)
{
	WorkerEntry *entries = pool_copy();
	List *stores = shared_stores();
	TimestampTz wake_at = DT_NOEND;
	List *demands = find_demands(stores, entries, &wake_at);
	int workers = count_workers(entries, InvalidOid, false);
	bool is_short = demands != NIL && !meet_demands(demands, stores, entries);
	int64 tick_ms = is_short && workers == 0 ? NO_ROOM_TICK_MS : TICK_MS;

	if (is_short || workers > setting_max_workers)
		make_room(entries);
	if (workers > 0 || demands != NIL)
		wake_at = Min(wake_at, TimestampTzPlusMilliseconds(GetCurrentTimestamp(), tick_ms));
	return wake_at;
}

/* Only a worker can see whether a database has a store, so each new one gets a short visit. */
static void
find_new_databases(void)
{
	ListCell *cell;

	foreach(cell, list_databases().ordinary)
		(void) shared_store_of(lfirst_oid(cell));
}

static void
forget_latch(int code, Datum arg)
{
	launcher_set_latch(NULL);
}

void
es_launcher_main(Datum argument)
{
	MemoryContext round =
		AllocSetContextCreate(TopMemoryContext, "launcher", ALLOCSET_DEFAULT_SIZES);

	pqsignal(SIGTERM, SignalHandlerForShutdownRequest);
	pqsignal(SIGHUP, SignalHandlerForConfigReload);
	BackgroundWorkerUnblockSignals();
	BackgroundWorkerInitializeConnection(NULL, NULL, 0);
	before_shmem_exit(forget_latch, (Datum) 0);
	launcher_set_latch(MyLatch);
	pgstat_report_appname(MyBgworkerEntry->bgw_type);
	MemoryContextSwitchTo(round);
	find_new_databases();

	for (;;)
	{
		TimestampTz wake_at;

		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();

		/* Any other status would tell the postmaster never to start us again. */
		if (ShutdownRequestPending)
			proc_exit(1);
		if (ConfigReloadPending)
		{
			ConfigReloadPending = false;
			ProcessConfigFile(PGC_SIGHUP);
		}

		MemoryContextReset(round);
		if (pool_take_announcement())
			find_new_databases();
		wake_at = look_after_workers();
		(void) WaitLatch(
			MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
			TimestampDifferenceMilliseconds(GetCurrentTimestamp(),
											Min(wake_at, GetCurrentTimestamp() + USECS_PER_DAY)),
			PG_WAIT_EXTENSION);
	}
}
