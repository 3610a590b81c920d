/*
 * topic.c
 *		Waking the backends and workers that wait for something to commit.
 *
 * NOTIFY would serialize all committing writers, so wake-ups go through latches instead.  A waiter
 * starts listening, then checks its condition, then waits; a signaller changes the condition, then
 * looks for listeners.  With a barrier on each side, one of the two sees the other.
 *
 * A signal ends the listening, so a burst of commits costs one wake-up.  Every topic also counts
 * its signals, which tells workers what happened while none of them was listening.
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "miscadmin.h"
#include "port/pg_bitutils.h"
#include "utils/resowner.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "core/compat.h"
#include "core/logical_copy.h"
#include "core/shared.h"
#include "core/statement.h"
#include "core/topic.h"

/* Nothing signals on a standby, where changes arrive by replay. */
#define STANDBY_POLL_MS 20

typedef struct Listener
{
	Latch *latch;
	bool is_worker;
	TopicSet topics;
} Listener;

/*
 * Both are indexed by process number.  The first has a listener's database and the outline of its
 * topics, or 0; that is all that a commit reads of most listeners.
 */
static pg_atomic_uint64 *listening_in;
static Listener *listeners;

static bool may_be_listening;
static bool signals_pending;
static TopicSet pending;

static void
listening_init(void *entry)
{
	pg_atomic_init_u64(entry, 0);
}

/* A bit for each word of the set that has a topic. */
static uint32
outline_of(const TopicSet *set)
{
	uint32 outline = 0;

	static_assert(TOPIC_WORDS <= 32, "an outline has too few bits");
	for (int i = 0; i < TOPIC_WORDS; i++)
		outline |= (uint32) (set->words[i] != 0) << i;
	return outline;
}

static bool
sets_overlap(const TopicSet *a, const TopicSet *b, uint32 common_outline)
{
	for (uint32 rest = common_outline; rest != 0; rest &= rest - 1)
		if (a->words[pg_rightmost_one_pos32(rest)] & b->words[pg_rightmost_one_pos32(rest)])
			return true;
	return false;
}

static void
signal_topics(const TopicSet *topics)
{
	SharedStore *store = shared_store();
	bool woke_worker = false;
	uint32 outline = outline_of(topics);

	/* The increments are the signaller's barrier. */
	for (int i = 0; i < TOPIC_WORDS; i++)
		for (uint64 word = topics->words[i]; word != 0; word &= word - 1)
			pg_atomic_fetch_add_u32(&store->signal_counts[i * 64 + pg_rightmost_one_pos64(word)],
									1);

	for (int i = 0; i < MaxBackends; i++)
	{
		Listener *listener = &listeners[i];
		uint64 entry = pg_atomic_read_u64(&listening_in[i]);

		if (entry >> 32 != MyDatabaseId || (entry & outline) == 0)
			continue;
		pg_read_barrier();

		/* One worker is enough: it wakes the next if there is work for two. */
		if ((listener->is_worker && woke_worker) ||
			!sets_overlap(&listener->topics, topics, entry & outline))
			continue;
		if (pg_atomic_compare_exchange_u64(&listening_in[i], &entry, 0))
		{
			woke_worker |= listener->is_worker;
			SetLatch(listener->latch);
		}
	}

	if (!pg_atomic_read_u32(&store->attended) && !pg_atomic_exchange_u32(&store->attended, true))
		launcher_wake();
}

static void
at_transaction_end(XactEvent event, void *arg)
{
	/* Neither the feed's floors nor these signals could outlive the session. */
	if (event == XACT_EVENT_PRE_PREPARE && signals_pending)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot PREPARE a transaction that has changed the event store"),
				errhint("Commit it in one phase, and let a subscription tell the other system."));
	if (event == XACT_EVENT_ABORT)
		topics_stop_listening();
}

/*
 * Signals go out after the transaction's locks are released, since a worker that finds a consumer
 * locked counts on a signal to follow.
 */
static void
after_locks_released(ResourceReleasePhase phase, bool is_commit, bool is_top_level, void *arg)
{
	if (signals_pending && is_top_level && phase == RESOURCE_RELEASE_AFTER_LOCKS &&
		CurrentResourceOwner == TopTransactionResourceOwner)
	{
		signals_pending = false;
		signal_topics(&pending);
		memset(&pending, 0, sizeof(pending));
	}
}

void
topics_install(void)
{
	shared_area_register((SharedArea){"event_store listening", (void **) &listening_in,
									  sizeof(pg_atomic_uint64), &MaxBackends, listening_init});
	shared_area_register((SharedArea){"event_store listeners", (void **) &listeners,
									  sizeof(Listener), &MaxBackends});
	RegisterXactCallback(at_transaction_end, NULL);
	RegisterResourceReleaseCallback(after_locks_released, NULL);
}

void
topic_signal_now(Topic topic)
{
	TopicSet topics = {};

	topic_set_add(&topics, topic);
	signal_topics(&topics);
}

/* Signals when the transaction ends, either way: an abort too can be what a waiter needs. */
void
topic_signal_at_end(Topic topic)
{
	(void) shared_store(); /* attaching may fail, which after the commit is too late */
	topic_set_add(&pending, topic);
	signals_pending = true;
}

bool
topic_is_signalled_at_end(Topic topic)
{
	return (pending.words[topic / 64] >> (topic % 64)) & 1;
}

/* What is read afterwards shows all that the counted signals were about. */
uint32
topic_signal_count(Topic topic)
{
	uint32 count = pg_atomic_read_u32(&shared_store()->signal_counts[topic]);

	pg_read_barrier();
	return count;
}

static void
listen_to(const TopicSet *topics, bool is_worker)
{
	Listener *listener;

	shared_memory_require();
	listener = &listeners[compat_proc_number()];
	listener->latch = MyLatch;
	listener->is_worker = is_worker;
	listener->topics = *topics;
	may_be_listening = true;
	pg_write_barrier();
	pg_atomic_write_u64(&listening_in[compat_proc_number()],
						(uint64) MyDatabaseId << 32 | outline_of(topics));
	pg_memory_barrier();
}

void
topics_listen(const TopicSet *topics)
{
	listen_to(topics, false);
}

void
topics_listen_as_worker(const TopicSet *topics)
{
	listen_to(topics, true);
}

void
topics_stop_listening(void)
{
	if (may_be_listening)
		pg_atomic_write_u64(&listening_in[compat_proc_number()], 0);
	may_be_listening = false;
}

/*
 * Sleeps until a topic is signalled, and stops listening.  Returns false if the deadline had passed
 * before the call; so the caller always checks its condition once more after the last sleep.
 * The SQL function that is waiting must not hold on to its statement's snapshot across this.
 */
bool
topics_wait(TimestampTz deadline, FunctionCallInfo fcinfo)
{
	bool slept = false;
	bool released = false;

	/* The signal is the end of listening.  The latch may have been reset by a lock wait since. */
	for (;;)
	{
		TimestampTz now = GetCurrentTimestamp();
		long timeout_ms;

		if (now >= deadline)
			break;
		slept = true;
		if (pg_atomic_read_u64(&listening_in[compat_proc_number()]) == 0)
			break;
		if (RecoveryInProgress() || logical_copy_is_fed())
			deadline = Min(deadline, TimestampTzPlusMilliseconds(now, STANDBY_POLL_MS));

		released = released || statement_release_snapshot(fcinfo);
		timeout_ms = TimestampDifferenceMilliseconds(now, Min(deadline, now + USECS_PER_HOUR));
		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, timeout_ms,
						 PG_WAIT_EXTENSION);
		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();
	}
	topics_stop_listening();
	if (released)
		statement_renew_snapshot();
	return slept;
}
