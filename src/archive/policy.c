/*
 * policy.c
 *		Archiving categories in the background as their events grow old.
 *
 * The archive lock also guards the policies' rows, so a step that has got it waits for nobody.
 * A step that finds nothing to move writes nothing.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/timestamp.h"

#include "archive/directory.h"
#include "archive/move.h"
#include "archive/obstacles.h"
#include "archive/policy.h"
#include "core/arguments.h"
#include "core/query.h"
#include "core/subtransaction.h"

#define STEP_EVENTS 50000
#define STEP_BYTES (INT64CONST(32) * 1024 * 1024)

/* Between these, a policy rests for a tenth of its age, so that events move in groups. */
#define SHORTEST_REST USECS_PER_SEC
#define LONGEST_REST (10 * USECS_PER_MINUTE)
#define REST_AFTER_FAILURE (10 * USECS_PER_SEC)

/* What is left of a step. */
typedef struct Budget
{
	int64 events;
	int64 bytes;
} Budget;

/* Returns when to apply it again: now if it has a backlog, and DT_NOEND if only after an append. */
static TimestampTz
apply_policy(text *category, Datum older_than, int64 position, TimestampTz now, Budget *budget)
{
	Move move = MOVE_ALL;
	TimestampTz rests_until;
	int64 age;

	move.recorded_until = time_before(now, older_than);
	move.categories = set_of_names(&category, 1);
	move.position = position;
	move.max_count = budget->events;
	move.max_bytes = budget->bytes;
	move.stops_at_young = true;
	move_to_archive(&move);
	budget->events -= move.count;
	budget->bytes -= move.bytes;

	age = now - move.recorded_until;
	rests_until = move.was_cut_short ? now : now + Max(SHORTEST_REST, Min(age / 10, LONGEST_REST));
	if (move.count > 0)
		store_query(
			"UPDATE event_store.stored_archive_policies SET position = $2,"
			" archived_events = archived_events + $3, last_archived_at = $4, rests_until = $5"
			" WHERE category = $1",
			ARG_TEXT(category), ARG_INT8(move.position), ARG_INT8(move.count), ARG_TIME(now),
			ARG_TIME(rests_until));
	if (move.was_cut_short)
		return now;
	if (move.earliest_young == DT_NOEND)
		return DT_NOEND;

	/* Months and days vary in length, so a long wait is worked out again each day. */
	return Max(rests_until, Min(move.earliest_young, now - age + USECS_PER_DAY) + age);
}

typedef struct PolicyRun
{
	QueryResult policies;
	uint64 row;
	TimestampTz now;
	Budget budget;
	TimestampTz due; /* the result */
} PolicyRun;

static void
run_policy(void *arg)
{
	PolicyRun *run = arg;

	run->due = apply_policy(DatumGetTextPP(query_value(run->policies, run->row, 0)),
							query_value(run->policies, run->row, 1),
							DatumGetInt64(query_value(run->policies, run->row, 2)), run->now,
							&run->budget);
}

/* A policy that fails, as at a damaged segment, rests by itself while the others go on. */
static void
run_policy_or_rest(PolicyRun *run)
{
	ErrorData *error = attempt(run_policy, run, CurrentMemoryContext);
	text *category = DatumGetTextPP(query_value(run->policies, run->row, 0));

	if (error == NULL)
		return;
	if (ERRCODE_TO_CATEGORY(error->sqlerrcode) == ERRCODE_OPERATOR_INTERVENTION)
		ReThrowError(error);
	ereport(
		LOG, errcode(error->sqlerrcode),
		errmsg("could not archive category \"%s\": %s", text_to_cstring(category), error->message));
	run->due = run->now + REST_AFTER_FAILURE;
	store_query(
		"UPDATE event_store.stored_archive_policies SET rests_until = $2 WHERE category = $1",
		ARG_TEXT(category), ARG_TIME(run->due));
}

/* Those that have waited longest come first, so that one long backlog does not starve the others. */
static QueryResult
read_policies(void)
{
	return store_query_plain("SELECT category, older_than, position, rests_until"
							 " FROM event_store.stored_archive_policies"
							 " ORDER BY last_archived_at NULLS FIRST, category");
}

/* One task serves all of a store's policies, as only one transaction at a time can archive. */
List *
archive_policy_tasks(void)
{
	QueryResult policies = read_policies();
	TaskSpec *task = palloc0(sizeof(TaskSpec));

	topic_set_add(&task->topics, TOPIC_DEFINITIONS);
	for (uint64 i = 0; i < policies.count; i++)
		topic_set_add(&task->topics,
					  TOPIC_CATEGORY(name_key(DatumGetTextPP(query_value(policies, i, 0)))));
	return policies.count > 0 ? list_make1(task) : NIL;
}

TaskOutcome
archive_policy_step(const TaskSpec *task)
{
	TaskOutcome outcome = {.rest_ms = SHORTEST_REST / 1000};
	PolicyRun run = {.now = GetCurrentTimestamp(), .budget = {STEP_EVENTS, STEP_BYTES}};
	TimestampTz next = DT_NOEND;

	outcome.again = !archive_try_lock();
	if (outcome.again)
		return outcome;

	run.policies = read_policies();
	for (; run.row < run.policies.count; run.row++)
	{
		run.due = DatumGetTimestampTz(query_value(run.policies, run.row, 3));
		if (run.due <= run.now)
			run_policy_or_rest(&run);
		if (run.due <= run.now)
			return (TaskOutcome){.again = true};
		next = Min(next, run.due);
	}
	outcome.due_at = next != DT_NOEND ? next : 0;
	return outcome;
}

static text *
begin_policy_change(FunctionCallInfo fcinfo, const char *command)
{
	text *category = category_argument(fcinfo, 0);

	PreventCommandIfReadOnly(command);
	archive_lock();
	topic_signal_at_end(TOPIC_DEFINITIONS);
	return category;
}

PG_FUNCTION_INFO_V1(es_set_archive_policy);
Datum
es_set_archive_policy(PG_FUNCTION_ARGS)
{
	Datum older_than = required_argument(fcinfo, 1, "older_than");
	text *category;

	(void) time_before(GetCurrentTimestamp(), older_than);
	category = begin_policy_change(fcinfo, "set_archive_policy()");
	archive_require_no_obstacle();
	store_query("INSERT INTO event_store.stored_archive_policies VALUES ($1, $2)"
				" ON CONFLICT (category) DO UPDATE SET older_than = $2, rests_until = DEFAULT",
				ARG_TEXT(category), ((QueryArgument){INTERVALOID, older_than, false}));
	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(es_drop_archive_policy);
Datum
es_drop_archive_policy(PG_FUNCTION_ARGS)
{
	text *category = begin_policy_change(fcinfo, "drop_archive_policy()");

	if (store_query("DELETE FROM event_store.stored_archive_policies WHERE category = $1",
					ARG_TEXT(category))
			.count == 0)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("category \"%s\" has no archive policy", text_to_cstring(category)),
				errhint("View event_store.archive_policies lists them."));
	PG_RETURN_VOID();
}
