/*
 * routes.c
 *		Finding a partition's events without reading those of the others.
 *
 * The log has no index by partition.  So whoever first reads a stretch of it for a subscription
 * notes, in shared memory, where its events are and which slot each belongs to, and the other
 * partitions fetch only their own.  A note never misses an event: it holds for one filter, and a
 * settled stretch gains no event.  It may name one that has since been deleted or moved, which the
 * fetch finds out.  The oldest note makes room for the next.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/lmgr.h"

#include "core/shared.h"
#include "subscription/routes.h"

/* 2 MB, which serves partitions that are up to 131,072 events apart. */
#define STRETCH_COUNT 128

/* A stretch ends after this many events, even if few of them have the wanted types. */
#define MAX_EVENTS_PER_SCAN 16384

/* Whose a note is.  The table tells a store from one that was dropped before it.  No padding. */
typedef struct Owner
{
	Oid database;
	Oid events;
	uint64 filter_hash;
} Owner;

typedef struct Stretch
{
	Owner owner;
	int count;
	int64 after;
	int64 through;
	int64 last_event;
} Stretch;

typedef struct Atlas
{
	LWLock lock;
	int oldest;
	Stretch stretches[STRETCH_COUNT];
	Route routes[STRETCH_COUNT][ROUTES_PER_STRETCH];
} Atlas;

static Atlas *atlas;

static void
atlas_init(void *element)
{
	shared_lock_init(&atlas->lock);
}

void
routes_install(void)
{
	shared_area_register(
		(SharedArea){"event_store routes", (void **) &atlas, sizeof(Atlas), .init = atlas_init});
}

static uint64
hash_names(ArrayType *names, uint64 seed)
{
	return names != NULL ? hash_bytes_extended((unsigned char *) names, VARSIZE(names), seed)
						 : seed;
}

/* The filter itself counts, since a revision's number can be rolled back and used again. */
static uint64
hash_filter(const Consumer *consumer)
{
	return hash_names(consumer->type_names,
					  hash_combine64(hash_names(consumer->category_names, 0), consumer->id));
}

/* The stretch that holds a position, or -1. */
static int
find_stretch(const Owner *owner, int64 position)
{
	for (int i = 0; i < STRETCH_COUNT; i++)
	{
		const Stretch *stretch = &atlas->stretches[i];

		if (position > stretch->after && position <= stretch->through &&
			memcmp(&stretch->owner, owner, sizeof(Owner)) == 0)
			return i;
	}
	return -1;
}

/*
 * Picks out the routes that the checkpoint awaits, after found->through and up to the bound.  The
 * routes to pick from may be those of found itself.
 */
static void
take_share(Routes *found, const Stretch *stretch, const Route *routes, const Checkpoint *checkpoint,
		   int64 bound)
{
	found->count = 0;
	for (int i = 0; i < stretch->count && routes[i].position <= bound; i++)
		if (routes[i].position > found->through &&
			checkpoint_awaits(checkpoint, routes[i].slot, routes[i].position))
			found->routes[found->count++] = routes[i];
	found->through = Min(stretch->through, bound);
	found->last_event = stretch->last_event <= bound ? stretch->last_event : 0;
}

static void
scan_stretch(Stretch *stretch, Route *routes, const Consumer *consumer, const Feed *feed)
{
	EventFilter filter = consumer_filter(consumer);
	EventCursor *cursor;
	const Event *event;

	filter.after = stretch->after;
	filter.through = feed->bound;
	filter.as_stored = true;
	filter.scan_limit = MAX_EVENTS_PER_SCAN;
	cursor = cursor_open(&filter, feed->snapshot);
	while (stretch->count < ROUTES_PER_STRETCH && (event = cursor_next(cursor)) != NULL)
		routes[stretch->count++] =
			(Route){event->position, cursor_row(cursor), SLOT_OF_KEY(event->stream)};

	/* A feed has no bound before the first append since a start, but it will grow all the same. */
	stretch->through = cursor_is_exhausted(cursor) && feed->bound < MAX_POSITION
						   ? feed->bound
						   : cursor_last_scanned(cursor);
	if (cursor_last_scanned(cursor) > stretch->after)
		stretch->last_event = cursor_last_scanned(cursor);
	cursor_close(cursor);
}

/* At the head of the log stretches are short, so one is added to its predecessor if it fits. */
static void
publish(const Stretch *new, const Route *routes)
{
	int index = find_stretch(&new->owner, new->after);
	Stretch *stretch = &atlas->stretches[Max(index, 0)];

	if (index < 0 || stretch->through != new->after ||
		stretch->count + new->count > ROUTES_PER_STRETCH)
	{
		index = atlas->oldest;
		atlas->oldest = (index + 1) % STRETCH_COUNT;
		stretch = &atlas->stretches[index];
		*stretch = (Stretch){.owner = new->owner, .after = new->after};
	}
	memcpy(&atlas->routes[index][stretch->count], routes, new->count * sizeof(Route));
	stretch->count += new->count;
	stretch->through = new->through;
	stretch->last_event = Max(stretch->last_event, new->last_event);
}

bool
routes_next(Routes *found, const Consumer *consumer, const Checkpoint *checkpoint, const Feed *feed)
{
	Stretch scanned = {.after = found->through};
	bool may_have_deleted;
	Table events;
	int index;

	CHECK_FOR_INTERRUPTS();
	if (found->through >= feed->bound)
		return false;
	store_table_open(&events, &stored_events, AccessShareLock);
	scanned.owner = (Owner){MyDatabaseId, RelationGetRelid(events.relation), hash_filter(consumer)};
	may_have_deleted = CheckRelationLockedByMe(events.relation, RowExclusiveLock, true);
	store_table_close(&events);

	LWLockAcquire(&atlas->lock, LW_SHARED);
	index = find_stretch(&scanned.owner, found->through + 1);
	if (index >= 0)
		take_share(found, &atlas->stretches[index], atlas->routes[index], checkpoint, feed->bound);
	LWLockRelease(&atlas->lock);
	if (index >= 0)
		return true;

	scan_stretch(&scanned, found->routes, consumer, feed);
	if (scanned.through == scanned.after)
		return false;

	/* Events that this transaction has deleted may come back. */
	if (!may_have_deleted)
	{
		LWLockAcquire(&atlas->lock, LW_EXCLUSIVE);
		if (find_stretch(&scanned.owner, scanned.after + 1) < 0)
			publish(&scanned, found->routes);
		LWLockRelease(&atlas->lock);
	}
	take_share(found, &scanned, found->routes, checkpoint, feed->bound);
	return true;
}
