/*
 * values_in_log.c
 *		Where the log has values that were written before their field was protected.
 *
 * Such events are rewritten only when their subject is forgotten, so that protect changes no digest.
 */
#include "postgres.h"

#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "core/fields.h"
#include "core/query.h"
#include "types/personal.h"
#include "types/values_in_log.h"

static TableSpec values_in_log = {
	.name = "values_in_log",
	.column_count = 5,
	.index_names = {"values_in_log_by_position", "values_in_log_by_subject"},
};

bool
values_in_log_may_exist(void)
{
	Table table;
	bool may_exist;

	store_table_open(&table, &values_in_log, AccessShareLock);
	may_exist = table_scan_may_find_row(
		table_scan_open_with(&table, 0, LATEST_ROWS, ForwardScanDirection, 0, NULL));
	store_table_close(&table);
	return may_exist;
}

static bool
is_noted(int64 position)
{
	return store_table_fetch(&values_in_log, 0, LATEST_ROWS, ForwardScanDirection,
							 BOUND_EQUAL(0, Int64GetDatum(position)))
		.exists;
}

static bool
is_in_clear(const Event *stored, const Protection *protection)
{
	return tree_has_value(json_tree(DatumGetJsonbP(PointerGetDatum(stored->data))),
						  protection->field);
}

void
values_in_log_note(const Event *stored, const List *protections)
{
	JsonbValue *whole = NULL;
	ListCell *cell;

	foreach(cell, protections)
	{
		const Protection *protection = lfirst(cell);

		if (!is_in_clear(stored, protection))
			continue;

		/* The subject's own field may have been protected all along. */
		if (whole == NULL)
			whole = json_tree(personal_restore(stored, LATEST_ROWS));
		store_query(
			"INSERT INTO event_store.values_in_log VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING",
			ARG_INT8(stored->position), ARG_INT8(stored->version), ARG_TEXT(stored->stream),
			ARG_TEXT(personal_subject_in(stored, whole, protection)),
			ARG_TEXT(path_text("data", protection->field)));
	}
}

void
values_in_log_remove(int64 position, ArrayType *fields)
{
	if (is_noted(position))
		store_query("DELETE FROM event_store.values_in_log"
					" WHERE position = $1 AND ($2 IS NULL OR field = ANY ($2))",
					ARG_INT8(position), ARG_POINTER(TEXTARRAYOID, fields));
}

static bool
has_values_in_clear(const Event *stored, const List *protections)
{
	ListCell *cell;

	foreach(cell, protections)
		if (is_in_clear(stored, lfirst(cell)))
			return true;
	return false;
}

/* A rule of 0.1.0 may have noted nothing yet, and a note outlasts its rule. */
bool
event_has_personal_values(const Catalog *catalog, const Event *stored, bool may_be_noted)
{
	const List *protections = rules_of(&catalog->protections, stored->type);
	bool has_protected = (stored->flags & EVENT_HAS_PROTECTED) != 0;
	MemoryContext scratch;
	MemoryContext caller;
	bool has_values;

	if (protections == NIL && !has_protected && !may_be_noted)
		return false;
	scratch = AllocSetContextCreate(CurrentMemoryContext, "event tree", ALLOCSET_DEFAULT_SIZES);
	caller = MemoryContextSwitchTo(scratch);
	has_values = (has_protected && personal_values_exist(stored->position)) ||
				 (may_be_noted && is_noted(stored->position)) ||
				 has_values_in_clear(stored, protections);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	return has_values;
}
