/*
 * restored_models.c
 *		Checking that a restore has brought the rows of read models along.
 *
 * A dump can hold a projection's checkpoints and leave its rows out, and no statement then shows
 * it.  So an empty read model is doubted when a restored store is first used.  It may be empty by
 * right, and so the reducer is asked whether the keys of its last events should have a row.
 */
#include "postgres.h"

#include "core/subtransaction.h"
#include "core/text.h"
#include "model/code.h"
#include "projection/definition.h"
#include "projection/outside_writes.h"
#include "projection/restored_models.h"

#define MAX_EVENTS_ASKED_ABOUT 1000

typedef struct Check
{
	Projection projection;
	EventFilter applied;
	List *keys_seen;
	Model *model;
	int64 parents_asked;
	bool lacks_row;
} Check;

static List *
keys_of(Code *code, const Event *event)
{
	if (!set_has_category_of(code->projection->categories, event->stream))
		return NIL;
	if (projection_has(code->projection, FUNCTION_KEY))
		return code_find_keys(code, event);
	return list_make1(text_copy(event->stream));
}

/* Is this the key's last event, and has the key had all of its events? */
static bool
is_witness(Check *check, text *key)
{
	ListCell *cell;

	foreach(cell, check->keys_seen)
		if (text_equal(lfirst(cell), key))
			return false;
	check->keys_seen = lappend(check->keys_seen, key);
	return store_query("SELECT FROM event_store.parked_keys WHERE consumer = $1 AND key = $2"
					   " UNION ALL SELECT FROM event_store.skips WHERE consumer = $1 AND key = $2",
					   ARG_INT4(check->projection.consumer->id), ARG_TEXT(key))
			   .count == 0;
}

/* Only a stream's events can be found without reading the log.  Another key gets just its last. */
static bool
ends_with_row(Check *check, Code *code, text *key, const Event *last)
{
	Datum *key_values = key_to_values(code->model->key, key);
	EventFilter filter = check->applied;
	EventCursor *cursor;
	const Event *event;
	Row row = NULL;

	code_reset(code);
	if (!projection_is_by_stream(code->projection))
		return code_reduce(code, NULL, key, key_values, last).row != NULL;
	filter.stream = key;
	cursor = cursor_open(&filter, LATEST_ROWS);
	while ((event = cursor_next(cursor)) != NULL)
		row = code_reduce(code, row, key, key_values, event).row;
	cursor_close(cursor);
	return row != NULL;
}

static void
look_for_lost_row(Check *check, Code *code)
{
	EventFilter filter = check->applied;
	EventCursor *cursor;
	const Event *event;
	ListCell *key;

	filter.backward = true;
	cursor = cursor_open(&filter, LATEST_ROWS);
	for (int i = 0;
		 i < MAX_EVENTS_ASKED_ABOUT && !check->lacks_row && (event = cursor_next(cursor)) != NULL;
		 i++)
		foreach(key, keys_of(code, event))
			if (!check->lacks_row && is_witness(check, lfirst(key)))
			{
				/* This stands if the reducer raises, as it may for want of the earlier state. */
				check->lacks_row = true;
				check->lacks_row = ends_with_row(check, code, lfirst(key), event);
			}
	cursor_close(cursor);
}

static void
look_for_lost_children(text *key, void *arg)
{
	Check *check = arg;
	Model *model = check->model;
	RowPlace place = {key_to_values(model->key, key)};

	if (!check->lacks_row && check->parents_asked++ < MAX_EVENTS_ASKED_ABOUT)
		check->lacks_row = children_differ(model, place.key_values, model_fetch(model, &place));
}

static bool
has_empty_child(Model *model)
{
	ListCell *cell;

	foreach(cell, children_tables(model))
		if (model_is_empty(lfirst(cell)))
			return true;
	return false;
}

static void
run_check(void *arg)
{
	Check *check = arg;
	Code *code;

	projection_resolve(&check->projection);
	code = code_enter(&check->projection, RowExclusiveLock);
	if (model_is_empty(code->model))
		look_for_lost_row(check, code);
	else if (has_empty_child(check->model = code->model))
		model_each_key(code->model, look_for_lost_children, check);
	code_leave(code);
}

void
restored_model_check(const Projection *projection, int64 through)
{
	Check check = {*projection, consumer_filter(projection->consumer)};

	if (!projection_stores_rows(projection) || projection->consumer->rebuilding)
		return;

	/* A projection that cannot run at all is reported when it tries to. */
	check.applied.through = through;
	(void) attempt(run_check, &check, CurrentMemoryContext);
	if (check.lacks_row)
		outside_write_note(projection->consumer->id, CAUSE_NOT_RESTORED);
}

/* Call this before workers apply any event. */
void
restored_models_check(void)
{
	QueryResult found = store_query(
		"SELECT d.consumer, coalesce(min(k.position), $1) FROM event_store.projection_definitions d"
		" LEFT JOIN event_store.checkpoints k USING (consumer) GROUP BY 1",
		ARG_INT8(MAX_POSITION));

	for (uint64 i = 0; i < found.count; i++)
	{
		Consumer *consumer = consumer_with_id(DatumGetInt32(query_value(found, i, 0)));

		if (consumer != NULL)
			restored_model_check(projection_read(consumer),
								 DatumGetInt64(query_value(found, i, 1)));
	}
}
