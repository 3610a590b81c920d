/*
 * schedule.c
 *		Which of a database's tasks runs next.
 *
 * The tasks are kept in shared memory, so that all the database's workers and the launcher agree on
 * them.  A task notes the signal counts of its topics when it starts, and is ready again once they
 * differ.  Nothing is polled, and a task whose categories are quiet costs nothing.
 *
 * Workers are shared among parties.  A party is all the tasks of one consumer, or those of one job
 * on the store as a whole.  The party that has waited longest goes first, however many tasks it has,
 * and within it the task that has waited longest.
 *
 * A turn cannot be interrupted, and nobody knows beforehand that it will wait for a lock or meet a
 * slow reducer.  So no party gets the last worker on top of others.  Once it is known to be in
 * trouble, because a task of its is backing off or has been slow, it gets only one, and all such
 * parties together get half of the workers.
 */
#include "postgres.h"

#include "port/pg_bitutils.h"
#include "utils/timestamp.h"

#include "core/settings.h"
#include "worker/schedule.h"

#define FIRST_BACK_OFF_MS 50
#define LONGEST_BACK_OFF_MS 30000

/* Batches aim at half a second.  A turn that takes this long counts against its party for a while. */
#define SLOW_TURN_MS 2000
#define SLOWNESS_COUNTS_MS 60000

typedef struct Task
{
	int job;
	TaskSpec spec;
	bool running;
	bool again;
	uint32 signals_seen;
	uint32 requests_seen;
	int back_off_ms;
	bool was_slow;
	TimestampTz last_run; /* the start of the turn that is running, or else the end of the last */
	TimestampTz rests_until;
	TimestampTz due_at;
	int sqlerrcode;
	int failures; /* in a row */
	TimestampTz failing_since;
} Task;

/* Sorted by compare_tasks, which keeps the tasks of a party together. */
typedef struct Schedule
{
	int count;
	Task tasks[FLEXIBLE_ARRAY_MEMBER];
} Schedule;

typedef struct Party
{
	Task *first;
	Task *end; /* after its last task */
	int running;
	bool is_in_trouble;
	TimestampTz last_run;
} Party;

/* A pass over the parties that may start another turn. */
typedef struct Survey
{
	Schedule *schedule;
	TimestampTz now;
	bool has_several_consumers;
	int running_in_trouble;
	Party party;
} Survey;

static int
compare_tasks(const void *a, const void *b)
{
	const Task *left = a;
	const Task *right = b;

	if (left->spec.consumer != right->spec.consumer)
		return left->spec.consumer - right->spec.consumer;
	if (left->job != right->job)
		return left->job - right->job;
	return left->spec.partition - right->spec.partition;
}

static Task *
find_task(Schedule *schedule, int job, const TaskSpec *spec)
{
	Task sought = {job, *spec};

	return bsearch(&sought, schedule->tasks, schedule->count, sizeof(Task), compare_tasks);
}

static Schedule *
allocate_schedule(int count, dsa_pointer *pointer)
{
	*pointer = dsa_allocate0(shared_heap(), offsetof(Schedule, tasks) + count * sizeof(Task));
	return dsa_get_address(shared_heap(), *pointer);
}

/* A database starts with the one task that finds the others. */
static Schedule *
lock_schedule(SharedStore *store)
{
	LWLockAcquire(&store->schedule_lock, LW_EXCLUSIVE);
	if (!DsaPointerIsValid(store->schedule))
	{
		Schedule *schedule = allocate_schedule(1, &store->schedule);

		schedule->tasks[schedule->count++] = (Task){.job = JOB_LIST_TASKS, .again = true};
		topic_set_add(&schedule->tasks[0].spec.topics, TOPIC_DEFINITIONS);
	}
	return dsa_get_address(shared_heap(), store->schedule);
}

static uint32
count_signals(SharedStore *store, const Task *task)
{
	uint32 count = 0;

	for (int i = 0; i < TOPIC_WORDS; i++)
		for (uint64 word = task->spec.topics.words[i]; word != 0; word &= word - 1)
			count +=
				pg_atomic_read_u32(&store->signal_counts[i * 64 + pg_rightmost_one_pos64(word)]);
	return count;
}

static uint32
count_requests(SharedStore *store, const Task *task)
{
	return pg_atomic_read_u32(&store->signal_counts[TOPIC_REQUEST(task->spec.consumer)]);
}

/* When it can run, if no further signal comes. */
static TimestampTz
ready_at(SharedStore *store, const Task *task)
{
	if (task->running)
		return DT_NOEND;
	if (count_requests(store, task) != task->requests_seen)
		return 0;
	if (task->again || count_signals(store, task) != task->signals_seen)
		return task->rests_until;
	return task->due_at != 0 ? Max(task->due_at, task->rests_until) : DT_NOEND;
}

/* Slowness is no trouble if there is nobody to hold up: partitions are the remedy for it. */
static bool
is_in_trouble(const Survey *survey, const Task *task)
{
	bool is_slow = task->was_slow &&
				   !TimestampDifferenceExceeds(task->last_run, survey->now, SLOWNESS_COUNTS_MS);

	if (task->running)
		is_slow |= TimestampDifferenceExceeds(task->last_run, survey->now, SLOW_TURN_MS);
	return task->back_off_ms > 0 || (is_slow && survey->has_several_consumers);
}

static bool
next_party(Survey *survey)
{
	Party *party = &survey->party;
	Task *first = party->end;
	Task *end = survey->schedule->tasks + survey->schedule->count;

	*party = (Party){.first = first, .end = first};
	while (party->end < end && party->end->spec.consumer == first->spec.consumer &&
		   (first->spec.consumer != 0 || party->end->job == first->job))
	{
		Task *task = party->end++;

		party->running += task->running;
		party->is_in_trouble |= is_in_trouble(survey, task);
		party->last_run = Max(party->last_run, task->last_run);
	}
	return first < end;
}

/* Locks the schedule. */
static Survey
start_survey(SharedStore *store)
{
	Schedule *schedule = lock_schedule(store);
	int32 last_consumer = schedule->tasks[schedule->count - 1].spec.consumer;
	Survey survey = {schedule, GetCurrentTimestamp(), .party.end = schedule->tasks};

	Assert(schedule->tasks[0].job == JOB_LIST_TASKS);
	for (Task *task = schedule->tasks; task->spec.consumer != last_consumer; task++)
		survey.has_several_consumers |= task->spec.consumer != 0;
	while (next_party(&survey))
		if (survey.party.is_in_trouble)
			survey.running_in_trouble += survey.party.running;
	survey.party.end = schedule->tasks;
	return survey;
}

/*
 * A party is only ever held back by turns that are running, and whoever runs one looks again
 * afterwards.  So nobody needs to listen for it meanwhile.
 */
static bool
next_party_with_room(Survey *survey)
{
	const Party *party = &survey->party;

	while (next_party(survey))
		if (party->is_in_trouble && party->first->job != JOB_LIST_TASKS
				? party->running == 0 &&
					  survey->running_in_trouble < Max(setting_max_workers / 2, 1)
				: party->running < Max(setting_max_workers - 1, 1))
			return true;
	return false;
}

static void
add_to_outlook(Outlook *outlook, SharedStore *store, const Task *task, TimestampTz now)
{
	outlook->next_time = Min(outlook->next_time, ready_at(store, task));
	topic_set_add(&outlook->topics, TOPIC_REQUEST(task->spec.consumer));

	/* Not listening during a rest is what spares writers a wake-up per commit. */
	if (task->rests_until > now)
		outlook->next_time = Min(outlook->next_time, task->rests_until);
	else
		for (int word = 0; word < TOPIC_WORDS; word++)
			outlook->topics.words[word] |= task->spec.topics.words[word];
}

Outlook
schedule_outlook(SharedStore *store)
{
	Outlook outlook = {.next_time = DT_NOEND};
	Survey survey = start_survey(store);

	while (next_party_with_room(&survey))
		for (Task *task = survey.party.first; task < survey.party.end; task++)
			if (!task->running)
				add_to_outlook(&outlook, store, task, survey.now);
	outlook.has_store = survey.schedule->count > 1;
	LWLockRelease(&store->schedule_lock);
	outlook.ready = outlook.next_time <= survey.now;
	return outlook;
}

/* Consumers go before the store's housekeeping, unless that has waited or has asked for a time. */
static TimestampTz
place_in_queue(const Party *party)
{
	bool is_in_no_hurry = party->first->spec.consumer == 0 && party->first->due_at == 0;

	if (party->first->job == JOB_LIST_TASKS)
		return DT_NOBEGIN;
	return party->last_run + (is_in_no_hurry ? USECS_PER_SEC : 0);
}

/* Returns NULL if none of the party's tasks is ready.  Counts those of consumers that are. */
static Task *
longest_waiting(SharedStore *store, const Survey *survey, int *ready)
{
	Task *found = NULL;

	for (Task *task = survey->party.first; task < survey->party.end; task++)
	{
		if (ready_at(store, task) > survey->now)
			continue;
		*ready += task->spec.consumer != 0;
		if (found == NULL || task->last_run < found->last_run)
			found = task;
	}
	return found;
}

bool
schedule_take(Turn *turn)
{
	SharedStore *store = shared_store();
	Survey survey = start_survey(store);
	TimestampTz first_place = DT_NOEND;
	Task *first = NULL;
	int ready = 0;

	while (next_party_with_room(&survey))
	{
		Task *task = longest_waiting(store, &survey, &ready);

		if (task != NULL && place_in_queue(&survey.party) < first_place)
		{
			first = task;
			first_place = place_in_queue(&survey.party);
		}
	}
	if (first != NULL)
	{
		first->running = true;
		first->again = false;
		first->last_run = survey.now;
		first->signals_seen = count_signals(store, first);
		first->requests_seen = count_requests(store, first);
		*turn = (Turn){first->job, first->spec, ready > (first->spec.consumer != 0)};
	}
	LWLockRelease(&store->schedule_lock);
	return first != NULL;
}

/* What the running JOB_LIST_TASKS has found.  Its own writes must commit before these run. */
static dsa_pointer replacement;

void
schedule_replace_at_commit(List *tasks_by_job)
{
	Schedule *schedule;
	ListCell *job;
	ListCell *spec;
	int count = 0;

	foreach(job, tasks_by_job)
		count += list_length(lfirst(job));
	schedule = allocate_schedule(count, &replacement);
	foreach(job, tasks_by_job)
		foreach(spec, (List *) lfirst(job))
			schedule->tasks[schedule->count++] =
				(Task){foreach_current_index(job), *(TaskSpec *) lfirst(spec), .again = true};
	qsort(schedule->tasks, count, sizeof(Task), compare_tasks);
}

/* Tasks that stay keep their state.  Returns the schedule that is now obsolete. */
static dsa_pointer
install_replacement(SharedStore *store, Schedule *old)
{
	Schedule *schedule = dsa_get_address(shared_heap(), replacement);
	dsa_pointer obsolete = store->schedule;

	for (int i = 0; i < schedule->count; i++)
	{
		Task *task = &schedule->tasks[i];
		Task *before = find_task(old, task->job, &task->spec);

		if (before != NULL && memcmp(&before->spec, &task->spec, sizeof(TaskSpec)) == 0)
			*task = *before;
		else if (before != NULL)
		{
			task->running = before->running;
			task->last_run = before->last_run;
		}
	}
	store->schedule = replacement;
	return obsolete;
}

static void
note_outcome(Task *task, TaskOutcome outcome)
{
	TimestampTz now = GetCurrentTimestamp();

	/* A task that was removed and listed again during its turn has lost the time of its start. */
	task->was_slow = task->running && TimestampDifferenceExceeds(task->last_run, now, SLOW_TURN_MS);
	task->back_off_ms =
		outcome.back_off ? Min(Max(2 * task->back_off_ms, FIRST_BACK_OFF_MS), LONGEST_BACK_OFF_MS)
						 : 0;
	task->running = false;
	task->again |= outcome.again || outcome.back_off;
	task->due_at = outcome.due_at;
	task->last_run = now;
	task->rests_until =
		TimestampTzPlusMilliseconds(task->last_run, Max(outcome.rest_ms, task->back_off_ms));
}

static void
note_error(Task *task, int sqlerrcode)
{
	if (task->failures == 0)
		task->failing_since = task->last_run;
	task->failures = sqlerrcode != 0 ? task->failures + 1 : 0;
	task->sqlerrcode = sqlerrcode;
}

void
schedule_finish(const Turn *turn, TaskOutcome outcome)
{
	SharedStore *store = shared_store();
	Schedule *schedule = lock_schedule(store);
	Task *task = find_task(schedule, turn->job, &turn->task);
	dsa_pointer obsolete = replacement;

	if (task != NULL)
	{
		note_outcome(task, outcome);
		note_error(task, turn->sqlerrcode);
	}
	if (DsaPointerIsValid(replacement) && !outcome.back_off)
		obsolete = install_replacement(store, schedule);
	replacement = InvalidDsaPointer;
	LWLockRelease(&store->schedule_lock);
	if (DsaPointerIsValid(obsolete))
		dsa_free(shared_heap(), obsolete);
}

List *
schedule_failing_tasks(void)
{
	SharedStore *store = shared_store();
	Schedule *schedule = lock_schedule(store);
	List *failing = NIL;

	for (Task *task = schedule->tasks; task < schedule->tasks + schedule->count; task++)
		if (task->failures > 0)
		{
			FailingTask *found = palloc(sizeof(FailingTask));

			found->last_turn = (Turn){task->job, task->spec, .sqlerrcode = task->sqlerrcode};
			found->failures = task->failures;
			found->since = task->failing_since;
			failing = lappend(failing, found);
		}
	LWLockRelease(&store->schedule_lock);
	return failing;
}

void
schedule_free(SharedStore *store)
{
	if (DsaPointerIsValid(store->schedule))
		dsa_free(shared_heap(), store->schedule);
}
