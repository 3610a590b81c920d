/*
 * redaction.c
 *		Events that have had values replaced by nulls.
 */
#include "postgres.h"

#include "utils/snapmgr.h"

#include "core/arguments.h"
#include "core/fields.h"
#include "core/query.h"
#include "log/redaction.h"

TableSpec redacted_events = {
	.name = "redacted_events",
	.column_count = REDACTED_COLUMN_COUNT,
	.index_names = {"redacted_events_by_position"},
};

static EventPath *
event_path(text *written)
{
	EventPath *path = palloc(sizeof(EventPath));
	List *keys = path_keys(written, "field");
	char *column = text_to_cstring(linitial(keys));

	*path = (EventPath){written, strcmp(column, "data") == 0, list_copy_tail(keys, 1)};
	if (path->keys == NIL || (!path->is_in_data && strcmp(column, "metadata") != 0))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("field \"%s\" is not within data or metadata", text_to_cstring(written)),
				errhint("Write it as in data.card or metadata.ip."));
	return path;
}

List *
event_paths(ArrayType *fields)
{
	int count;
	Datum *names = text_array_elements(fields, "fields", &count);
	List *paths = NIL;

	for (int i = 0; i < count; i++)
		paths = lappend(paths, event_path(DatumGetTextPP(names[i])));
	return paths;
}

static struct varlena *
json_with_nulls(struct varlena *json, List *paths, bool is_data)
{
	JsonbValue *tree = json != NULL ? json_tree(DatumGetJsonbP(PointerGetDatum(json))) : NULL;
	JsonbParseState *taken = NULL;
	ListCell *cell;

	foreach(cell, paths)
		if (tree != NULL && ((EventPath *) lfirst(cell))->is_in_data == is_data)
			tree_take(tree, ((EventPath *) lfirst(cell))->keys, &taken);
	return taken != NULL ? (struct varlena *) JsonbValueToJsonb(tree) : json;
}

/* A copy.  Its data and metadata are the same pointers as before if they have not changed. */
Event *
event_with_nulls(const Event *event, List *paths)
{
	Event *changed = palloc(sizeof(Event));

	*changed = *event;
	changed->data = json_with_nulls(event->data, paths, true);
	changed->metadata = json_with_nulls(event->metadata, paths, false);
	return changed;
}

static RowCopy
fetch(int64 position, Snapshot snapshot)
{
	return store_table_fetch(&redacted_events, 0, snapshot, ForwardScanDirection,
							 BOUND_EQUAL(0, Int64GetDatum(position)));
}

List *
redacted_paths(int64 position, Snapshot snapshot)
{
	RowCopy row = fetch(position, snapshot);

	return row.exists ? event_paths(ROW_POINTER(row, REDACTED_FIELDS)) : NIL;
}

void
redaction_record(int64 position, Datum content_digest, ArrayType *fields)
{
	RowCopy row = fetch(position, LATEST_ROWS);

	row.values[REDACTED_POSITION] = Int64GetDatum(position);
	if (!row.exists)
		row.values[REDACTED_CONTENT_DIGEST] = content_digest;
	row.values[REDACTED_FIELDS] = query_value(
		store_query("SELECT ARRAY(SELECT DISTINCT unnest($1 || $2) COLLATE \"C\" ORDER BY 1)",
					ARG_POINTER(TEXTARRAYOID, ROW_POINTER(row, REDACTED_FIELDS)),
					ARG_POINTER(TEXTARRAYOID, fields)),
		0, 0);
	store_table_save(&redacted_events, &row.tid, row.values);
}

/* By a statement, which sees to every index.  The caller holds the stream and the archive lock. */
bool
live_event_rewrite(const Event *event)
{
	volatile uint64 count = 0;

	history_may_change = true;
	PG_TRY();
	{
		count =
			store_query(
				"UPDATE event_store.stored_events SET data = $2, metadata = $3 WHERE position = $1",
				ARG_INT8(event->position), ARG_POINTER(JSONBOID, event->data),
				ARG_POINTER(JSONBOID, event->metadata))
				.count;
	}
	PG_FINALLY();
	{
		history_may_change = false;
	}
	PG_END_TRY();
	return count > 0;
}
