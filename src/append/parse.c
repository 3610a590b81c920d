/*
 * parse.c
 *		Turning the JSON that the SQL functions take into appends.
 *
 * Only the shape is checked here; validate.c checks events' values.  An optional key may be null.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/numeric.h"

#include "append/append.h"
#include "core/arguments.h"
#include "core/json_argument.h"
#include "core/text.h"

/* Languages without 64-bit integers send them as strings. */
static int64
integer_value(const JsonbValue *value, const char *name, int64 limit)
{
	char *digits = "";
	char *end;
	int64 number;

	if (value->type == jbvString)
		digits = pnstrdup(value->val.string.val, value->val.string.len);
	else if (value->type == jbvNumeric)
		digits = numeric_normalize(value->val.numeric);

	errno = 0;
	number = strtoi64(digits, &end, 10);
	if (errno != 0 || end == digits || *end != '\0' || number > limit)
		json_refuse_value(name, psprintf("an integer of at most %lld", (long long) limit), value);
	return non_negative(number, name);
}

static pg_uuid_t
id_value(const JsonbValue *value)
{
	if (value->type != jbvString)
		json_refuse_value("id", "a UUID in a string", value);
	return *DatumGetUUIDP(DirectFunctionCall1(
		uuid_in, CStringGetDatum(pnstrdup(value->val.string.val, value->val.string.len))));
}

struct varlena *
parse_tags(const JsonbValue *value)
{
	JsonbContainer *array = json_require_array(value, "tags");
	uint32 count = JsonContainerSize(array);
	Datum tags[MAX_TAGS];

	require_few_tags((int) count);
	for (uint32 i = 0; i < count; i++)
		tags[i] =
			PointerGetDatum(json_require_text(getIthJsonbValueFromContainer(array, i), "tag"));
	return (struct varlena *) construct_array(tags, (int) count, TEXTOID, -1, false, TYPALIGN_INT);
}

static void
parse_event_field(void *target, const JsonbValue *key, JsonbValue *value)
{
	Event *event = target;
	bool given = value->type != jbvNull;

	if (key_is(key, "type"))
		event->type = json_require_text(value, "type");
	else if (key_is(key, "data"))
		event->data = (struct varlena *) JsonbValueToJsonb(value);
	else if (key_is(key, "metadata"))
		event->metadata = given ? (struct varlena *) JsonbValueToJsonb(value) : NULL;
	else if (key_is(key, "tags"))
		event->tags = given ? parse_tags(value) : NULL;
	else if (key_is(key, "schema_version"))
		event->schema_version =
			given ? (int32) integer_value(value, "schema_version", PG_INT32_MAX) : 1;
	else if (!key_is(key, "id"))
		json_refuse_key(key, "type, data, metadata, id, schema_version and tags");
	else if (given)
		event_give_id(event, id_value(value));
}

static void
parse_event_with(Event *event, const JsonbValue *element, FieldParser parse_field)
{
	*event = NEW_EVENT;
	json_parse_object(element, parse_field, event);
	json_require_key(event->type, "type");
	if (event->data == NULL)
		event->data = (struct varlena *) DatumGetPointer(
			DirectFunctionCall1(jsonb_in, CStringGetDatum("{}")));
}

static void
parse_event(void *target, const JsonbValue *element)
{
	parse_event_with(target, element, parse_event_field);
}

static void
parse_stream_or_event_field(void *target, const JsonbValue *key, JsonbValue *value)
{
	if (key_is(key, "stream"))
		((Event *) target)->stream = json_require_text(value, "stream");
	else
		parse_event_field(target, key, value);
}

static void
parse_event_with_stream(void *target, const JsonbValue *element)
{
	parse_event_with(target, element, parse_stream_or_event_field);
	json_require_key(((Event *) target)->stream, "stream");
}

static void
parse_append_field(void *target, const JsonbValue *key, JsonbValue *value)
{
	StreamAppend *append = target;
	bool given = value->type != jbvNull;

	if (key_is(key, "stream"))
		append->stream = json_require_text(value, "stream");
	else if (key_is(key, "events"))
		append->events =
			json_parse_array(value, "events", sizeof(Event), parse_event, &append->count);
	else if (key_is(key, "expected_version"))
		append->expected_version =
			given ? integer_value(value, "expected_version", PG_INT64_MAX) : ANY_VERSION;
	else if (!key_is(key, "must_exist"))
		json_refuse_key(key, "stream, expected_version, must_exist and events");
	else if (value->type == jbvBool)
		append->must_exist = value->val.boolean;
	else if (given)
		json_refuse_value("must_exist", "true or false", value);
}

static void
parse_append(void *target, const JsonbValue *element)
{
	StreamAppend *append = target;

	*append = (StreamAppend){.expected_version = ANY_VERSION};
	json_parse_object(element, parse_append_field, append);
	json_require_key(append->stream, "stream");
}

void
parse_events(StreamAppend *append, Jsonb *events)
{
	JsonbValue root = json_root(events);

	append->events = json_parse_array(&root, "events", sizeof(Event), parse_event, &append->count);
}

StreamAppend *
parse_appends(Jsonb *appends, int *count)
{
	JsonbValue root = json_root(appends);

	return json_parse_array(&root, "appends", sizeof(StreamAppend), parse_append, count);
}

/* Makes one append of each run of events that go to the same stream. */
StreamAppend *
parse_events_with_streams(Jsonb *json, int *count)
{
	JsonbValue root = json_root(json);
	int total;
	Event *events =
		json_parse_array(&root, "events", sizeof(Event), parse_event_with_stream, &total);
	StreamAppend *appends = palloc_extended(total * sizeof(StreamAppend), MCXT_ALLOC_HUGE);

	if (total == 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("events must not be empty"),
				errhint("To check a query without appending, use read_tagged."));
	*count = 0;
	for (int i = 0; i < total; i++)
	{
		if (i == 0 || !text_equal(events[i].stream, events[i - 1].stream))
			appends[(*count)++] = (StreamAppend){
				.stream = events[i].stream, .expected_version = ANY_VERSION, .events = &events[i]};
		appends[*count - 1].count++;
	}
	return appends;
}
