/*
 * outside_writes.c
 *		Noticing that something other than its projection has changed a read model.
 *
 * Later events would be folded into whatever such a write left, so it makes the projection stale.
 * The writing statement says so itself, in its own transaction, from the executor's hook.  A trigger
 * could be disabled, would be dumped with the table, and would end the projection's batching.
 *
 * Each transaction adds a note of its own, and so waits for no other.  A rebuild removes only the
 * notes that had committed before it compared the rows, and it undoes what those transactions wrote.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/objectaccess.h"
#include "catalog/partition.h"
#include "commands/extension.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "append/activation.h"
#include "consumer/running.h"
#include "core/extension.h"
#include "core/query.h"
#include "projection/definition.h"
#include "projection/outside_writes.h"

typedef struct ReadModel
{
	int32 consumer;
	char *table_name;
	TransactionId noted_in; /* the (sub)transaction that last noted a write */
} ReadModel;

/* Every statement that writes asks for this list.  A change of definitions invalidates the log. */
static MemoryContext cache_context;
static List *read_models;
static uint64 changes = 1; /* that this backend has heard of */
static uint64 cached_after;
static Oid cached_for; /* invalid while there is no store */

static ExecutorFinish_hook_type next_executor_finish;
static object_access_hook_type next_object_access;

static void
on_relation_change(Datum arg, Oid relation)
{
	if (!OidIsValid(relation) || !OidIsValid(cached_for) || relation == cached_for)
		changes++;
}

static void
remember_read_model(int32 consumer, const char *table_name)
{
	MemoryContext caller = MemoryContextSwitchTo(cache_context);
	ReadModel *model = palloc(sizeof(ReadModel));

	*model = (ReadModel){consumer, pstrdup(table_name)};
	read_models = lappend(read_models, model);
	MemoryContextSwitchTo(caller);
}

static void
load_cache(void)
{
	uint64 changes_before = changes;

	if (cache_context == NULL)
	{
		cache_context =
			AllocSetContextCreate(CacheMemoryContext, "read models", ALLOCSET_SMALL_SIZES);
		CacheRegisterRelcacheCallback(on_relation_change, (Datum) 0);
	}
	read_models = NIL;
	MemoryContextReset(cache_context);
	cached_for = InvalidOid;
	if (extension_is_usable())
	{
		cached_for = extension_relation_if_any(stored_events.name);
		projections_each_read_model(remember_read_model);
	}
	if (!creating_extension)
		cached_after = changes_before;
}

static ReadModel *
cached_read_model(Oid table)
{
	char *name = table_name_to_store(table);
	ListCell *cell;

	foreach(cell, name != NULL ? read_models : NIL)
		if (strcmp(((ReadModel *) lfirst(cell))->table_name, name) == 0)
			return lfirst(cell);
	return NULL;
}

static ReadModel *
find_read_model(Oid table)
{
	List *tables;
	ListCell *cell;

	if (!OidIsValid(table) || get_rel_namespace(table) == extension_schema())
		return NULL;
	if (cached_after != changes)
		load_cache();
	if (read_models == NIL)
		return NULL;
	tables = lcons_oid(table, get_rel_relispartition(table) ? get_partition_ancestors(table) : NIL);
	foreach(cell, tables)
	{
		ReadModel *model = cached_read_model(lfirst_oid(cell));

		if (model != NULL)
			return model;
	}
	return NULL;
}

int32
read_model_consumer(Oid table)
{
	ReadModel *model = find_read_model(table);

	return model != NULL ? model->consumer : 0;
}

/* Above READ COMMITTED, locking a note that another transaction has replaced would be an error. */
void
outside_write_note(int32 consumer, const char *cause)
{
	store_query("WITH superseded AS (DELETE FROM event_store.outside_writes WHERE ctid IN"
				"  (SELECT ctid FROM event_store.outside_writes WHERE consumer = $1 AND cause = $2"
				"   AND current_setting('transaction_isolation') = 'read committed'"
				"   FOR UPDATE SKIP LOCKED))"
				" INSERT INTO event_store.outside_writes VALUES ($1, $2)",
				ARG_INT4(consumer), ARG_CSTRING(cause));
}

bool
outside_write_is_noted(int32 consumer, const char *cause)
{
	return store_query("SELECT FROM event_store.outside_writes"
					   " WHERE consumer = $1 AND cause = $2 LIMIT 1",
					   ARG_INT4(consumer), ARG_CSTRING(cause))
			   .count > 0;
}

/* A note that is locked is being replaced by a transaction that has yet to commit. */
void
outside_writes_forget(int32 consumer)
{
	store_query("DELETE FROM event_store.outside_writes WHERE ctid IN (SELECT ctid"
				" FROM event_store.outside_writes WHERE consumer = $1 FOR UPDATE SKIP LOCKED)",
				ARG_INT4(consumer));
	changes++;
}

/* A foreign key's action is never the projection's own write, even within one table. */
static bool
is_own_write(const ReadModel *model)
{
	return running_code != NULL &&
		   (running_code->consumer == model->consumer ||
			running_code->identity == model->consumer) &&
		   !InNoForceRLSOperation();
}

void
table_was_written(Oid table, bool only_loads)
{
	ReadModel *model = find_read_model(table);

	if (model == NULL || is_own_write(model) || model->noted_in == GetCurrentTransactionId())
		return;

	/* A restore may load definitions first.  What it leaves out is for restored_models.c. */
	if (only_loads && !store_activation_is_asked() && !store_is_active())
		return;
	outside_write_note(model->consumer, CAUSE_WRITTEN);
	model->noted_in = GetCurrentTransactionId();
}

static void
finish_executor(QueryDesc *query)
{
	const PlannedStmt *statement = query->plannedstmt;
	ListCell *cell;

	next_executor_finish(query);

	/* Neither a WITH clause nor a rule's action counts its rows. */
	if (query->estate->es_processed == 0 && statement->canSetTag && !statement->hasModifyingCTE)
		return;
	foreach(cell, list_concat_copy(query->estate->es_opened_result_relations,
								   query->estate->es_tuple_routing_result_relations))
		table_was_written(RelationGetRelid(((ResultRelInfo *) lfirst(cell))->ri_RelationDesc),
						  query->operation == CMD_INSERT);
}

/* A parallel restore truncates each table before it loads it. */
static void
access_object(ObjectAccessType access, Oid catalog, Oid object, int column, void *arg)
{
	if (next_object_access != NULL)
		next_object_access(access, catalog, object, column, arg);
	if (access == OAT_TRUNCATE)
		table_was_written(object, true);
}

void
outside_writes_install(void)
{
	next_executor_finish = ExecutorFinish_hook ? ExecutorFinish_hook : standard_ExecutorFinish;
	ExecutorFinish_hook = finish_executor;
	next_object_access = object_access_hook;
	object_access_hook = access_object;
}
