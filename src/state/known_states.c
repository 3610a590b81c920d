/*
 * known_states.c
 *		The states that this backend has lately folded for lock_state.
 *
 * With these a command folds only what is new, whether or not there are snapshots.  They are not
 * stored, so they need no lock and outlast a command that ends by refusing.
 *
 * A state is used only while the event that it ends with is still there.  Positions are never
 * reused, so that rules out a rollback, a deletion and a reset.  Whatever else changes a fold either
 * replaces a function or locks a consumer exclusively, and so ends the era of all states.
 */
#include "postgres.h"

#include "lib/ilist.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#include "core/text_table.h"
#include "core/topic.h"
#include "state/known_states.h"

/* Beyond this the least recently used go, though never the last one. */
#define MAX_KEPT_BYTES ((Size) 4 * 1024 * 1024)

typedef struct Entry
{
	text *key; /* the consumer's id, and then the stream's name */
	dlist_node by_use;
	int64 fingerprint;
	int64 erasures;
	KnownState state;
} Entry;

static uint64 function_changes;
static MemoryContext context;
static HTAB *entries;
static Era entries_era;
static dlist_head newest_first;
static Size kept_bytes;

static void
on_function_change(Datum arg, int cache, uint32 hash)
{
	function_changes++;
}

Era
era_now(void)
{
	if (context == NULL)
	{
		context = AllocSetContextCreate(CacheMemoryContext, "known states", ALLOCSET_DEFAULT_SIZES);
		CacheRegisterSyscacheCallback(PROCOID, on_function_change, (Datum) 0);
	}
	AcceptInvalidationMessages();
	return (Era){function_changes, topic_signal_count(TOPIC_DEFINITIONS)};
}

static bool
same_era(Era a, Era b)
{
	return a.function_changes == b.function_changes && a.definition_changes == b.definition_changes;
}

bool
era_lasts(Era era)
{
	return same_era(era, era_now());
}

/* A transaction's own changes are counted only at its end, so until then it goes without. */
static bool
open_entries(Era era)
{
	if (topic_is_signalled_at_end(TOPIC_DEFINITIONS))
		return false;
	if (entries == NULL || !same_era(era, entries_era))
	{
		MemoryContext caller = MemoryContextSwitchTo(context);

		entries = NULL;
		MemoryContextReset(context);
		dlist_init(&newest_first);
		kept_bytes = 0;
		entries_era = era;
		entries = text_table_create("known states", sizeof(Entry));
		MemoryContextSwitchTo(caller);
	}
	return true;
}

static text *
key_of(int32 consumer, const text *stream)
{
	Size size = VARHDRSZ + sizeof(consumer) + VARSIZE_ANY_EXHDR(stream);
	text *key = palloc(size);

	SET_VARSIZE(key, size);
	memcpy(VARDATA(key), &consumer, sizeof(consumer));
	memcpy(VARDATA(key) + sizeof(consumer), VARDATA_ANY(stream), VARSIZE_ANY_EXHDR(stream));
	return key;
}

static Size
row_bytes(Row row)
{
	return row != NULL ? HeapTupleHeaderGetDatumLength(row) : 0;
}

static Size
entry_bytes(const Entry *entry)
{
	return sizeof(Entry) + VARSIZE(entry->key) + row_bytes(entry->state.row);
}

static bool
ends_with_stored_event(KnownState state, text *stream, Snapshot snapshot)
{
	EventFilter filter = ALL_EVENTS;
	Event *last;

	filter.stream = stream;
	filter.from_version = filter.to_version = state.version;
	last = first_event(filter, snapshot);
	return last != NULL && last->position == state.position;
}

KnownState
known_state_find(const StateBasis *basis, text *stream, Snapshot snapshot)
{
	text *key = key_of(basis->consumer, stream);
	Entry *entry = open_entries(basis->era) ? hash_search(entries, &key, HASH_FIND, NULL) : NULL;
	KnownState state;

	if (entry == NULL || entry->fingerprint != basis->fingerprint ||
		entry->erasures != basis->erasures ||
		!ends_with_stored_event(entry->state, stream, snapshot))
		return (KnownState){};
	dlist_move_head(&newest_first, &entry->by_use);
	state = entry->state;
	if (state.row != NULL)
		state.row = memcpy(palloc(row_bytes(state.row)), state.row, row_bytes(state.row));
	return state;
}

static void
remove_entry(Entry *entry)
{
	text *key = entry->key;

	kept_bytes -= entry_bytes(entry);
	dlist_delete(&entry->by_use);
	(void) hash_search(entries, &key, HASH_REMOVE, NULL);
	pfree(key);
}

/* The key and the row share one allocation, which comes first, so that an error leaves no entry. */
static void
add_entry(const StateBasis *basis, const text *key, KnownState state)
{
	Size row_offset = MAXALIGN(VARSIZE(key));
	char *both = MemoryContextAlloc(context, row_offset + row_bytes(state.row));
	text *own_key = memcpy(both, key, VARSIZE(key));
	Entry *entry = hash_search(entries, &own_key, HASH_ENTER, NULL);

	if (state.row != NULL)
		state.row = memcpy(both + row_offset, state.row, row_bytes(state.row));
	*entry = (Entry){own_key, .fingerprint = basis->fingerprint, .erasures = basis->erasures,
					 .state = state};
	dlist_push_head(&newest_first, &entry->by_use);
	kept_bytes += entry_bytes(entry);
}

void
known_state_keep(const StateBasis *basis, const text *stream, KnownState state)
{
	text *key = key_of(basis->consumer, stream);
	Entry *earlier;

	if (!open_entries(basis->era))
		return;
	earlier = hash_search(entries, &key, HASH_FIND, NULL);
	if (earlier != NULL)
		remove_entry(earlier);
	while (kept_bytes + row_bytes(state.row) > MAX_KEPT_BYTES && !dlist_is_empty(&newest_first))
		remove_entry(dlist_tail_element(Entry, by_use, &newest_first));
	add_entry(basis, key, state);
}
