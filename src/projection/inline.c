/*
 * inline.c
 *		Projections that are kept in the appending transaction.
 *
 * The append has made its streams ours, so nobody else is folding those keys.  Each backend caches
 * the definitions.  A change to them waits out all appends and invalidates the events table, so an
 * append, which locks that table first, can neither miss a new projection nor serve a dropped one.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/inval.h"
#include "utils/memutils.h"

#include "append/activation.h"
#include "append/append.h"
#include "core/extension.h"
#include "core/pause.h"
#include "core/text.h"
#include "projection/batch.h"
#include "projection/erased_rows.h"
#include "projection/inline.h"
#include "projection/pass.h"
#include "projection/restored_models.h"

/* How often handlers may append in answer to what handlers have appended. */
#define MAX_ROUNDS 100

typedef struct Written
{
	text *stream;
	int64 first_version;
	int64 first_position;
	int64 last_position;
} Written;

static MemoryContext cache_context;
static bool cache_is_valid;
static Oid cached_for;
static List *projections;

/* What has been appended and not yet applied.  Only the outermost append works through it. */
static MemoryContext queue_context;
static List *queue;

/* The projection that inline_build is reading the log for, and that our own appends must leave alone. */
static int32 being_built;

static void
on_relation_change(Datum arg, Oid relation)
{
	if (!OidIsValid(relation) || relation == cached_for)
		cache_is_valid = false;
}

static void
load_cache(void)
{
	MemoryContext caller;

	if (cache_context == NULL)
	{
		cache_context =
			AllocSetContextCreate(CacheMemoryContext, "inline projections", ALLOCSET_SMALL_SIZES);
		CacheRegisterRelcacheCallback(on_relation_change, (Datum) 0);
	}
	projections = NIL;
	MemoryContextReset(cache_context);

	/* The list cannot change under our lock, and what it refers to is resolved later. */
	caller = MemoryContextSwitchTo(cache_context);
	projections = projections_read_inline();
	MemoryContextSwitchTo(caller);
	cached_for = extension_relation(stored_events.name);
	cache_is_valid = true;
}

/* The events are read back, so they come as any consumer gets them, and not if rolled back since. */
static void
apply_written(const Projection *cached, const Written *written)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "pass", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	Projection projection = *cached;
	Pass pass = {&projection, consumer_filter(projection.consumer)};

	/* Only now, so that a broken projection fails just the appends that it is about. */
	projection_resolve(&projection);
	if (written->first_version > 1)
		erasure_require_row(&projection, written->stream);
	pass.filter.stream = written->stream;
	pass.filter.from_version = written->first_version;
	pass.filter.after = Max(pass.filter.after, written->first_position - 1);
	pass.filter.through = written->last_position;
	pass_run_on_latest(&pass);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
}

static void
enqueue(StreamAppend *const *appends, int count)
{
	MemoryContext caller = MemoryContextSwitchTo(queue_context);

	for (int i = 0; i < count; i++)
	{
		const StreamAppend *append = appends[i];
		Written *written;

		if (append->count == 0)
			continue;
		written = palloc(sizeof(Written));
		*written = (Written){text_copy(append->stream), append->events[0].version,
							 append->events[0].position, append->position};
		queue = lappend(queue, written);
	}
	MemoryContextSwitchTo(caller);
}

static void
limit_rounds(int round)
{
	if (round == MAX_ROUNDS)
		ereport(ERROR, errcode(ERRCODE_STATEMENT_TOO_COMPLEX),
				errmsg("inline handlers keep appending in answer to their own events"),
				errhint("Narrow their categories or types."));
}

static bool
applies_to(const Consumer *consumer, const Written *written)
{
	return consumer->id != being_built &&
		   set_has_category_of(consumer->categories, written->stream);
}

/* What a handler appends waits for all that came before it, so projections see the log's order. */
static void
work_through_queue(void)
{
	for (int round = 0; queue != NIL; round++)
	{
		List *current = queue;
		ListCell *written;
		ListCell *cell;

		limit_rounds(round);
		queue = NIL;
		foreach(written, current)
			foreach(cell, projections)
				if (applies_to(((Projection *) lfirst(cell))->consumer, lfirst(written)))
					apply_written(lfirst(cell), lfirst(written));
	}
}

/* The first append to a restored store comes before any worker, and would hide an empty table. */
static void
check_restored_models(StreamAppend *const *appends, int count)
{
	int64 first = MAX_POSITION;
	ListCell *cell;

	for (int i = 0; i < count; i++)
		if (appends[i]->count > 0)
			first = Min(first, appends[i]->events[0].position);
	foreach(cell, projections)
		restored_model_check(lfirst(cell), first - 1);
}

static void
after_append(StreamAppend *const *appends, int count)
{
	if (queue_context != NULL)
	{
		enqueue(appends, count);
		return;
	}
	if (!cache_is_valid)
	{
		load_cache();
		if (projections != NIL && !store_is_active())
			check_restored_models(appends, count);
	}
	if (projections == NIL)
		return;

	queue_context = CurrentMemoryContext;
	PG_TRY();
	{
		enqueue(appends, count);
		work_through_queue();
	}
	PG_FINALLY();
	{
		queue_context = NULL;
		queue = NIL;
	}
	PG_END_TRY();
}

void
inline_install(void)
{
	after_append_hook = after_append;
}

/* Call this before an inline projection is created, changed or dropped. */
void
inline_announce_change(void)
{
	erasure_wait_out();
	log_lock_out_appends();
	CacheInvalidateRelcacheByRelid(extension_relation(stored_events.name));
}

/*
 * Applies all that it can while appends go on.  Waiting for the open ones here, unlike in the queue
 * for the lock, holds up no others.
 */
void
inline_build_ahead(const Projection *projection)
{
	LOCKTAG log;

	SET_LOCKTAG_RELATION(log, MyDatabaseId, extension_relation(stored_events.name));
	(void) partitions_catch_up(projection, false);
	pause_point("inline_built_ahead");
	WaitForLockers(log, ShareRowExclusiveLock, false);
	(void) partitions_catch_up(projection, false);
}

static void
build(const Projection *projection)
{
	inline_build_ahead(projection);
	inline_announce_change();
	for (int round = 0; partitions_catch_up(projection, true) > 0; round++)
		limit_rounds(round);
	checkpoints_remove(projection->consumer);
}

/* Brings a projection from its checkpoints to the end of the log, and hands it over to the appends. */
void
inline_build(const Projection *projection)
{
	int32 outer = being_built;

	being_built = projection->consumer->id;
	PG_TRY();
	{
		build(projection);
	}
	PG_FINALLY();
	{
		being_built = outer;
	}
	PG_END_TRY();
}
