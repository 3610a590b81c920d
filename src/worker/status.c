/*
 * status.c
 *		What the launcher and the workers are doing for this database, for monitoring.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "append/activation.h"
#include "core/result.h"
#include "worker/jobs.h"
#include "worker/pool.h"
#include "worker/schedule.h"

static int
count_running_workers(bool everywhere)
{
	WorkerEntry *entries = pool_copy();
	int count = 0;

	for (int i = 0; i < max_worker_processes; i++)
		count +=
			entries[i].state >= WORKER_IDLE && (everywhere || entries[i].database == MyDatabaseId);
	return count;
}

PG_FUNCTION_INFO_V1(es_read_worker_status);
Datum
es_read_worker_status(PG_FUNCTION_ARGS)
{
	TimestampTz unserved_since = (TimestampTz) pg_atomic_read_u64(&shared_store()->unserved_since);
	Datum values[] = {
		BoolGetDatum(launcher_is_running()), Int32GetDatum(count_running_workers(false)),
		Int32GetDatum(count_running_workers(true)), BoolGetDatum(store_activation_is_asked()),
		TimestampTzGetDatum(unserved_since)};
	bool nulls[] = {false, false, false, false, unserved_since == 0};

	return result_row(fcinfo, values, nulls);
}

PG_FUNCTION_INFO_V1(es_list_failing_jobs);
Datum
es_list_failing_jobs(PG_FUNCTION_ARGS)
{
	ListCell *cell;

	InitMaterializedSRF(fcinfo, 0);
	foreach(cell, schedule_failing_tasks())
	{
		const FailingTask *task = lfirst(cell);
		const Turn *turn = &task->last_turn;
		Datum values[] = {CStringGetTextDatum(jobs[turn->job].activity),
						  Int32GetDatum(turn->task.consumer),
						  CStringGetTextDatum(unpack_sql_state(turn->sqlerrcode)),
						  Int32GetDatum(task->failures), TimestampTzGetDatum(task->since)};
		bool nulls[lengthof(values)] = {};

		result_add(fcinfo, values, nulls);
	}
	return (Datum) 0;
}
