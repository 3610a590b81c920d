/*
 * export.c
 *		Reading all events for a file.
 *
 * The feed ends before the first append that is still open, which would cut a file short without a
 * word.  An export reads the statement's snapshot instead, as a dump does.  A stream has one writer
 * at a time, so a snapshot has each stream's versions without holes.
 */
#include "postgres.h"

#include "utils/snapmgr.h"

#include "core/arguments.h"
#include "core/result.h"
#include "read/functions.h"

PG_FUNCTION_INFO_V1(es_export_events);
Datum
es_export_events(PG_FUNCTION_ARGS)
{
	EventFilter filter = ALL_EVENTS;
	EventCursor *cursor;

	filter.categories = category_set(OPTIONAL_ARRAY(0), "categories");
	filter.types = type_set(OPTIONAL_ARRAY(1));
	filter.raw = REQUIRED_BOOL(2, "raw");
	filter_set_scope(&filter, caller_scope(LEVEL_READ));

	InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
	cursor = cursor_open(&filter, GetActiveSnapshot());
	(void) return_events(fcinfo, cursor, PG_INT64_MAX);
	cursor_close(cursor);
	return (Datum) 0;
}
