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

static int64
catch_up_partitions(const Projection *projection)
{
	const Consumer *consumer = projection->consumer;
	Feed feed = feed_open(consumer->categories, 0, FEED_LATEST_WITH_OWN);
	int64 applied_count = 0;
	ListCell *cell;

	/* First, or a handler that erases would scrub the rows that we are about to save. */
	checkpoints_clear_failure(consumer->id);
	foreach(cell, checkpoints_read(consumer))
	{
		Checkpoint *checkpoint = lfirst(cell);

		applied_count += batches_run_to_end(projection, checkpoint, &feed);
		checkpoint_save(checkpoint);
	}
	feed_close(&feed);
	return applied_count;
}

/* What would stop a worker's projection is raised here. */
int64
catch_up(text *name, bool includes_own_appends)
{
	Projection *projection =
		projection_read(consumer_named(name, PROJECTION, ExclusiveLock, false));
	int64 total = 0;
	int64 applied_count;

	if (unite_partitions_if_needed(projection->consumer->id))
		projection->consumer = consumer_with_id(projection->consumer->id);
	projection_resolve(projection);
	make_constraints_immediate();

	/* A handler may append events that are for itself. */
	do
	{
		while (rebuild_has_work(projection))
			rebuild_do_work(projection);
		applied_count = catch_up_partitions(projection);
		total += applied_count;
	} while (rebuild_has_work(projection) || (includes_own_appends && applied_count > 0 &&
											  projection_has(projection, FUNCTION_HANDLER)));
	erased_rows_clean_all(projection);
	catch_up_snapshots(projection);
	return total;
}

PG_FUNCTION_INFO_V1(es_catch_up);
Datum
es_catch_up(PG_FUNCTION_ARGS)
{
	PG_RETURN_INT64(catch_up(REQUIRED_NAME(0, "name"), true));
}
