/*
 * merge.c
 *		Bringing rebuilt rows into the table that readers see.
 *
 * Only the difference is written, with ordinary inserts, updates and deletes, so whatever depends
 * on the table or its rows stays, and older snapshots still see the old rows.  A parked key keeps
 * its old row until it has caught up.
 *
 * Staged rows have met no unique index, foreign key or trigger.  Where the table has one, each
 * write is tried on its own, and a row that the table will not take parks its key.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/memutils.h"

#include "consumer/failure.h"
#include "core/query.h"
#include "core/subtransaction.h"
#include "core/text.h"
#include "model/code.h"
#include "model/watchdog.h"
#include "projection/follows.h"
#include "projection/merge.h"
#include "projection/sources.h"
#include "projection/staging.h"

typedef struct Merge
{
	const Projection *projection;
	MemoryContext context;
	Code *code;
	Staging staging;
	Parking parking;
	List *rejections;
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
} Write;

static void
merge_open(Merge *merge, const Projection *projection)
{
	*merge = (Merge){projection, CurrentMemoryContext, code_enter(projection, RowExclusiveLock)};
	staging_open(&merge->staging, projection);
	parking_open(&merge->parking, projection->consumer->id);
}

static void
merge_close(Merge *merge)
{
	CommandCounterIncrement();
	parking_close(&merge->parking);
	staging_close(&merge->staging);
	code_leave(merge->code);
}

/* Returns whether the table differs from that row. */
static bool
prepare_write(Merge *merge, Write *write, text *key, Row row)
{
	Model *model = merge->code->model;
	Row current;

	watchdog_note_progress();
	*write = (Write){model, {key_to_values(model->key, key)}, row};
	current = model_fetch(model, &write->place);
	return current == NULL || row == NULL ? current != row
										  : !model_same_columns(model, current, row, NULL);
}

static void
do_write(void *arg)
{
	Write *write = arg;

	model_write(write->model, &write->place, write->row);
	CommandCounterIncrement();
}

static void
reject(Merge *merge, const text *key, ErrorData *error, int64 position)
{
	MemoryContext caller = MemoryContextSwitchTo(merge->context);
	Rejection *rejection = palloc(sizeof(Rejection));

	if (fault_of(error) != FAULT_OF_EVENT)
		ReThrowError(error);
	*rejection = (Rejection){text_copy(key), failure_from(error, position, NULL)};
	merge->rejections = lappend(merge->rejections, rejection);
	MemoryContextSwitchTo(caller);
}

/* Allocates in scratch. */
static void
merge_key(Merge *merge, text *key, StagedRow staged)
{
	ErrorData *error;
	Write write;

	if (!prepare_write(merge, &write, key, staged.row))
		return;
	if (!write.model->writes_show)
		model_write(write.model, &write.place, write.row);
	else if ((error = attempt(do_write, &write, CurrentMemoryContext)) != NULL)
		reject(merge, key, error, staged.blame);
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
delete_if_gone(text *key, void *arg)
{
	Merge *merge = arg;

	watchdog_note_progress();
	if (!staging_has(&merge->staging, key) && parking_find(&merge->parking, key) == NULL)
		merge_named_key(merge, key);
}

/* Returns how many. */
static int64
merge_staged_rows(Merge *merge)
{
	TableScan scan = staged_keys_open(&merge->staging);
	int64 count = 0;
	text *key;

	while ((key = staged_keys_next(&scan)) != NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(merge->code->scratch);

		if (parking_find(&merge->parking, key) == NULL)
		{
			merge_key(merge, key, staged_row_at(&merge->staging, &scan));
			count++;
		}
		MemoryContextSwitchTo(caller);
		code_reset(merge->code);
	}
	table_scan_close(&scan);
	return count;
}

static void
count_down(text *key, void *count)
{
	watchdog_note_progress();
	(*(int64 *) count)--;
}

/* Where order cannot matter, deleting comes last: a count then mostly shows that no key is gone. */
static void
write_difference(Merge *merge)
{
	Model *model = merge->code->model;
	int64 unaccounted;

	if (model->writes_show)
	{
		model_each_key(model, delete_if_gone, merge);
		CommandCounterIncrement();
		(void) merge_staged_rows(merge);
		return;
	}
	unaccounted = merge_staged_rows(merge);
	model_each_key(model, count_down, &unaccounted);
	if (unaccounted != 0)
		model_each_key(model, delete_if_gone, merge);
}

/* A row may only have come too early: before its parent, or before another gave up a unique value. */
static void
retry_rejections(Merge *merge)
{
	List *earlier;

	do
	{
		earlier = merge->rejections;
		merge->rejections = NIL;

		/* From alternate ends, so that a chain in either direction takes one round. */
		for (int i = list_length(earlier) - 1; i >= 0; i--)
			merge_named_key(merge, ((Rejection *) list_nth(earlier, i))->key);
	} while (list_length(merge->rejections) < list_length(earlier));
}

/* Rows that exchange unique values can only be written once all of them are gone. */
static void
replace_rejected_rows(void *arg)
{
	const Merge *rejected = arg;
	Merge merge; /* of its own, since a scan must not cross a subtransaction's start */
	ListCell *cell;

	merge_open(&merge, rejected->projection);
	for (int inserting = 0; inserting <= 1; inserting++)
		foreach(cell, rejected->rejections)
		{
			MemoryContext caller = MemoryContextSwitchTo(merge.code->scratch);
			text *key = ((Rejection *) lfirst(cell))->key;
			Write write;

			(void) prepare_write(&merge, &write, key,
								 inserting ? staging_fetch(&merge.staging, key).row : NULL);
			do_write(&write);
			MemoryContextSwitchTo(caller);
			code_reset(merge.code);
		}
	merge_close(&merge);
}

/* Makes the key start again from its first event.  The caller saves it. */
void
restart_key(const Projection *projection, ParkedKey *parked)
{
	Staging staging;
	Follows follows;

	parked->resume_after = projection->consumer->start_after;
	parked->state = KEY_REBUILDING;
	staging_open(&staging, projection);
	staging_remove(&staging, parked->key);
	staging_close(&staging);
	follows_open(&follows, projection->consumer->id);
	follows_remove_key(&follows, parked->key);
	follows_close(&follows);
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

/* The caller holds the consumer's exclusive lock. */
void
merge_all(const Projection *projection)
{
	Merge merge;

	merge_open(&merge, projection);
	write_difference(&merge);
	retry_rejections(&merge);

	/* Not where triggers or foreign keys would take the deletions at their word. */
	if (list_length(merge.rejections) > 1 && !merge.code->model->needs_sql)
	{
		ErrorData *error = attempt(replace_rejected_rows, &merge, CurrentMemoryContext);

		if (error == NULL)
			merge.rejections = NIL;
		else if (fault_of(error) != FAULT_OF_EVENT)
			ReThrowError(error);
	}
	merge_close(&merge);

	/* The rest runs no user code, and takes as long as the table is large. */
	(void) watchdog_stop();
	park_rejections(&merge);
	store_query("WITH parked AS (UPDATE event_store.parked_keys SET staged = true"
				"  WHERE consumer = $1 AND unkeyed_position = 0 RETURNING key)"
				" DELETE FROM event_store.staged_rows s WHERE consumer = $1"
				" AND NOT EXISTS (SELECT FROM parked p WHERE p.key = s.key)",
				ARG_INT4(projection->consumer->id));
	sources_prune_all(projection->consumer->id);
}

/* The key has caught up with its partition, and stops being parked unless its row is rejected. */
void
merge_released_key(const Projection *projection, ParkedKey *parked)
{
	Merge merge = {0};

	if (key_is_staged(parked) && !projection->consumer->rebuilding)
	{
		merge_open(&merge, projection);
		merge_named_key(&merge, parked->key);
		staging_remove(&merge.staging, parked->key);
		merge_close(&merge);
	}
	if (merge.rejections != NIL)
		park_rejections(&merge);
	else
		parked_key_remove(parked);
}
