/*
 * worker.c
 *		A background worker: runs one database's tasks, a transaction at a time.
 *
 * It leaves when it has been idle for a while, or when the launcher needs its place or its database.
 */
#include "postgres.h"

#include "access/xact.h"
#include "commands/prepare.h"
#include "commands/trigger.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "postmaster/bgworker.h"
#include "postmaster/interrupt.h"
#include "storage/ipc.h"
#include "storage/lock.h"
#include "tcop/tcopprot.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "append/activation.h"
#include "consumer/consumer.h"
#include "core/compat.h"
#include "core/lock.h"
#include "core/settings.h"
#include "model/watchdog.h"
#include "worker/jobs.h"
#include "worker/pool.h"
#include "worker/schedule.h"

#define IDLE_EXIT_MS 10000
#define LOCK_TIMEOUT_MS 1000
#define STATISTICS_DELAY_MS 1000

static Turn turn;
static bool in_turn;
static volatile sig_atomic_t is_asleep;
static emit_log_hook_type next_log_hook;

/* A worker with nothing to roll back has no error to report. */
static void
handle_termination(SIGNAL_ARGS)
{
	if (is_asleep)
		SignalHandlerForShutdownRequest(postgres_signal_arg);
	else
		die(postgres_signal_arg);
}

static void
force_setting(const char *name, const char *value)
{
	SetConfigOption(name, value, PGC_SUSET, PGC_S_OVERRIDE);
}

/* Whatever the database's owner has set for ordinary sessions. */
static void
force_settings(void)
{
	char lock_timeout[16];

	force_setting("search_path", "pg_catalog, pg_temp");
	force_setting("role", "none");
	force_setting("default_transaction_isolation", "read committed");
	force_setting("default_transaction_read_only", "off");
	if (COMPAT_HAS_TRANSACTION_TIMEOUT)
		force_setting("transaction_timeout", "0");

	/* A batch that a crash undoes is simply run again. */
	force_setting("synchronous_commit", "off");

	/* Waiting for a lock must count as a passing fault before it counts as a reducer's timeout. */
	pg_ltoa(Min(LOCK_TIMEOUT_MS, setting_reducer_timeout_ms / 2), lock_timeout);
	force_setting("lock_timeout", lock_timeout);
}

static void
report_turn(void)
{
	Consumer *consumer = turn.task.consumer ? consumer_with_id(turn.task.consumer) : NULL;
	const char *activity = jobs[turn.job].activity;

	pgstat_report_activity(STATE_RUNNING,
						   consumer ? psprintf("%s: %s", consumer_label(consumer), activity)
									: activity);
}

static TaskOutcome
run_in_transaction(void)
{
	TaskOutcome outcome = {};

	SetCurrentStatementStartTimestamp();
	StartTransactionCommand();

	/* DROP EXTENSION waits for this lock, in the launcher's sight, and we never wait for it. */
	if (!store_try_lock(STORE_LOCK_WORKERS, 0, AccessShareLock))
	{
		CommitTransactionCommand();
		ShutdownRequestPending = true;
		return (TaskOutcome){.again = true};
	}
	PushActiveSnapshot(GetTransactionSnapshot());

	/* The extension may have been dropped since its tasks were listed, and even be half restored. */
	if (turn.job == JOB_LIST_TASKS || store_is_active())
	{
		report_turn();
		outcome = jobs[turn.job].run(&turn.task);
	}
	else
	{
		/* If the next list still has this task, it must not have spent its signals. */
		topic_signal_at_end(TOPIC_DEFINITIONS);
		outcome.back_off = true;
	}

	PopActiveSnapshot();
	CommitTransactionCommand();
	return outcome;
}

static void
take_turn(void)
{
	volatile TaskOutcome outcome = {.back_off = true};

	in_turn = true;
	PG_TRY();
	{
		outcome = run_in_transaction();
	}
	PG_CATCH();
	{
		HOLD_INTERRUPTS();
		watchdog_stop();
		turn.sqlerrcode = geterrcode();
		EmitErrorReport();
		AbortOutOfAnyTransaction();
		MemoryContextSwitchTo(TopMemoryContext);
		FlushErrorState();
		RESUME_INTERRUPTS();
	}
	PG_END_TRY();
	schedule_finish(&turn, outcome);
	in_turn = false;

	/* One role's code must leave nothing in the session for the next role's. */
	DropAllPreparedStatements();
	LockReleaseSession(USER_LOCKMETHOD);
	(void) pgstat_report_stat(false);
}

/* Returns false if it is time to leave. */
static bool
wait_for_work(TimestampTz idle_since)
{
	Outlook outlook = schedule_outlook(shared_store());
	TimestampTz now = GetCurrentTimestamp();
	TimestampTz until = TimestampTzPlusMilliseconds(idle_since, STATISTICS_DELAY_MS);
	Outlook listening;

	if (now >= until)
	{
		(void) pgstat_report_stat(true);
		until = TimestampTzPlusMilliseconds(idle_since, IDLE_EXIT_MS);
	}
	if (!outlook.ready && (now >= until || !outlook.has_store))
		return false;

	topics_listen_as_worker(&outlook.topics);
	listening = schedule_outlook(shared_store());
	if (!listening.ready)
	{
		pgstat_report_activity(STATE_IDLE, NULL);
		until = Min(until, Min(outlook.next_time, listening.next_time));
		is_asleep = true;
		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
						 TimestampDifferenceMilliseconds(now, until), PG_WAIT_EXTENSION);
		is_asleep = false;
	}
	topics_stop_listening();
	return true;
}

static void
leave(int code, Datum arg)
{
	topics_stop_listening();
	if (in_turn)
	{
		AbortOutOfAnyTransaction();
		turn.sqlerrcode = ERRCODE_ADMIN_SHUTDOWN;
		schedule_finish(&turn, (TaskOutcome){.back_off = true});
	}
}

static void
free_entry(int code, Datum arg)
{
	pool_leave();
}

static void
leave_if_database_is_gone(ErrorData *error)
{
	if (error->elevel == FATAL && error->sqlerrcode == ERRCODE_UNDEFINED_DATABASE)
		proc_exit(0);
	if (next_log_hook != NULL)
		next_log_hook(error);
}

/* A database may well be dropped while its worker starts, and that is not worth an error. */
static void
connect_to(Oid database)
{
	next_log_hook = emit_log_hook;
	emit_log_hook = leave_if_database_is_gone;
	BackgroundWorkerInitializeConnectionByOid(database, InvalidOid, 0);
	emit_log_hook = next_log_hook;
}

void
es_worker_main(Datum argument)
{
	Oid database = pool_join(argument);
	TimestampTz idle_since = GetCurrentTimestamp();

	if (!OidIsValid(database))
		return;
	on_shmem_exit(free_entry, (Datum) 0);
	pqsignal(SIGTERM, handle_termination);
	pqsignal(SIGHUP, SignalHandlerForConfigReload);
	BackgroundWorkerUnblockSignals();
	connect_to(database);
	before_shmem_exit(leave, (Datum) 0);
	pgstat_report_appname(MyBgworkerEntry->bgw_type);
	watchdog_install();
	force_settings();
	shared_store()->no_worker_before = 0;
	shared_store()->pause_ms = 0;
	pg_atomic_write_u64(&shared_store()->unserved_since, 0);

	while (!ShutdownRequestPending && pool_set_state(WORKER_BUSY))
	{
		/* A cancel that comes between transactions has nothing to cancel. */
		ResetLatch(MyLatch);
		QueryCancelPending = false;
		CHECK_FOR_INTERRUPTS();
		if (ConfigReloadPending)
		{
			ConfigReloadPending = false;
			ProcessConfigFile(PGC_SIGHUP);
			force_settings();
		}

		if (schedule_take(&turn))
		{
			/* A sibling has to take over listening for the tasks that we leave waiting. */
			if (!pool_wake_idle_sibling() && turn.others_ready)
				launcher_wake();
			take_turn();
			idle_since = GetCurrentTimestamp();
		}
		else if (!pool_set_state(WORKER_IDLE) || !wait_for_work(idle_since))
			break;
	}
}
