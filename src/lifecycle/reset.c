/*
 * reset.c
 *		reset_store, which empties a store between tests.
 *
 * Rows are deleted rather than truncated.  A test's store has many tables with few rows, so making
 * new files for them would take far longer, and readers need not be locked out.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "utils/snapmgr.h"

#include "append/activation.h"
#include "append/append.h"
#include "archive/directory.h"
#include "consumer/checkpoint.h"
#include "consumer/running.h"
#include "core/lock.h"
#include "core/settings.h"
#include "core/subtransaction.h"
#include "index/list.h"
#include "lifecycle/retention.h"
#include "lifecycle/workers_out.h"
#include "model/code.h"
#include "projection/generation.h"
#include "projection/outside_writes.h"
#include "projection/rebuild.h"

/* Every other table of the store is emptied. */
#define KEPT_TABLES \
	"checkpoints, consumers, dump_formats, former_read_models, home_encoding, marker," \
	" projection_definitions, required_levels, stored_archive_policies, stored_event_types," \
	" stored_grants, stored_indexes, stored_protections, stored_retention_policies," \
	" subscription_definitions, tenant_pattern, uncopied_tables, unsealed_ranges"

static void
require_disposable(void)
{
	if (!setting_disposable)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot reset a store that is not disposable"),
				errhint("For a database that holds only tests' data, a superuser can run "
						"ALTER DATABASE ... SET event_store.disposable = on."));
}

/* With no events left, a rebuild has nothing to do. */
static Consumer *
with_newest_definition(Consumer *serving)
{
	Consumer *successor = consumer_successor(serving);

	if (successor == NULL)
		return serving;
	consumer_lock(successor->id, ExclusiveLock);
	generation_take_over(projection_read(successor));
	return consumer_with_id(serving->id);
}

/* In the order that delete_stream takes its locks. */
static List *
lock_out_writers(void)
{
	List *consumers = NIL;
	QueryResult found;

	erasure_wait_out();
	log_lock_out_appends();
	archive_lock();
	lists_lock();
	store_lock(STORE_LOCK_SEAL, 0, ExclusiveLock);
	store_lock(STORE_LOCK_CONSUMER, ALL_CONSUMERS, ExclusiveLock);
	found =
		store_query_plain("SELECT id FROM event_store.consumers WHERE replaces = 0 ORDER BY id");
	for (uint64 i = 0; i < found.count; i++)
	{
		int32 id = DatumGetInt32(query_value(found, i, 0));
		Consumer *consumer;

		consumer_lock(id, ExclusiveLock);
		if ((consumer = consumer_with_id(id)) != NULL)
			consumers = lappend(consumers, with_newest_definition(consumer));
	}
	return consumers;
}

/* This goes past the triggers that keep the log append-only. */
static void
empty_table(Oid id)
{
	Relation table = table_open(id, ExclusiveLock);
	Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
	TableScanDesc scan = table_beginscan(table, snapshot, 0, NULL);
	HeapTuple row;

	while ((row = heap_getnext(scan, ForwardScanDirection)) != NULL)
		simple_heap_delete(table, &row->t_self);
	table_endscan(scan);
	UnregisterSnapshot(snapshot);
	table_close(table, NoLock);
}

static void
empty_tables(void)
{
	QueryResult found = store_query_plain(
		"SELECT c.oid FROM pg_extension JOIN pg_class c ON c.oid = ANY (extconfig)"
		" WHERE extname = 'event_store' AND relkind = 'r' AND relname <> ALL ('{" KEPT_TABLES "}')"
		" ORDER BY 1");

	for (uint64 i = 0; i < found.count; i++)
		empty_table(DatumGetObjectId(query_value(found, i, 0)));
	CommandCounterIncrement();
	store_query_plain("UPDATE event_store.stored_archive_policies"
					  " SET position = 0, archived_events = 0, last_archived_at = NULL");
	store_query_plain(
		"UPDATE event_store.stored_retention_policies"
		" SET removed_events = 0, due_at = DEFAULT, held_by = NULL, held_command = NULL," START_OF_PASS);
	store_query("WITH ended AS (DELETE FROM event_store.unsealed_ranges WHERE through < $1)"
				" UPDATE event_store.unsealed_ranges SET after = 0 WHERE through = $1",
				ARG_INT8(MAX_POSITION));
}

static void
delete_rows(const Projection *projection)
{
	RoleSwitch previous = role_become(projection->owner, projection->settings);
	RunningCode running = RUNNING_CODE(projection->consumer, true, projection->table);
	List *tables = projection_table_names(projection);

	running_code = &running;
	PG_TRY();
	{
		SPI_connect();
		for (int i = list_length(tables) - 1; i >= 0; i--)
			if (SPI_execute(psprintf("DELETE FROM %s", (char *) list_nth(tables, i)), false, 0) < 0)
				elog(ERROR, "could not empty table %s", (char *) list_nth(tables, i));
		SPI_finish();
	}
	PG_FINALLY();
	{
		running_code = running.outer;
	}
	PG_END_TRY();
	role_restore(previous);
}

static void
undo_effects(void *arg)
{
	Projection *projection = arg;
	const char *outer_reason = appends_forbidden;

	projection_resolve(projection);
	appends_forbidden = "while the store is being reset";
	PG_TRY();
	{
		if (projection_stores_rows(projection))
			delete_rows(projection);
		else
			code_call_reset(projection);
	}
	PG_FINALLY();
	{
		appends_forbidden = outer_reason;
	}
	PG_END_TRY();
}

/* One whose rows another's refer to has to go after that one. */
static void
undo_all_effects(List *projections)
{
	while (projections != NIL)
	{
		List *put_off = NIL;
		ListCell *cell;

		foreach(cell, projections)
		{
			ErrorData *error = attempt(undo_effects, lfirst(cell), CurrentMemoryContext);

			if (error == NULL)
				continue;
			put_off = lappend(put_off, lfirst(cell));
			if (ERRCODE_TO_CATEGORY(error->sqlerrcode) != ERRCODE_INTEGRITY_CONSTRAINT_VIOLATION ||
				list_length(put_off) == list_length(projections))
				ReThrowError(error);
		}
		projections = put_off;
	}
}

/* Returns it if it is a projection with effects that can be undone. */
static Projection *
start_over(Consumer *consumer)
{
	Projection *projection = consumer->is_subscription ? NULL : projection_read(consumer);

	if (projection != NULL)
	{
		rebuild_discard(consumer);
		projection_note_functions(projection);
	}
	if (projection == NULL || projection->mode == MODE_ASYNC)
		checkpoints_reset(consumer, consumer->start_after);
	if (projection == NULL ||
		!(projection_stores_rows(projection) || projection_has(projection, FUNCTION_RESET)))
		return NULL;
	return projection;
}

PG_FUNCTION_INFO_V1(es_reset_store);
Datum
es_reset_store(PG_FUNCTION_ARGS)
{
	List *projections = NIL;
	List *consumers;
	ListCell *cell;

	require_disposable();
	keep_workers_out("reset_store()");

	/* A restored store moves its counter past the positions that it holds when it is first used. */
	store_wake();
	consumers = lock_out_writers();
	empty_tables();
	foreach(cell, consumers)
	{
		Projection *projection = start_over(lfirst(cell));

		if (projection != NULL)
			projections = lappend(projections, projection);
	}
	undo_all_effects(projections);

	/* A deletion that cascaded into another read model has been noted as a write from outside. */
	foreach(cell, projections)
		outside_writes_forget(((Projection *) lfirst(cell))->consumer->id);
	PG_RETURN_VOID();
}
