/*
 * indexing_floor.c
 *		Waiting until the positions drawn so far can be found in the indexes.
 *
 * Between drawing a position and indexing its event, a writer is known only by its entry here.  That
 * lasts for one group of events, during which the writer waits for no transaction.  README.md has
 * the protocol, under "Tags and conditions".
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "storage/condition_variable.h"
#include "utils/wait_event.h"

#include "core/compat.h"
#include "core/shared.h"
#include "index/indexing_floor.h"
#include "log/position_counter.h"

#define NOT_INDEXING PG_INT64_MAX

/* The owner changes the database and the tags only while it is not writing. */
typedef struct IndexingFloor
{
	pg_atomic_uint64 floor;
	TagMask tags;
	Oid database;
	ConditionVariable finished;
} IndexingFloor;

typedef union PaddedFloor
{
	IndexingFloor entry;
	char padding[PG_CACHE_LINE_SIZE];
} PaddedFloor;

static PaddedFloor *entries;
static IndexingFloor *my_entry; /* while indexing */

static void
entry_init(void *element)
{
	IndexingFloor *entry = element;

	pg_atomic_init_u64(&entry->floor, NOT_INDEXING);
	ConditionVariableInit(&entry->finished);
}

/* Call this before drawing, with the tags of all the events to be written. */
void
indexing_begin(const TagMask *tags)
{
	int64 lowest = counter_last_drawn() + 1;

	Assert(my_entry == NULL);
	my_entry = &entries[compat_proc_number()].entry;
	my_entry->database = MyDatabaseId;
	my_entry->tags = *tags;
	pg_atomic_exchange_u64(&my_entry->floor, lowest); /* for its barriers */
}

void
indexing_end(void)
{
	pg_atomic_exchange_u64(&my_entry->floor, NOT_INDEXING);
	ConditionVariableBroadcast(&my_entry->finished);
	my_entry = NULL;
}

/* Only an error can end a transaction or a subtransaction in the middle of a group. */
static void
at_transaction_end(XactEvent event, void *arg)
{
	if (my_entry != NULL)
		indexing_end();
}

static void
at_subtransaction_end(SubXactEvent event, SubTransactionId id, SubTransactionId parent, void *arg)
{
	if (my_entry != NULL && event == SUBXACT_EVENT_ABORT_SUB)
		indexing_end();
}

void
indexing_install(void)
{
	shared_area_register((SharedArea){"event_store indexing", (void **) &entries,
									  sizeof(PaddedFloor), &MaxBackends, entry_init});
	RegisterXactCallback(at_transaction_end, NULL);
	RegisterSubXactCallback(at_subtransaction_end, NULL);
}

/* If the entry changes meanwhile, the group whose floor was read is done, and either answer is right. */
static bool
is_indexing(IndexingFloor *entry, int64 through, const TagMask *tags)
{
	if ((int64) pg_atomic_read_u64(&entry->floor) > through)
		return false;
	pg_read_barrier();
	if (entry->database != MyDatabaseId)
		return false;
	for (size_t i = 0; i < lengthof(entry->tags.words); i++)
		if (tags == NULL || (entry->tags.words[i] & tags->words[i]) != 0)
			return true;
	return false;
}

/*
 * Afterwards, every event up to that drawn position which has one of the tags is indexed, or never
 * will be.  NULL stands for all events, tagged or not.
 */
void
indexing_wait(int64 through, const TagMask *tags)
{
	/* Writers in the middle of a group wait for nobody, which is what keeps this wait short. */
	Assert(my_entry == NULL);
	Assert(through <= counter_last_drawn());

	pg_memory_barrier();
	for (int i = 0; i < MaxBackends; i++)
		while (is_indexing(&entries[i].entry, through, tags))
			ConditionVariableSleep(&entries[i].entry.finished, PG_WAIT_EXTENSION);
	ConditionVariableCancelSleep();
	pg_memory_barrier();
}
