/*
 * row_order.c
 *		Constraints that make one row's write depend on another's having come first.
 *
 * Partitions and projections move independently.  A unique index or a foreign key can therefore
 * reject a row that it would take if all events were applied in the order of the log.  That is not
 * the event's fault, and must not park its key.
 */
#include "postgres.h"

#include "consumer/checkpoint.h"
#include "projection/definition.h"
#include "projection/row_order.h"

/*
 * A unique index that has every column of the reducer's key cannot set two keys against each other.
 * In a child table, those are the first columns of its primary key.
 */
static bool
rows_constrain_each_other(const Consumer *consumer)
{
	return store_query(
			   "WITH RECURSIVE part (oid, key_length) AS ("
			   "  SELECT to_regclass(name)::oid, cardinality(conkey)"
			   "  FROM event_store.projection_definitions, unnest(read_model || child_tables) name,"
			   "   pg_constraint WHERE consumer = $1"
			   "   AND conrelid = to_regclass(read_model) AND contype = 'p'"
			   "  UNION SELECT inhrelid, key_length FROM pg_inherits JOIN part ON inhparent = part.oid)"
			   " SELECT FROM part"
			   " JOIN pg_constraint key ON key.conrelid = part.oid AND key.contype = 'p'"
			   " JOIN pg_index i ON i.indrelid = part.oid"
			   " WHERE i.indisexclusion OR i.indisunique"
			   "  AND NOT (i.indkey::int2[])[0:i.indnkeyatts - 1] @> key.conkey[:key_length]"
			   " UNION ALL SELECT FROM part"
			   " JOIN pg_constraint c ON c.conrelid = part.oid AND c.confrelid = part.oid LIMIT 1",
			   ARG_INT4(consumer->id))
			   .count > 0;
}

static Consumer *
consumer_to_unite(int32 id)
{
	Consumer *consumer = consumer_with_id(id);

	return consumer != NULL && consumer->partitions > 1 && rows_constrain_each_other(consumer)
			   ? consumer
			   : NULL;
}

/*
 * Such a constraint can be added at any time, so this comes before every batch.  The caller holds
 * either the consumer's exclusive lock or none.  Returns whether the partitions may have changed.
 */
bool
unite_partitions_if_needed(int32 id)
{
	Consumer *consumer;

	if (consumer_to_unite(id) == NULL)
		return false;
	consumer_lock(id, ExclusiveLock);
	if ((consumer = consumer_to_unite(id)) != NULL)
	{
		ereport(LOG, errmsg("%s now has one partition", consumer_label(consumer)),
				errdetail("A constraint on its table needs the events of all keys in order."));
		checkpoints_repartition(consumer, 1);
	}
	return true;
}

/*
 * The other projections that keep a table at either end of the foreign key: each with how far it had
 * got, and whether it keeps the referenced rows and had some of them still to rebuild or retry.
 */
static QueryResult
projections_at_other_end(const ErrorData *error, const Projection *projection, Snapshot snapshot)
{
	QueryArgument arguments[] = {ARG_INT4(consumer_identity(projection->consumer)),
								 ARG_CSTRING(error->schema_name), ARG_CSTRING(error->table_name),
								 ARG_CSTRING(error->constraint_name)};

	return store_query_as_of(
		snapshot,
		"SELECT c.id, (SELECT min(position) FROM event_store.checkpoints WHERE consumer = c.id),"
		"  kept.is_parent AND (c.rebuild_through IS NOT NULL"
		"   OR EXISTS (SELECT FROM event_store.parked_keys WHERE consumer = c.id AND released))"
		" FROM pg_constraint k"
		" CROSS JOIN LATERAL (VALUES (k.conrelid, false), (k.confrelid, true)) kept (oid, is_parent)"
		" JOIN event_store.projection_definitions d"
		"  ON coalesce(pg_partition_root(kept.oid), kept.oid) IN"
		"   (SELECT to_regclass(name) FROM unnest(d.read_model || d.child_tables) name)"
		" JOIN event_store.consumers c ON c.id = d.consumer"
		" WHERE k.conrelid = to_regclass(format('%I.%I', $2, $3)) AND k.conname = $4"
		"  AND $1 NOT IN (c.id, c.replaces) AND (c.replaces = 0 OR kept.is_parent) AND d.mode = 'async'",
		lengthof(arguments), arguments);
}

static bool
has_event_between(const Consumer *consumer, int64 after, int64 through)
{
	EventFilter filter = consumer_filter(consumer);

	filter.after = after;
	filter.through = through;
	return after < through && first_event(filter, LATEST_ROWS) != NULL;
}

/*
 * If this is a foreign key's error, and another projection has yet to add the parent row or to remove
 * the child, returns that projection.  The snapshot must be from before the failed write, since the
 * other may have caught up in the meantime.
 */
Consumer *
projection_awaited(const ErrorData *error, const Projection *projection, int64 position,
				   Snapshot snapshot)
{
	QueryResult others;

	/* PostgreSQL 18 has a code of its own for RESTRICT.  RAISE can give either, with no table. */
	if ((error->sqlerrcode != ERRCODE_FOREIGN_KEY_VIOLATION &&
		 error->sqlerrcode != ERRCODE_RESTRICT_VIOLATION) ||
		error->schema_name == NULL || error->table_name == NULL)
		return NULL;
	others = projections_at_other_end(error, projection, snapshot);
	for (uint64 i = 0; i < others.count; i++)
	{
		Consumer *other = consumer_with_id(DatumGetInt32(query_value(others, i, 0)));

		if (other != NULL &&
			(DatumGetBool(query_value(others, i, 2)) ||
			 has_event_between(other, DatumGetInt64(query_value(others, i, 1)), position)))
			return other;
	}
	return NULL;
}

/*
 * Makes such an error a passing one.  The caller commits what precedes the position before it waits,
 * so that of two projections that wait for each other, the one at the earlier event can go on.
 */
void
excuse_early_reference(ErrorData *error, const Projection *projection, int64 position,
					   Snapshot snapshot)
{
	Consumer *other = projection_awaited(error, projection, position, snapshot);

	if (other == NULL)
		return;
	error->sqlerrcode = ERRCODE_OBJECT_IN_USE;
	error->message = psprintf("waiting for %s to reach position %lld", consumer_label(other),
							  (long long) position);
	error->detail = psprintf("Foreign key \"%s\" needs its rows.", error->constraint_name);
	error->hint = "Let that projection catch up first.";
}
