/*
 * values_in_log.c
 *		Where the log has values that were written before their field was protected.
 *
 * Such events are rewritten only when their subject is forgotten, so that protect changes no digest.
 */
#include "postgres.h"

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
values_in_log_exist(void)
{
	return store_table_fetch_with(&values_in_log, 0, LATEST_ROWS, ForwardScanDirection, 0, NULL)
		.exists;
}

static bool
is_in_clear(const Event *stored, const Protection *protection)
{
	JsonbParseState *taken = NULL;

	tree_take(json_tree(DatumGetJsonbP(PointerGetDatum(stored->data))), protection->field, &taken);
	return taken != NULL;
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
	if (store_table_fetch(&values_in_log, 0, LATEST_ROWS, ForwardScanDirection,
						  BOUND_EQUAL(0, Int64GetDatum(position)))
			.exists)
		store_query("DELETE FROM event_store.values_in_log"
					" WHERE position = $1 AND ($2 IS NULL OR field = ANY ($2))",
					ARG_INT8(position), ARG_POINTER(TEXTARRAYOID, fields));
}

bool
event_has_personal_values(const Catalog *catalog, const Event *stored)
{
	ListCell *cell;

	foreach(cell, rules_of(&catalog->protections, stored->type))
		if (is_in_clear(stored, lfirst(cell)))
			return true;
	return (stored->flags & EVENT_HAS_PROTECTED) &&
		   store_query("SELECT FROM event_store.protected_values WHERE position = $1",
					   ARG_INT8(stored->position))
				   .count > 0;
}
