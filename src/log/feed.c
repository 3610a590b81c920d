/*
 * feed.c
 *		Knowing how far the log can be read without skipping an event.
 *
 * Every backend has an entry in which it announces, before it draws a position, the lowest one that
 * it may hold.  The order of the steps in feed_draw and feed_open is the whole protocol, and
 * README.md explains why none of them can move.
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "miscadmin.h"
#include "postmaster/bgworker.h"
#include "storage/proc.h"
#include "storage/spin.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "core/compat.h"
#include "core/durability.h"
#include "core/extension.h"
#include "core/logical_copy.h"
#include "core/pause.h"
#include "core/result.h"
#include "core/shared.h"
#include "log/feed.h"
#include "log/marker.h"
#include "log/position_counter.h"
#include "log/scan.h"

#define MAX_FLOORS 32
#define NO_FLOOR PG_INT64_MAX
#define COMMIT_POLL_US 50

typedef struct Floor
{
	uint64 category;
	int64 position;
} Floor;

typedef struct Announcement
{
	Oid database;
	int pid;
	TimestampTz transaction_start;
	int64 overflow_floor; /* for the categories that did not fit; holds back all */
	int count;
	Floor floors[MAX_FLOORS];
} Announcement;

/* Only its owner changes an entry, and may read it without the mutex. */
typedef struct FeedEntry
{
	pg_atomic_uint32 in_use;
	pg_atomic_uint32 transaction; /* its id, until last_commit covers it */
	slock_t mutex;
	Announcement announced;
} FeedEntry;

static FeedEntry *entries;
static FeedEntry *my_entry; /* while in use */

static void
entry_init(void *element)
{
	FeedEntry *entry = element;

	pg_atomic_init_u32(&entry->in_use, false);
	pg_atomic_init_u32(&entry->transaction, InvalidTransactionId);
	SpinLockInit(&entry->mutex);
}

static int64 settled_bound(int64 last_drawn, const NameSet *categories, FeedMode mode);

/*
 * Where the last commit of an append ends in WAL.  Those from before the server started are on disk,
 * but a standby may lack them.
 */
static XLogRecPtr
last_commit(void)
{
	pg_atomic_uint64 *end = &shared_store()->last_commit;

	if (pg_atomic_read_u64(end) == InvalidXLogRecPtr)
		atomic_raise(end, GetFlushRecPtr(NULL));
	return pg_atomic_read_u64(end);
}

/* Before a commit that readers may have to wait for, notes which events need no wait. */
static void
record_commit(void)
{
	if (!wal_is_durable(XactLastCommitEnd) && wal_is_durable(last_commit()))
	{
		int64 settled = settled_bound(counter_last_drawn(), NULL, FEED_LATEST);

		if (wal_is_durable(last_commit()))
			atomic_raise(&shared_store()->durable, settled);
	}
	atomic_raise(&shared_store()->last_commit, XactLastCommitEnd);
}

/* By the time of this callback, new snapshots show the commit. */
static void
clear_entry(XactEvent event, void *arg)
{
	/* An entry does not outlast its session, as a prepared transaction would. */
	Assert(my_entry == NULL || event != XACT_EVENT_PREPARE);
	if (my_entry == NULL || (event != XACT_EVENT_COMMIT && event != XACT_EVENT_ABORT))
		return;
	Assert(!TransactionIdIsValid(MyProc->xid));
	if (event == XACT_EVENT_COMMIT)
		record_commit();
	pg_memory_barrier();
	pg_atomic_write_u32(&my_entry->transaction, InvalidTransactionId);
	pg_atomic_write_u32(&my_entry->in_use, false);
	my_entry = NULL;
}

void
feed_install(void)
{
	shared_area_register((SharedArea){"event_store feed", (void **) &entries, sizeof(FeedEntry),
									  &MaxBackends, entry_init});
	RegisterXactCallback(clear_entry, NULL);
}

static void
occupy_entry(void)
{
	FeedEntry *entry = &entries[compat_proc_number()];
	TimestampTz started = GetCurrentTransactionStartTimestamp();

	Assert(!pg_atomic_read_u32(&entry->in_use));
	topic_signal_at_end(TOPIC_ANY_APPEND);
	pg_atomic_write_u32(&entry->transaction, GetTopTransactionId());
	SpinLockAcquire(&entry->mutex);
	entry->announced.database = MyDatabaseId;
	entry->announced.pid = MyProcPid;
	entry->announced.transaction_start = started;
	entry->announced.overflow_floor = NO_FLOOR;
	entry->announced.count = 0;
	SpinLockRelease(&entry->mutex);
	pg_atomic_write_u32(&entry->in_use, true);
	my_entry = entry;
}

/* Returns the floor that it has set, or NULL if an earlier one covers the category. */
static int64 *
announce(uint64 category)
{
	Announcement *mine = &my_entry->announced;
	int64 lowest = counter_last_drawn() + 1;
	int64 *floor = &mine->overflow_floor;

	if (mine->overflow_floor != NO_FLOOR)
		return NULL;
	for (int i = 0; i < mine->count; i++)
		if (mine->floors[i].category == category)
			return NULL;

	if (mine->count < MAX_FLOORS)
		topic_signal_at_end(TOPIC_CATEGORY(category));
	else
		for (int any = 0; any < CATEGORY_TOPICS; any++)
			topic_signal_at_end(TOPIC_CATEGORY(any));

	SpinLockAcquire(&my_entry->mutex);
	if (mine->count < MAX_FLOORS)
	{
		mine->floors[mine->count].category = category;
		floor = &mine->floors[mine->count++].position;
	}
	*floor = lowest;
	SpinLockRelease(&my_entry->mutex);
	pg_memory_barrier();
	return floor;
}

/* Gives positions to events of one stream, and holds the feed below them until we are done. */
void
feed_draw(Event *events, int count)
{
	int64 *floor;

	if (my_entry == NULL)
		occupy_entry();
	floor = announce(category_key(events[0].stream));
	pause_point("feed_floor_announced");
	counter_draw(events, count);
	pause_point("feed_positions_drawn");

	/* No reader has passed these positions, and none can from now on. */
	Assert(floor == NULL || *floor <= events[0].position);
	Assert(pg_atomic_read_u64(&shared_store()->settled) < (uint64) events[0].position);

	/* The guess would also hold back what others drew in between. */
	if (floor != NULL)
	{
		SpinLockAcquire(&my_entry->mutex);
		*floor = events[0].position;
		SpinLockRelease(&my_entry->mutex);
	}
}

static bool
read_entry(FeedEntry *entry, Announcement *copy)
{
	if (!pg_atomic_read_u32(&entry->in_use))
		return false;
	SpinLockAcquire(&entry->mutex);
	memcpy(copy, &entry->announced,
		   offsetof(Announcement, floors) + entry->announced.count * sizeof(Floor));
	SpinLockRelease(&entry->mutex);
	return copy->database == MyDatabaseId;
}

static int64
lowest_floor(const Announcement *announced, const NameSet *categories)
{
	int64 lowest = announced->overflow_floor;

	for (int i = 0; i < announced->count; i++)
		if (set_has_key(categories, announced->floors[i].category))
			lowest = Min(lowest, announced->floors[i].position);
	return lowest;
}

bool
feed_is_held_by_us(const NameSet *categories)
{
	return my_entry != NULL && lowest_floor(&my_entry->announced, categories) != NO_FLOOR;
}

/* The caller reads the last position drawn first. */
static int64
settled_bound(int64 last_drawn, const NameSet *categories, FeedMode mode)
{
	pg_atomic_uint64 *settled = &shared_store()->settled;
	int64 bound = last_drawn;

	pg_memory_barrier();
	for (int i = 0; i < MaxBackends; i++)
	{
		Announcement announced;

		if ((mode != FEED_LATEST_WITH_OWN || &entries[i] != my_entry) &&
			read_entry(&entries[i], &announced))
			bound = Min(bound, lowest_floor(&announced, categories) - 1);
	}

	/* A writer's first guess at its floor can be too low, but what was settled stays so. */
	if (categories == NULL && mode != FEED_LATEST_WITH_OWN)
		atomic_raise(settled, bound);
	bound = Max(bound, (int64) pg_atomic_read_u64(settled));
	pg_memory_barrier();
	return bound;
}

static Snapshot
snapshot_for(FeedMode mode)
{
	return RegisterSnapshot(mode == FEED_FOR_CALLER ? GetTransactionSnapshot()
													: GetLatestSnapshot());
}

/*
 * A snapshot from the start of the transaction misses commits that the entries no longer show.  None
 * of them lies at or below the settled position that the same snapshot sees in the marker.
 */
static void
stop_at_unseen_event(Feed *feed, Table *events, const NameSet *categories, int64 after)
{
	int64 seen_through = Max(after, marker_read(feed->snapshot).settled_position);
	int64 unseen =
		log_first_unseen(events, categories, NULL, NULL, seen_through, feed->bound, feed->snapshot)
			.position;

	if (unseen > 0)
	{
		Assert(unseen > seen_through && unseen <= feed->bound);
		feed->bound = unseen - 1;
		feed->snapshot_is_behind = true;
	}
}

/* The caller will read no position at or below "after". */
Feed
feed_open(const NameSet *categories, int64 after, FeedMode mode)
{
	Feed feed = {.bound = MAX_POSITION};
	Table events;

	store_table_open(&events, &stored_events, AccessShareLock);
	if (RecoveryInProgress() || logical_copy_is_fed())
	{
		bool is_whole = !logical_copy_is_filling();

		feed.snapshot = snapshot_for(mode);
		feed.bound = is_whole ? marker_read(feed.snapshot).settled_position : 0;
		store_table_close(&events);
		return feed;
	}

	/* If nobody has drawn yet once the snapshot is taken, all that it shows is settled. */
	if (!counter_is_ready(&events))
		feed.snapshot = snapshot_for(mode);
	pg_memory_barrier();
	if (counter_is_ready(&events))
	{
		int64 last_drawn = counter_last_drawn();

		pause_point("feed_last_drawn_read");
		UnregisterSnapshot(feed.snapshot);
		feed.bound = settled_bound(last_drawn, categories, mode);
		feed.snapshot = snapshot_for(mode);
	}

	if (mode == FEED_FOR_CALLER && IsolationUsesXactSnapshot())
		stop_at_unseen_event(&feed, &events, categories, after);
	store_table_close(&events);
	return feed;
}

/* For a caller that knows by other means that no event it wants can still appear up to there. */
Feed
feed_open_through(int64 bound)
{
	return (Feed){bound, RegisterSnapshot(GetLatestSnapshot())};
}

/*
 * Snapshots show a commit a moment before last_commit does.  Whoever reads beyond the feed's bound
 * lets that moment pass, so that last_commit covers all that the snapshot shows.
 */
void
feed_wait_for_commits_in(Snapshot snapshot)
{
	for (int i = 0; i < MaxBackends; i++)
	{
		TransactionId writer = pg_atomic_read_u32(&entries[i].transaction);

		if (&entries[i] == my_entry || !TransactionIdIsValid(writer) ||
			XidInMVCCSnapshot(writer, snapshot))
			continue;
		while (pg_atomic_read_u32(&entries[i].transaction) == writer)
		{
			CHECK_FOR_INTERRUPTS();
			pg_usleep(COMMIT_POLL_US);
		}
	}
	pg_memory_barrier();
}

/* Returns false if, at the deadline, a crash or a failover could still undo events up to there. */
bool
feed_wait_until_durable(int64 position, TimestampTz deadline)
{
	SharedStore *store = shared_store();
	uint64 settled = pg_atomic_read_u64(&store->settled);

	if ((uint64) position <= pg_atomic_read_u64(&store->durable) || RecoveryInProgress())
		return true;
	pg_read_barrier();
	if (!wal_wait_until_durable(last_commit(), deadline))
		return false;
	atomic_raise(&store->durable, settled);
	return true;
}

/*
 * Call this after reading an event, and before it or its position leaves the database.  A handler
 * does not wait for standbys: what it writes is lost together with what it read.
 */
void
feed_make_durable_through(int64 position)
{
	bool is_handler =
		MyBgworkerEntry != NULL && strcmp(MyBgworkerEntry->bgw_library_name, EXTENSION_NAME) == 0;

	(void) feed_wait_until_durable(position, is_handler ? DT_NOBEGIN : DT_NOEND);
}

/* The same, for all that has been read. */
void
feed_make_durable(void)
{
	feed_make_durable_through(MAX_POSITION);
}

/* The same, before each event of one read leaves.  The first wait covers all that the read can show. */
void
feed_let_out(const Event *event, bool *has_waited)
{
	if (*has_waited || (uint64) event->position <= pg_atomic_read_u64(&shared_store()->durable))
		return;
	feed_make_durable();
	*has_waited = true;
}

void
feed_close(Feed *feed)
{
	UnregisterSnapshot(feed->snapshot);
}

PG_FUNCTION_INFO_V1(es_list_open_appends);
Datum
es_list_open_appends(PG_FUNCTION_ARGS)
{
	shared_memory_require();
	InitMaterializedSRF(fcinfo, 0);
	for (int i = 0; i < MaxBackends; i++)
	{
		Announcement announced;

		if (read_entry(&entries[i], &announced) && announced.count > 0)
		{
			Datum values[] = {Int32GetDatum(announced.pid),
							  TimestampTzGetDatum(announced.transaction_start),
							  Int64GetDatum(lowest_floor(&announced, NULL))};
			bool nulls[lengthof(values)] = {};

			result_add(fcinfo, values, nulls);
		}
	}
	return (Datum) 0;
}
