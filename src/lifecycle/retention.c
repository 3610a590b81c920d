/*
 * retention.c
 *		Truncating streams in the background as their events expire.
 *
 * A pass goes through a category's streams by name, a step to each transaction.  It takes only a share
 * of each stream's events, so that a step removes neighbours in the log, and rewrites few pages and
 * segments.  The archive lock also guards the policies' rows.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "append/activation.h"
#include "archive/directory.h"
#include "archive/move.h"
#include "audit/unsealed.h"
#include "consumer/failure.h"
#include "core/arguments.h"
#include "core/query.h"
#include "core/subtransaction.h"
#include "core/text.h"
#include "lifecycle/erase.h"
#include "lifecycle/retention.h"
#include "lifecycle/truncate.h"

#define STEP_EVENTS 50000
#define STEP_STREAMS 2048
#define LEAST_SHARE 100

/* Between passes a policy rests, for about ten times as long as a look at its streams takes. */
#define SHORTEST_REST_MS 1000
#define LONGEST_REST_MS 600000
#define STREAMS_PER_REST_MS 5

/* Each stream that a reducer fails at costs the step another try. */
#define MAX_FAILED_STREAMS 8

#define GIVEN_IDS_STAY USECS_PER_DAY

/* What a pass has found. */
typedef struct Findings
{
	int64 stream_count;
	TimestampTz due_at;
	Hold hold;
	int64 behind_count; /* the streams that had more than their share to lose */
} Findings;

typedef struct Policy
{
	text *category;
	Datum max_age; /* or 0, like the next */
	int64 max_count;
	Findings last_pass;
	text *last_stream; /* empty at the start of a pass */
	Findings pass;
} Policy;

typedef struct PolicyStep
{
	Policy policy;
	TimestampTz now;
	List *failed_streams;
	Truncation truncation;
	int64 removed;
} PolicyStep;

static Findings
findings_at(QueryResult row, int first)
{
	return (Findings){DatumGetInt64(query_value(row, 0, first)),
					  DatumGetTimestampTz(query_value(row, 0, first + 1)),
					  {optional_cstring(query_value(row, 0, first + 2)),
					   optional_cstring(query_value(row, 0, first + 3))},
					  DatumGetInt64(query_value(row, 0, first + 4))};
}

static bool
read_policy(int32 id, Policy *policy)
{
	QueryResult row = store_query(
		"SELECT category, max_age, max_count, stream_count, due_at, held_by, held_command, behind_count,"
		" last_stream, pass_stream_count, pass_due_at, pass_held_by, pass_held_command, pass_behind_count"
		" FROM event_store.stored_retention_policies WHERE id = $1",
		ARG_INT4(id));

	if (row.count > 0)
		*policy = (Policy){DatumGetTextPP(query_value(row, 0, 0)), query_value(row, 0, 1),
						   DatumGetInt64(query_value(row, 0, 2)),  findings_at(row, 3),
						   DatumGetTextPP(query_value(row, 0, 8)), findings_at(row, 9)};
	return row.count > 0;
}

/* It writes nothing if nothing has changed, so that an idle store makes no WAL. */
static void
save_policy(const Policy *policy, int64 removed)
{
	const Findings *last = &policy->last_pass;
	const Findings *pass = &policy->pass;

#define FINDINGS \
	"(stream_count, due_at, held_by, held_command, last_stream, pass_stream_count," \
	" pass_due_at, pass_held_by, pass_held_command, pass_behind_count, behind_count)"
#define NEW_FINDINGS "($3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13)"
	store_query(
		"UPDATE event_store.stored_retention_policies"
		" SET removed_events = removed_events + $2, " FINDINGS " = " NEW_FINDINGS
		" WHERE category = $1 AND ($2 > 0 OR " FINDINGS " IS DISTINCT FROM " NEW_FINDINGS ")",
		ARG_TEXT(policy->category), ARG_INT8(removed), ARG_INT8(last->stream_count),
		ARG_TIME(last->due_at), ARG_CSTRING(last->hold.cause), ARG_CSTRING(last->hold.command),
		ARG_TEXT(policy->last_stream), ARG_INT8(pass->stream_count), ARG_TIME(pass->due_at),
		ARG_CSTRING(pass->hold.cause), ARG_CSTRING(pass->hold.command),
		ARG_INT8(pass->behind_count), ARG_INT8(last->behind_count));
}

static void
note_cut(PolicyStep *step, const Cut *cut)
{
	Policy *policy = &step->policy;
	Findings *pass = &policy->pass;

	step->removed += cut->count;
	pass->stream_count++;
	pass->behind_count += cut->has_more;
	if (pass->hold.cause == NULL)
		pass->hold = cut->hold;
	if (policy->max_age != (Datum) 0 && cut->next_recorded_at != DT_NOEND)
		pass->due_at =
			Min(pass->due_at, DatumGetTimestampTz(DirectFunctionCall2(
								  timestamptz_pl_interval,
								  TimestampTzGetDatum(cut->next_recorded_at), policy->max_age)));

	/* Nothing says when an event became one too many, but it was no later than when we first saw so. */
	if (policy->max_count != 0 && (cut->has_more || cut->hold.cause != NULL))
		pass->due_at = Min(pass->due_at, Min(step->now, policy->last_pass.due_at));
}

static bool
has_failed(const PolicyStep *step, const text *stream)
{
	ListCell *cell;

	foreach(cell, step->failed_streams)
		if (text_equal(lfirst(cell), stream))
			return true;
	return false;
}

/* A category's streams all start with its name, and then end or have a hyphen, which precedes ".". */
static void
cut_next_streams(void *arg)
{
	PolicyStep *step = arg;
	Policy *policy = &step->policy;
	QueryResult streams = store_query(
		"SELECT name FROM event_store.stored_streams WHERE name >= $1 AND name < $1 || '.' AND name > $2"
		" AND status <> 'd' AND event_store.category(name) = $1 ORDER BY name LIMIT $3",
		ARG_TEXT(policy->category), ARG_TEXT(policy->last_stream), ARG_INT4(STEP_STREAMS));
	int64 sharers = policy->last_pass.behind_count > 0
						? policy->last_pass.behind_count
						: Max(policy->last_pass.stream_count, (int64) streams.count);
	CutLimits limits = {
		0, policy->max_age != (Datum) 0 ? time_before(step->now, policy->max_age) : DT_NOBEGIN,
		step->now - GIVEN_IDS_STAY, Max(LEAST_SHARE, STEP_EVENTS / Max(sharers, 1))};
	uint64 row = 0;

	truncation_start(&step->truncation, policy->category, true);
	for (; row < streams.count && step->removed < STEP_EVENTS; row++)
	{
		text *previous = policy->last_stream;
		text *stream = policy->last_stream = DatumGetTextPP(query_value(streams, row, 0));
		Cut cut;

		if (has_failed(step, stream))
			continue;
		if (policy->max_count != 0)
			limits.before_version =
				stream_version(&step->truncation.log, stream, GetActiveSnapshot()) -
				policy->max_count + 1;
		cut = truncation_add(&step->truncation, stream, limits);

		/* A stream that fills a step by itself gets the next one too, and saves whole passes. */
		if (cut.has_more && cut.count == STEP_EVENTS && VARSIZE_ANY_EXHDR(previous) > 0)
		{
			policy->last_stream = previous;
			step->removed += cut.count;
			break;
		}
		note_cut(step, &cut);
	}
	truncation_finish(&step->truncation);
	if (row == streams.count && row < STEP_STREAMS)
		policy->last_stream = cstring_to_text("");
}

/* The error is named by its SQLSTATE alone, since its message may quote an event. */
static void
note_failure(PolicyStep *step, ErrorData *error)
{
	const Reader *reader = step->truncation.failed_reader;
	Findings *pass = &step->policy.pass;

	rethrow_if_passing(error);
	pass->hold = (Hold){psprintf("%s has failed with SQLSTATE %s",
								 reader != NULL ? consumer_label(reader->consumer) : "a cut",
								 unpack_sql_state(error->sqlerrcode))};
	pass->due_at = Min(pass->due_at, Min(step->now, step->policy.last_pass.due_at));
}

/* A stream that a reducer fails at is left out, so that the others still expire. */
static void
run_step(PolicyStep *step)
{
	Policy before = step->policy;
	ErrorData *error;

	while ((error = attempt(cut_next_streams, step, CurrentMemoryContext)) != NULL)
	{
		text *reached = step->policy.last_stream;

		step->policy = before;
		step->removed = 0;
		note_failure(step, error);
		if (step->truncation.failed_stream == NULL ||
			list_length(step->failed_streams) == MAX_FAILED_STREAMS)
		{
			step->policy.last_stream =
				text_equal(reached, before.last_stream) ? cstring_to_text("") : reached;
			return;
		}
		step->failed_streams = lappend(step->failed_streams, step->truncation.failed_stream);
		before = step->policy;
	}
}

TaskOutcome
retention_step(const TaskSpec *task)
{
	PolicyStep step = {.now = GetCurrentTimestamp()};
	Policy *policy = &step.policy;
	const Findings *found = &policy->last_pass;
	bool is_at_end;

	definitions_wait_out();
	if (!archive_try_lock())
		return (TaskOutcome){.again = true, .rest_ms = SHORTEST_REST_MS / 10};
	if (!read_policy(task->partition, policy))
		return (TaskOutcome){};
	run_step(&step);

	is_at_end = VARSIZE_ANY_EXHDR(policy->last_stream) == 0;
	if (is_at_end)
	{
		policy->last_pass = policy->pass;
		policy->pass = (Findings){.due_at = DT_NOEND};
	}
	save_policy(policy, step.removed);
	if (!is_at_end || found->behind_count > 0)
		return (TaskOutcome){.again = true};
	return (TaskOutcome){.again = found->hold.cause != NULL,
						 .rest_ms =
							 (int) Min(SHORTEST_REST_MS + found->stream_count / STREAMS_PER_REST_MS,
									   LONGEST_REST_MS),
						 .due_at = found->due_at != DT_NOEND ? found->due_at : 0};
}

List *
retention_tasks(void)
{
	return consumer_tasks(
		store_query_plain(
			"SELECT 0, id, ARRAY[category] FROM event_store.stored_retention_policies"),
		false);
}

static text *
begin_policy_change(FunctionCallInfo fcinfo, const char *command)
{
	text *category = category_argument(fcinfo, 0);

	erasures_begin(command);
	store_ask_activation();
	topic_signal_at_end(TOPIC_DEFINITIONS);
	return category;
}

PG_FUNCTION_INFO_V1(es_set_retention);
Datum
es_set_retention(PG_FUNCTION_ARGS)
{
	QueryArgument max_age = {INTERVALOID, PG_GETARG_DATUM(1), PG_ARGISNULL(1)};
	QueryArgument max_count = {INT8OID, PG_GETARG_DATUM(2), PG_ARGISNULL(2)};
	bool sealed = REQUIRED_BOOL(3, "sealed");
	text *category;

	if (max_age.isnull && max_count.isnull)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("a retention policy needs a limit"),
				errhint("Give max_age, max_count or both. drop_retention ends a policy."));
	if ((!max_age.isnull && interval_argument(fcinfo, 1, "max_age") <= 0) ||
		(!max_count.isnull && PG_GETARG_INT64(2) < 1))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("max_age and max_count must be above zero"),
				errhint("Leave a limit out to have none."));
	if (!max_age.isnull)
		(void) time_before(GetCurrentTimestamp(), max_age.value);

	category = begin_policy_change(fcinfo, "set_retention()");
	category_set_sealed(category, sealed);
	store_query(
		"INSERT INTO event_store.stored_retention_policies AS p"
		" SELECT $1, coalesce(max(id), 0) + 1, $2, $3, $4 FROM event_store.stored_retention_policies"
		" ON CONFLICT (category) DO UPDATE SET id = excluded.id, max_age = $2, max_count = $3, sealed = $4,"
		"  due_at = DEFAULT," START_OF_PASS
		" WHERE (p.max_age, p.max_count, p.sealed) IS DISTINCT FROM ($2, $3, $4)",
		ARG_TEXT(category), max_age, max_count, ARG_BOOL(sealed));
	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(es_drop_retention);
Datum
es_drop_retention(PG_FUNCTION_ARGS)
{
	text *category = begin_policy_change(fcinfo, "drop_retention()");

	if (store_query("DELETE FROM event_store.stored_retention_policies WHERE category = $1",
					ARG_TEXT(category))
			.count == 0)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("category \"%s\" has no retention policy", text_to_cstring(category)),
				errhint("View event_store.retention_policies lists them."));
	category_set_sealed(category, true);
	PG_RETURN_VOID();
}
