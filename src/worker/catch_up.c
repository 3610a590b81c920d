/*
 * catch_up.c
 *		catch_up, which does a projection's background jobs in the caller's transaction.
 */
#include "postgres.h"

#include "core/arguments.h"
#include "projection/batch.h"
#include "projection/erased_rows.h"
#include "projection/rebuild.h"
#include "projection/row_order.h"
#include "state/snapshot_task.h"
#include "worker/catch_up.h"

/* Locks both generations. */
static Projection *
newest_generation(text *name)
{
	Consumer *consumer = consumer_newest(consumer_named(name, PROJECTION, ExclusiveLock, false));
	Projection *projection = projection_read(
		unite_partitions_if_needed(consumer->id) ? consumer_with_id(consumer->id) : consumer);

	projection_resolve(projection);
	return projection;
}

/* What would stop a worker's projection is raised here. */
int64
catch_up(text *name, bool includes_own_appends)
{
	Projection *projection;
	int64 total = 0;
	bool has_more = true;

	/* The end of a rebuild waits for erasures, which must not be waiting for us by then. */
	if (consumer_newest(consumer_named(name, PROJECTION, NoLock, false))->rebuilding)
		erasure_wait_out();
	projection = newest_generation(name);
	make_constraints_immediate();

	while (has_more)
	{
		int64 applied_count;

		while (rebuild_has_work(projection))
		{
			(void) rebuild_do_work(projection);
			projection = newest_generation(name);
		}
		applied_count = partitions_catch_up(projection, false);
		total += applied_count;

		/* A handler may append events that are for itself. */
		has_more = rebuild_has_work(projection) || (includes_own_appends && applied_count > 0 &&
													projection_has(projection, FUNCTION_HANDLER));
	}
	erased_rows_clean_all(projection);
	if (projection->consumer->replaces == 0)
		catch_up_snapshots(projection);
	return total;
}

PG_FUNCTION_INFO_V1(es_catch_up);
Datum
es_catch_up(PG_FUNCTION_ARGS)
{
	PG_RETURN_INT64(catch_up(REQUIRED_NAME(0, "name"), true));
}
