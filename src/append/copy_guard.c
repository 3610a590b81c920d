/*
 * copy_guard.c
 *		Keeping a store's own writers apart from a restore, and from logical replication.
 *
 * Both fill the tables one by one, with rows that know nothing of what has been appended here.  Were
 * the two mixed, streams would share keys and show each other's events.  So whichever comes second
 * is refused.  Tables are known by their schema, so a new one needs no mention here.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_subscription.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/guc.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/wait_event.h"

#include "append/copy_guard.h"
#include "core/compat.h"
#include "core/extension.h"
#include "core/lock.h"
#include "core/logical_copy.h"
#include "core/query.h"
#include "core/topic.h"
#include "log/marker.h"
#include "log/position_counter.h"

/* The session of a restore ends a little after its program does. */
#define RESTORE_EXIT_POLLS 100
#define RESTORE_EXIT_POLL_MS 10

static ExecutorCheckPerms_hook_type next_permissions_hook;
static object_access_hook_type next_object_hook;

/* Every dump starts by setting both, whatever its format and whichever program loads it. */
static bool
session_is_restoring(void)
{
	return !check_function_bodies && namespace_search_path[0] == '\0';
}

static bool
store_is_in_use(void)
{
	Table events;
	bool in_use;

	store_table_open(&events, &stored_events, AccessShareLock);
	in_use = counter_is_ready(&events) || marker_read(LATEST_ROWS).exists;
	store_table_close(&events);
	return in_use;
}

/* The lock lasts as long as the session, which goes on to load read models too. */
static void
before_restoring(Oid table)
{
	LOCKTAG restore = store_lock_tag(MyDatabaseId, STORE_LOCK_RESTORE, 0);

	(void) LockAcquire(&restore, ShareLock, true, false);
	if (store_is_in_use())
		ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
				errmsg("cannot restore table \"%s.%s\" into a store that is in use", EXTENSION_NAME,
					   get_rel_name(table)),
				errdetail("The dump's rows would be mixed with the store's own."),
				errhint("Restore into a new database, and keep clients out until that is done."));
}

/* For a store that is about to be used for the first time.  Raises if it is being restored. */
void
restores_lock_out(void)
{
	for (int polls = 0; !store_try_lock(STORE_LOCK_RESTORE, 0, ExclusiveLock); polls++)
	{
		if (polls == RESTORE_EXIT_POLLS)
			ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
					errmsg("cannot write to a store that is being restored"),
					errhint("Try again when the session that loads the dump has ended."));
		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
						 RESTORE_EXIT_POLL_MS, PG_WAIT_EXTENSION);
		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();
	}
}

void
restores_let_in(void)
{
	store_unlock(STORE_LOCK_RESTORE, 0, ExclusiveLock);
}

static void
before_writing(const RangeTblEntry *table)
{
	if (table->rtekind != RTE_RELATION || table->relkind != RELKIND_RELATION ||
		table->rellockmode != RowExclusiveLock ||
		!(session_is_restoring() || logical_copy_is_fed()) ||
		get_rel_namespace(table->relid) != get_namespace_oid(EXTENSION_NAME, true) ||
		!extension_is_installed())
		return;
	logical_copy_refuse_writes();
	if (session_is_restoring())
		before_restoring(table->relid);
}

/* This hook sees both COPY and INSERT, and none of what a subscription applies. */
static bool
check_permissions(COMPAT_PERMISSIONS_PARAMETERS)
{
	ListCell *cell;

	foreach(cell, tables)
		before_writing(lfirst(cell));
	return next_permissions_hook == NULL || next_permissions_hook(COMPAT_PERMISSIONS_ARGUMENTS);
}

/* Once the subscription is gone, nothing else says which tables it did not get to. */
static void
note_uncopied_tables(Oid subscription)
{
	int nesting = NewGUCNestLevel();

	(void) set_config_option("session_replication_role", "replica", PGC_SUSET, PGC_S_SESSION,
							 GUC_ACTION_SAVE, true, 0, false);
	store_query("SELECT event_store.note_uncopied_tables($1)", ARG_INT8(subscription));
	AtEOXact_GUC(true, nesting);
}

/* A store that was in use until now, as the way back after a cut-over is, has to wake again. */
static void
put_to_sleep(void)
{
	Table events;

	store_table_open(&events, &stored_events, AccessShareLock);
	if (counter_is_ready(&events))
	{
		LockRelation(events.relation, ShareRowExclusiveLock);
		counter_forget();
	}
	store_table_close(&events);
}

/* Runs after a subscription is created or altered, and before it is dropped. */
static void
on_subscription_change(ObjectAccessType access, Oid subscription)
{
	CommandCounterIncrement();
	if (!logical_copy_is_fed())
		return;
	put_to_sleep();
	if (access == OAT_DROP)
		note_uncopied_tables(subscription);

	/* Replicated changes to definitions have fired no trigger, so sessions' copies are stale. */
	CacheInvalidateRelcacheAll();
	topic_signal_at_end(TOPIC_DEFINITIONS);
}

static void
on_object_access(ObjectAccessType access, Oid catalog, Oid object, int column, void *arg)
{
	if (next_object_hook != NULL)
		next_object_hook(access, catalog, object, column, arg);
	if (catalog == SubscriptionRelationId && !IsBinaryUpgrade)
		on_subscription_change(access, object);
}

void
copy_guard_install(void)
{
	next_permissions_hook = ExecutorCheckPerms_hook;
	ExecutorCheckPerms_hook = check_permissions;
	next_object_hook = object_access_hook;
	object_access_hook = on_object_access;
}
