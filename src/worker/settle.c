/*
 * settle.c
 *		settle, which does all of the workers' jobs that an application's tests can see.
 *
 * Nothing can tell a loop from a long chain, so both the steps and the work have limits, which grow
 * with the work that there was at the start.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "append/activation.h"
#include "core/arguments.h"
#include "core/query.h"
#include "lifecycle/workers_out.h"
#include "timer/fire.h"
#include "worker/catch_up.h"

/* How often handlers may answer handlers before the next timer. */
#define MAX_ROUNDS 1000

#define SPARE_DUE_TIMES 2000
#define DUE_TIMES_PER_TIMER 20

#define SPARE_WORK 100000
#define WORK_PER_FIRST_WORK 100

static void
require_within(int64 count, int64 limit, const char *what)
{
	if (count > limit)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED), errmsg("the store does not settle"),
				errdetail("There is more to do after %lld %s.", (long long) limit, what),
				errhint("Look for a handler that answers its own events, or a timer that is always "
						"set again. If there is none, settle in several steps."));
}

/* In order of id, which is the order for locking. */
static int64
run_projections(void)
{
	QueryResult found = store_query_plain(
		"SELECT c.name FROM event_store.consumers c"
		" JOIN event_store.projection_definitions d ON d.consumer = c.id"
		" WHERE d.mode = 'async' OR c.rebuild_through IS NOT NULL OR d.snapshot_every IS NOT NULL"
		"  OR EXISTS (SELECT FROM event_store.erased_keys WHERE consumer = c.id)"
		" ORDER BY c.id");
	int64 applied_count = 0;

	for (uint64 i = 0; i < found.count; i++)
		applied_count += catch_up(DatumGetTextPP(query_value(found, i, 0)), false);
	return applied_count;
}

PG_FUNCTION_INFO_V1(es_settle);
Datum
es_settle(PG_FUNCTION_ARGS)
{
	TimestampTz as_of = DatumGetTimestampTz(required_argument(fcinfo, 0, "as_of"));
	MemoryContext step =
		AllocSetContextCreate(CurrentMemoryContext, "settle", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(step);
	int64 first_timers;
	int64 work;
	int64 max_work;
	int64 due_times = 0;
	int rounds = 0;

	keep_workers_out("settle()");
	store_wake();
	work = run_projections();
	first_timers = timers_prepare_to_settle(as_of);
	max_work = SPARE_WORK + WORK_PER_FIRST_WORK * (work + first_timers);
	for (;;)
	{
		int64 applied_count;

		CHECK_FOR_INTERRUPTS();
		MemoryContextReset(step);
		require_within(work, max_work, "events and timers");
		applied_count = run_projections();
		work += applied_count;
		rounds = applied_count > 0 ? rounds + 1 : 0;
		require_within(rounds, MAX_ROUNDS, "rounds of the projections");
		if (applied_count > 0)
			continue;
		if (!timers_fire_earliest(as_of, &work))
			break;
		require_within(++due_times, SPARE_DUE_TIMES + DUE_TIMES_PER_TIMER * first_timers,
					   "rounds of timers");
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(step);
	PG_RETURN_INT64(work);
}
