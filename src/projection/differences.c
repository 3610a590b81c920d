/*
 * differences.c
 *		Finding the keys whose rebuilt rows differ from those that readers see.
 *
 * The end of a rebuild stops the projection, so it must not visit every row.  They are compared
 * before that, while both generations run, and the keys that differ go into table differing_keys.
 *
 * Whoever compares holds the comparison lock exclusively until the end of the rebuild has committed.
 * Whoever writes rows either shares that lock, and so commits before the comparison begins, or finds
 * it taken and adds its keys to the table.  So a key that is not there was equal, and still is.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/memutils.h"

#include "consumer/failure.h"
#include "consumer/give_way.h"
#include "core/query.h"
#include "core/text.h"
#include "model/code.h"
#include "model/watchdog.h"
#include "projection/differences.h"
#include "projection/staging.h"

#define KEYS_PER_ROUND 4096

#define COMPARISON_LOCK_KEY(consumer) \
	PARTITION_LOCK_KEY(consumer_identity(consumer), COMPARISON_PARTITION)

enum
{
	COLUMN_CONSUMER,
	COLUMN_KEY,
	COLUMN_COUNT
};

static TableSpec differing_keys = {
	.name = "differing_keys",
	.column_count = COLUMN_COUNT,
	.index_names = {"differing_keys_by_key"},
};

typedef struct Comparison
{
	const Projection *projection;
	text *after;	  /* the last staged key that has been compared, or NULL */
	List *round;	  /* the keys that the current subtransaction has come to */
	List *differing;  /* among those */
	bool skips_rows;  /* the round only lists its keys, as a child function has failed for one */
	uint64 key_total; /* the sum of the hashes of the staged keys that the table has too */
	Staging staging;
} Comparison;

bool
differences_are_sought(const Consumer *consumer)
{
	return store_holds_lock(STORE_LOCK_PARTITION, COMPARISON_LOCK_KEY(consumer), ExclusiveLock) ||
		   !store_try_lock(STORE_LOCK_PARTITION, COMPARISON_LOCK_KEY(consumer), ShareLock);
}

static void
add_key(const Consumer *consumer, const text *key)
{
	Datum values[] = {Int32GetDatum(consumer_identity(consumer)), PointerGetDatum(key)};
	Table table;

	store_table_open(&table, &differing_keys, RowExclusiveLock);
	store_table_insert(&table, values);
	store_table_close(&table);
}

void
difference_note(const Consumer *consumer, const text *key)
{
	if (differences_are_sought(consumer))
		add_key(consumer, key);
}

static bool
row_differs(Comparison *comparison, Model *model, text *key, Row staged)
{
	RowPlace place = {key_to_values(model->key, key)};
	Row current = model_fetch(model, &place);

	if (current == NULL)
		return true;
	comparison->key_total += name_key(key);
	return !model_same_columns(model, current, staged, NULL) ||
		   children_differ(model, place.key_values, staged);
}

static void
compare_next_rows(void *arg)
{
	Comparison *comparison = arg;
	Code *code = code_enter(comparison->projection, RowExclusiveLock);
	Staging staging;
	TableScan scan;
	text *key;

	staging_open(&staging, comparison->projection);
	scan = staged_keys_open(&staging, comparison->after);
	while (list_length(comparison->round) < KEYS_PER_ROUND &&
		   (key = staged_keys_next(&scan)) != NULL)
	{
		MemoryContext caller;
		bool differs;

		watchdog_note_progress();
		key = text_copy(key);
		comparison->round = lappend(comparison->round, key);
		caller = MemoryContextSwitchTo(code->scratch);
		differs = comparison->skips_rows ||
				  row_differs(comparison, code->model, key, staged_row_at(&staging, &scan).row);
		MemoryContextSwitchTo(caller);
		if (differs)
			comparison->differing = lappend(comparison->differing, key);
		code_reset(code);
	}
	table_scan_close(&scan);
	staging_close(&staging);
	code_leave(code);
}

/* A row that a child function fails for is left to the merge, which has a way to park its key. */
static void
run_round(Comparison *comparison, MemoryContext context)
{
	ErrorData *error;

	comparison->round = comparison->differing = NIL;
	error = attempt_watched(compare_next_rows, comparison, context);
	if (error == NULL)
		return;
	if (comparison->skips_rows || comparison->projection->children == NIL ||
		fault_of(error) != FAULT_OF_EVENT)
		ReThrowError(error);
	comparison->skips_rows = true;
	run_round(comparison, context);
	comparison->skips_rows = false;
}

static void
compare_staged_rows(Comparison *comparison)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "comparison", ALLOCSET_DEFAULT_SIZES);
	bool is_last = false;

	while (!is_last)
	{
		MemoryContext caller = MemoryContextSwitchTo(context);
		ListCell *cell;

		run_round(comparison, context);
		foreach(cell, comparison->differing)
			add_key(comparison->projection->consumer, lfirst(cell));
		MemoryContextSwitchTo(caller);
		is_last = list_length(comparison->round) < KEYS_PER_ROUND;
		if (!is_last)
			comparison->after = text_copy(llast(comparison->round));
		MemoryContextReset(context);
	}
	MemoryContextDelete(context);
}

static void
subtract_key(text *key, void *comparison)
{
	watchdog_note_progress();
	((Comparison *) comparison)->key_total -= name_key(key);
}

static void
add_unless_staged(text *key, void *arg)
{
	Comparison *comparison = arg;

	watchdog_note_progress();
	if (!staging_has(&comparison->staging, key))
		add_key(comparison->projection->consumer, key);
}

/* Usually the sum shows that the table has no other keys than those that were found in it. */
static void
find_rows_to_delete(void *arg)
{
	Comparison *comparison = arg;
	Code *code = code_enter(comparison->projection, RowExclusiveLock);
	ListCell *cell;

	staging_open(&comparison->staging, comparison->projection);
	model_each_key(code->model, subtract_key, comparison);
	if (comparison->key_total != 0)
		model_each_key(code->model, add_unless_staged, comparison);
	foreach(cell, children_tables(code->model))
		model_each_key(lfirst(cell), add_unless_staged, comparison);
	staging_close(&comparison->staging);
	code_leave(code);
}

/* A key's follows and sources are part of its state. */
static void
compare_streams_of_keys(const Consumer *successor)
{
	store_query("INSERT INTO event_store.differing_keys"
				" SELECT $1, key FROM event_store.follows WHERE consumer IN ($1, $2)"
				"  GROUP BY key, stream HAVING count(*) = 1"
				" UNION SELECT $1, key FROM event_store.key_sources WHERE consumer IN ($1, $2)"
				"  GROUP BY key, stream HAVING count(*) = 1 OR bool_or(outdated)",
				ARG_INT4(successor->replaces), ARG_INT4(successor->id));
}

/* Needs no lock on the consumer.  The projection is a resolved reducer. */
void
differences_find(const Projection *rebuilt)
{
	Comparison comparison = {rebuilt};
	ErrorData *error;

	lock_with_right_of_way(STORE_LOCK_PARTITION, COMPARISON_LOCK_KEY(rebuilt->consumer),
						   ExclusiveLock);
	compare_staged_rows(&comparison);
	if ((error = attempt_watched(find_rows_to_delete, &comparison, CurrentMemoryContext)) != NULL)
		ReThrowError(error);
	if (rebuilt->consumer->replaces != 0)
		compare_streams_of_keys(rebuilt->consumer);
}

/* Visits each key once.  What the visitor allocates is freed. */
void
differences_visit(const Consumer *consumer, void (*visit)(text *key, void *arg), void *arg)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "differing key", ALLOCSET_DEFAULT_SIZES);
	text *previous = NULL;
	TableScan scan;
	Table table;

	CommandCounterIncrement();
	store_table_open(&table, &differing_keys, AccessShareLock);
	scan = table_scan_open(&table, 0, LATEST_ROWS, ForwardScanDirection,
						   BOUND_EQUAL(0, Int32GetDatum(consumer_identity(consumer))));
	while (table_scan_next(&scan))
	{
		MemoryContext caller;

		if (previous != NULL &&
			text_equal(previous, DatumGetTextPP(scan.row->tts_values[COLUMN_KEY])))
			continue;
		MemoryContextReset(scratch);
		caller = MemoryContextSwitchTo(scratch);
		previous = row_copy_of(scan.row, COLUMN_KEY);
		visit(previous, arg);
		MemoryContextSwitchTo(caller);
	}
	table_scan_close(&scan);
	store_table_close(&table);
	MemoryContextDelete(scratch);
}

/* Keys that another transaction's comparison still needs stay. */
void
differences_forget(const Consumer *consumer)
{
	if (store_try_lock(STORE_LOCK_PARTITION, COMPARISON_LOCK_KEY(consumer), ShareLock))
		store_query("DELETE FROM event_store.differing_keys WHERE consumer = $1",
					ARG_INT4(consumer_identity(consumer)));
}
