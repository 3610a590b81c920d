/*
 * merge.c
 *		Bringing rebuilt rows into the table that readers see.
 *
 * Only the difference is written, with ordinary inserts, updates and deletes, so whatever depends
 * on the table or its rows stays, and older snapshots still see the old rows.  A parked key keeps
 * its old row until it has caught up.
 *
 * Staged rows have not been checked by the table's unique indexes, foreign keys or triggers, nor given
 * to child functions.  A careful merge gives each write a subtransaction, and a row that is rejected
 * parks its key.  That is slow, so a whole rebuild tries without it first.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "consumer/failure.h"
#include "core/lock.h"
#include "core/query.h"
#include "core/subtransaction.h"
#include "core/text.h"
#include "model/code.h"
#include "model/watchdog.h"
#include "projection/differences.h"
#include "projection/follows.h"
#include "projection/kept_states.h"
#include "projection/merge.h"
#include "projection/row_order.h"
#include "projection/staging.h"

typedef struct Merge
{
	const Projection *projection;
	MemoryContext context;
	Code *code;
	Staging staging;
	Parking parking;
	List *rejections;
	Snapshot snapshot; /* from before the first write */
	bool is_careful;
} Merge;

typedef struct Rejection
{
	text *key;
	Failure failure;
} Rejection;

typedef struct Write
{
	Model *model;
	RowPlace place;
	Row row;
	bool row_differs; /* or else only its children may */
} Write;

static void
merge_open(Merge *merge, const Projection *projection, bool is_careful)
{
	*merge = (Merge){projection, CurrentMemoryContext, code_enter(projection, RowExclusiveLock)};
	merge->is_careful =
		is_careful && (merge->code->model->writes_show || projection->children != NIL);
	merge->snapshot = RegisterSnapshot(GetLatestSnapshot());
	staging_open(&merge->staging, projection);
	parking_open(&merge->parking, projection->consumer->id);
}

static void
merge_close(Merge *merge)
{
	CommandCounterIncrement();
	parking_close(&merge->parking);
	staging_close(&merge->staging);
	UnregisterSnapshot(merge->snapshot);
	code_leave(merge->code);
}

/* Returns whether there may be anything to write. */
static bool
prepare_write(Merge *merge, Write *write, text *key, Row row)
{
	Model *model = merge->code->model;
	Row current;

	watchdog_note_progress();
	*write = (Write){model, {key_to_values(model->key, key)}, row};
	current = model_fetch(model, &write->place);
	write->row_differs = current == NULL || row == NULL
							 ? current != row
							 : !model_same_columns(model, current, row, NULL);
	return write->row_differs || model->children != NIL;
}

static void
do_write(void *arg)
{
	Write *write = arg;

	if (write->row_differs)
		model_write(write->model, &write->place, write->row);
	else
		children_write(write->model, write->place.key_values, write->row);
	if (write->model->writes_show)
		CommandCounterIncrement();
}

static void
reject(Merge *merge, const text *key, ErrorData *error, int64 position)
{
	MemoryContext caller = MemoryContextSwitchTo(merge->context);
	Rejection *rejection = palloc(sizeof(Rejection));

	excuse_early_reference(error, merge->projection,
						   Max(position, merge->projection->consumer->rebuild_through),
						   merge->snapshot);
	if (fault_of(error) != FAULT_OF_EVENT)
		ReThrowError(error);
	*rejection = (Rejection){text_copy(key), failure_from(error, position, NULL)};
	merge->rejections = lappend(merge->rejections, rejection);
	MemoryContextSwitchTo(caller);
}

/* The caller has switched to the code's scratch context. */
static void
merge_key(Merge *merge, text *key, StagedRow staged)
{
	ErrorData *error;
	Write write;

	if (!prepare_write(merge, &write, key, staged.row))
		return;
	if (!merge->is_careful)
		do_write(&write);
	else if ((error = attempt(do_write, &write, CurrentMemoryContext)) != NULL)
		reject(merge, key, error, staged.changed_by);
}

static void
merge_named_key(Merge *merge, text *key)
{
	MemoryContext caller = MemoryContextSwitchTo(merge->code->scratch);

	merge_key(merge, key, staging_fetch(&merge->staging, key));
	MemoryContextSwitchTo(caller);
	code_reset(merge->code);
}

static void
merge_unless_parked(text *key, void *arg)
{
	Merge *merge = arg;

	watchdog_note_progress();
	if (parking_find(&merge->parking, key) == NULL)
		merge_named_key(merge, key);
}

static void
delete_if_gone(text *key, void *merge)
{
	watchdog_note_progress();
	if (!staging_has(&((Merge *) merge)->staging, key))
		merge_unless_parked(key, merge);
}

static void
write_if_staged(text *key, void *merge)
{
	watchdog_note_progress();
	if (staging_has(&((Merge *) merge)->staging, key))
		merge_unless_parked(key, merge);
}

/* Rows that are gone are deleted first if a unique value of theirs may be needed. */
static void
write_difference(Merge *merge)
{
	const Consumer *consumer = merge->projection->consumer;

	if (!merge->code->model->writes_show)
	{
		differences_visit(consumer, merge_unless_parked, merge);
		return;
	}
	differences_visit(consumer, delete_if_gone, merge);
	differences_visit(consumer, write_if_staged, merge);
}

/* A row may just have come too early: before its parent, or before another gave up a unique value. */
static void
retry_rejections(Merge *merge)
{
	List *earlier;

	do
	{
		earlier = merge->rejections;
		merge->rejections = NIL;

		/* Each round reverses the order, so rows that wait for each other in a chain need only one. */
		for (int i = list_length(earlier) - 1; i >= 0; i--)
			merge_named_key(merge, ((Rejection *) list_nth(earlier, i))->key);
	} while (list_length(merge->rejections) < list_length(earlier));
}

/* Rows that exchange unique values can only be written once all of them are gone. */
static void
replace_rejected_rows(void *arg)
{
	const Merge *rejected = arg;
	Merge merge; /* the caller's has scans open, which a subtransaction must not advance */
	ListCell *cell;

	merge_open(&merge, rejected->projection, false);
	for (int inserting = 0; inserting <= 1; inserting++)
		foreach(cell, rejected->rejections)
		{
			MemoryContext caller = MemoryContextSwitchTo(merge.code->scratch);
			text *key = ((Rejection *) lfirst(cell))->key;
			Write write;

			(void) prepare_write(&merge, &write, key,
								 inserting ? staging_fetch(&merge.staging, key).row : NULL);
			do_write(&write);
			CommandCounterIncrement();
			MemoryContextSwitchTo(caller);
			code_reset(merge.code);
		}
	merge_close(&merge);
}

/* Makes the key start again from its first event, or its state at a cut.  The caller saves it. */
void
restart_key(const Projection *projection, ParkedKey *parked)
{
	Staging staging;
	Follows follows;
	KeptState kept = kept_state_find(parked->consumer, parked->key, LATEST_ROWS);

	parked->resume_after = projection->consumer->start_after;
	parked->state = KEY_REBUILDING;
	difference_note(projection->consumer, parked->key);
	staging_open(&staging, projection);
	staging_remove(&staging, parked->key);
	staging_close(&staging);
	follows_open(&follows, projection->consumer->id);
	follows_remove_key(&follows, parked->key);
	follows_close(&follows);

	if (kept.kind == KEPT_STATE)
		kept_state_stage(kept.consumer, kept.key);
	else if (kept.kind == KEPT_LOST)
	{
		kept.kind = KEPT_VOID;
		kept_state_save(&kept);
	}
}

static void
park_rejections(const Merge *merge)
{
	const Projection *projection = merge->projection;
	ListCell *cell;

	foreach(cell, merge->rejections)
	{
		Rejection *rejection = lfirst(cell);
		ParkedKey *parked;

		if (!projection->parks || projection->mode != MODE_ASYNC)
		{
			const char *code = text_to_cstring(rejection->failure.sqlstate);

			ereport(ERROR, errcode(MAKE_SQLSTATE(code[0], code[1], code[2], code[3], code[4])),
					errmsg("the rebuilt row for key \"%s\" was rejected: %s",
						   text_to_cstring(rejection->key),
						   text_to_cstring(rejection->failure.message)),
					errhint("Mend the reducer or the table, and rebuild again."));
		}
		parked = parked_key_get(projection->consumer->id, rejection->key);
		restart_key(projection, parked);
		parked_key_fail(parked, rejection->failure, 1);
	}
}

static void
merge_all_or_raise(void *projection)
{
	Merge merge;

	merge_open(&merge, projection, false);
	write_difference(&merge);
	merge_close(&merge);
}

static void
merge_all_carefully(void *projection)
{
	Merge merge;

	merge_open(&merge, projection, true);
	write_difference(&merge);
	retry_rejections(&merge);

	/* A trigger or a foreign key would treat the passing deletions as real ones. */
	if (list_length(merge.rejections) > 1 && !merge.code->model->needs_sql)
	{
		ErrorData *error = attempt(replace_rejected_rows, &merge, CurrentMemoryContext);

		if (error == NULL)
			merge.rejections = NIL;
		else if (fault_of(error) != FAULT_OF_EVENT)
			ReThrowError(error);
	}
	merge_close(&merge);

	/* The rest runs no user's code, and must not time out however large the table is. */
	(void) watchdog_stop();
	park_rejections(&merge);
}

/* Ends a whole rebuild, after differences_find.  Keys that are still parked keep their old rows. */
void
merge_all(Projection *projection)
{
	ErrorData *error;

	Assert(store_holds_lock(STORE_LOCK_CONSUMER, projection->consumer->id, ExclusiveLock));
	error = attempt_watched(merge_all_or_raise, projection, CurrentMemoryContext);
	if (error != NULL && fault_of(error) == FAULT_OF_EVENT)
		error = attempt_watched(merge_all_carefully, projection, CurrentMemoryContext);
	if (error != NULL)
		ReThrowError(error);
	store_query("UPDATE event_store.parked_keys SET staged = true"
				" WHERE consumer = $1 AND unkeyed_position = 0",
				ARG_INT4(projection->consumer->id));
}

/*
 * For keys that have reached their partition's checkpoint.  They stop being parked, unless the table
 * rejects their staged rows.  During a whole rebuild those stay staged, like all the others.
 */
void
merge_caught_up_keys(const Projection *projection, List *parked_keys)
{
	List *staged = NIL;
	Merge merge;
	ListCell *cell;

	foreach(cell, parked_keys)
	{
		ParkedKey *parked = lfirst(cell);

		Assert(key_is_catching_up(parked));
		if (key_is_staged(parked) && !projection->consumer->rebuilding)
			staged = lappend(staged, parked);
		else
			parked_key_remove(parked);
	}
	if (staged == NIL)
		return;

	merge_open(&merge, projection, true);
	foreach(cell, staged)
	{
		difference_note(projection->consumer, ((ParkedKey *) lfirst(cell))->key);
		merge_named_key(&merge, ((ParkedKey *) lfirst(cell))->key);
		CommandCounterIncrement();
	}
	retry_rejections(&merge);
	foreach(cell, staged)
		staging_remove(&merge.staging, ((ParkedKey *) lfirst(cell))->key);
	merge_close(&merge);

	/* A rejected key starts again from its first event, and so has not caught up any more. */
	park_rejections(&merge);
	foreach(cell, staged)
	{
		ParkedKey *parked = lfirst(cell);

		if (merge.rejections != NIL)
			parked = parked_key_get(parked->consumer, parked->key);
		if (key_is_catching_up(parked))
			parked_key_remove(parked);
	}
}
