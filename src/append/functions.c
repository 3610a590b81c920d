/*
 * functions.c
 *		The SQL functions that append.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "append/append.h"
#include "core/arguments.h"
#include "core/result.h"

PG_FUNCTION_INFO_V1(es_append);
Datum
es_append(PG_FUNCTION_ARGS)
{
	Event event = NEW_EVENT;
	StreamAppend append = {.events = &event, .count = 1};

	append.stream = REQUIRED_TEXT(0, "stream");
	event.type = REQUIRED_TEXT(1, "type");
	event.data = (struct varlena *) DatumGetPointer(required_argument(fcinfo, 2, "data"));
	append.expected_version = optional_count(fcinfo, 3, "expected_version", ANY_VERSION);
	event.metadata = OPTIONAL_VARLENA(4);
	if (!PG_ARGISNULL(5))
		event_give_id(&event, *PG_GETARG_UUID_P(5));
	if (!PG_ARGISNULL(6))
		event.schema_version = PG_GETARG_INT32(6);
	event.tags = OPTIONAL_VARLENA(7);
	append.must_exist = REQUIRED_BOOL(8, "must_exist");

	append_all(&append, 1, caller_scope(LEVEL_WRITE));
	PG_RETURN_INT64(append.version);
}

PG_FUNCTION_INFO_V1(es_append_batch);
Datum
es_append_batch(PG_FUNCTION_ARGS)
{
	StreamAppend append = {.stream = REQUIRED_TEXT(0, "stream")};

	parse_events(&append, DatumGetJsonbP(required_argument(fcinfo, 1, "events")));
	append.expected_version = optional_count(fcinfo, 2, "expected_version", ANY_VERSION);
	append.must_exist = REQUIRED_BOOL(3, "must_exist");

	append_all(&append, 1, caller_scope(LEVEL_WRITE));
	PG_RETURN_INT64(append.version);
}

PG_FUNCTION_INFO_V1(es_append_streams);
Datum
es_append_streams(PG_FUNCTION_ARGS)
{
	int count;
	StreamAppend *appends =
		parse_appends(DatumGetJsonbP(required_argument(fcinfo, 0, "appends")), &count);

	InitMaterializedSRF(fcinfo, 0);
	append_all(appends, count, caller_scope(LEVEL_WRITE));
	for (int i = 0; i < count; i++)
	{
		Datum values[] = {PointerGetDatum(appends[i].stream), Int64GetDatum(appends[i].version),
						  Int64GetDatum(appends[i].position)};
		bool nulls[] = {false, false, appends[i].count == 0};

		result_add(fcinfo, values, nulls);
	}
	return (Datum) 0;
}
