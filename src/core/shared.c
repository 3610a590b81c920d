/*
 * shared.c
 *		Shared memory, and the part of it that each database has to itself.
 *
 * The number of databases is not known at start-up, so their entries live in a dynamic shared area.
 * An entry never moves, and is removed only after its database is gone, so a backend may keep a
 * pointer to its own.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/ipc.h"
#include "storage/shmem.h"
#include "utils/guc.h"
#include "utils/memutils.h"

#include "core/name.h"
#include "core/shared.h"

/* Room for some dozens of databases before the first dynamic segment is needed. */
#define HEAP_IN_PLACE_BYTES (512 * 1024)
#define MAX_AREAS 16

typedef struct SharedControl
{
	int tranche;
	LWLock stores_lock;
	dsa_pointer first_store;
	Latch *volatile launcher;
} SharedControl;

static SharedArea areas[MAX_AREAS];
static int area_count;
static shmem_request_hook_type next_request_hook;
static shmem_startup_hook_type next_startup_hook;

static SharedControl *control;
static dsa_area *heap;

static void *
heap_place(void)
{
	return (char *) control + CACHELINEALIGN(sizeof(SharedControl));
}

static Size
area_size(const SharedArea *area)
{
	return mul_size(area->count != NULL ? *area->count : 1, area->element_size);
}

static void
control_init(void *element)
{
	dsa_area *created;

	control->tranche = LWLockNewTrancheId();
	LWLockInitialize(&control->stores_lock, control->tranche);
	created = dsa_create_in_place(heap_place(), HEAP_IN_PLACE_BYTES, control->tranche, NULL);
	dsa_pin(created);
	dsa_detach(created);
}

static void
request_areas(void)
{
	if (next_request_hook)
		next_request_hook();
	for (int i = 0; i < area_count; i++)
		RequestAddinShmemSpace(area_size(&areas[i]));
}

static void
attach_areas(void)
{
	if (next_startup_hook)
		next_startup_hook();

	LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
	for (int i = 0; i < area_count; i++)
	{
		const SharedArea *area = &areas[i];
		bool found;

		*area->address = ShmemInitStruct(area->name, area_size(area), &found);
		if (found)
			continue;
		memset(*area->address, 0, area_size(area));
		for (Size offset = 0; area->init && offset < area_size(area); offset += area->element_size)
			area->init((char *) *area->address + offset);
	}
	LWLockRelease(AddinShmemInitLock);
	LWLockRegisterTranche(control->tranche, EXTENSION_NAME);
}

/* For an area's init.  The first area to be registered is ours, which has drawn the tranche. */
void
shared_lock_init(LWLock *lock)
{
	LWLockInitialize(lock, control->tranche);
}

void
shared_area_register(SharedArea area)
{
	if (area_count == MAX_AREAS)
		elog(ERROR, "too many shared memory areas");
	areas[area_count++] = area;
}

void
shared_memory_install(void)
{
	shared_area_register((SharedArea){"event_store stores", (void **) &control,
									  CACHELINEALIGN(sizeof(SharedControl)) + HEAP_IN_PLACE_BYTES,
									  .init = control_init});
	next_request_hook = shmem_request_hook;
	shmem_request_hook = request_areas;
	next_startup_hook = shmem_startup_hook;
	shmem_startup_hook = attach_areas;
}

void
shared_memory_require(void)
{
	if (control == NULL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("%s must be loaded through shared_preload_libraries", EXTENSION_NAME),
				errhint("Add the line shared_preload_libraries = '%s' to postgresql.conf, keeping "
						"any libraries listed there, and restart the server.",
						EXTENSION_NAME));
}

dsa_area *
shared_heap(void)
{
	if (heap == NULL)
	{
		MemoryContext caller;

		shared_memory_require();
		caller = MemoryContextSwitchTo(TopMemoryContext);
		heap = dsa_attach_in_place(heap_place(), NULL);
		dsa_pin_mapping(heap);
		on_shmem_exit(dsa_on_shmem_exit_release_in_place, PointerGetDatum(heap_place()));
		MemoryContextSwitchTo(caller);
	}
	return heap;
}

static void
store_init(SharedStore *store, Oid database)
{
	store->database = database;
	pg_atomic_init_u32(&store->counter_ready_for, InvalidOid);
	pg_atomic_init_u64(&store->last_drawn, 0);
	pg_atomic_init_u64(&store->settled, 0);
	pg_atomic_init_u64(&store->durable, 0);
	pg_atomic_init_u64(&store->last_commit, 0);
	pg_atomic_init_u32(&store->activation_asked_for, InvalidOid);
	pg_atomic_init_u32(&store->awaiting_consumers, 0);
	pg_atomic_init_u32(&store->awaiting_comparisons, 0);
	pg_atomic_init_u32(&store->attended, false);
	pg_atomic_init_u64(&store->unserved_since, 0);
	for (int topic = 0; topic < TOPIC_COUNT; topic++)
		pg_atomic_init_u32(&store->signal_counts[topic], 0);
	LWLockInitialize(&store->schedule_lock, control->tranche);
	append_stats_init(&store->counters);
}

/* The link that points to a database's entry, or the one that ends the list. */
static dsa_pointer *
find_link(Oid database)
{
	dsa_pointer *link = &control->first_store;

	while (DsaPointerIsValid(*link))
	{
		SharedStore *store = dsa_get_address(heap, *link);

		if (store->database == database)
			break;
		link = &store->next;
	}
	return link;
}

SharedStore *
shared_store_of(Oid database)
{
	dsa_area *area = shared_heap();
	dsa_pointer *link;
	SharedStore *store;

	LWLockAcquire(&control->stores_lock, LW_EXCLUSIVE);
	link = find_link(database);
	if (!DsaPointerIsValid(*link))
	{
		dsa_pointer added = dsa_allocate0(area, sizeof(SharedStore));

		store_init(dsa_get_address(area, added), database);
		*link = added;
	}
	store = dsa_get_address(area, *link);
	LWLockRelease(&control->stores_lock);
	return store;
}

/* The current database's entry.  After the first call this cannot fail. */
SharedStore *
shared_store(void)
{
	static SharedStore *mine;

	if (mine == NULL)
		mine = shared_store_of(MyDatabaseId);
	return mine;
}

/* All entries.  For the launcher, which is the only one to remove any. */
List *
shared_stores(void)
{
	dsa_area *area = shared_heap();
	List *stores = NIL;

	LWLockAcquire(&control->stores_lock, LW_SHARED);
	for (dsa_pointer next = control->first_store; DsaPointerIsValid(next);)
	{
		SharedStore *store = dsa_get_address(area, next);

		stores = lappend(stores, store);
		next = store->next;
	}
	LWLockRelease(&control->stores_lock);
	return stores;
}

void
shared_store_remove(SharedStore *store)
{
	dsa_pointer *link;
	dsa_pointer removed;

	LWLockAcquire(&control->stores_lock, LW_EXCLUSIVE);
	link = find_link(store->database);
	removed = *link;
	*link = store->next;
	LWLockRelease(&control->stores_lock);
	dsa_free(heap, removed);
}

void
launcher_set_latch(Latch *latch)
{
	control->launcher = latch;
	pg_memory_barrier();
}

bool
launcher_is_running(void)
{
	return control->launcher != NULL;
}

void
launcher_wake(void)
{
	Latch *latch = control->launcher;

	if (latch != NULL)
		SetLatch(latch);
}
