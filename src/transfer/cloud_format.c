/*
 * cloud_format.c
 *		Reading the JSON format of CloudEvents 1.0.
 *
 * to_cloud_event, in cloud_events.sql, is the other direction.  What it exports has attributes that
 * start with "es", and comes back as the event that it was.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/numeric.h"

#include "core/extension.h"
#include "core/json_argument.h"
#include "core/wrap.h"
#include "log/event.h"
#include "transfer/cloud_format.h"
#include "transfer/ids.h"

#define BINARY_KEY "$base64"

static const char *const not_kept[] = {"type", "data", "data_base64", NULL};
static const char *const not_kept_of_export[] = {
	"type",	  "data",	   "data_base64", "esversion", "esschemaversion", "esmetadata",
	"estags", "eswrapped", "esid",		  "esstream",  "estime",		  NULL};

static JsonbValue *
either_member(const JsonbValue *object, const char *key, const char *other_key)
{
	JsonbValue *value = json_member(object, key);

	return value != NULL ? value : json_member(object, other_key);
}

static bool
is_given(const JsonbValue *value)
{
	return value != NULL && value->type != jbvNull;
}

static bool
is_string(const JsonbValue *value)
{
	return value != NULL && value->type == jbvString;
}

static JsonbValue *
value_of(Jsonb *json)
{
	JsonbValue *value = palloc(sizeof(JsonbValue));

	*value = json_root(json);
	return value;
}

/* A missing value becomes null. */
static void
put(JsonbParseState **object, const char *key, JsonbValue *value)
{
	JsonbValue name = json_string(key, strlen(key));

	(void) pushJsonbValue(object, WJB_KEY, &name);
	(void) pushJsonbValue(object, WJB_VALUE,
						  value != NULL ? value : &(JsonbValue){.type = jbvNull});
}

static void
require_attributes(const JsonbValue *event)
{
	static const char *const required[] = {"specversion", "id", "source", "type"};
	static const char *const optional[] = {"subject", "time", "data_base64"};
	const JsonbValue *version = json_member(event, "specversion");

	for (size_t i = 0; i < lengthof(required); i++)
	{
		const JsonbValue *value = json_member(event, required[i]);

		if (!is_string(value) || value->val.string.len == 0)
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("CloudEvent has no attribute \"%s\"", required[i]),
					errhint("Each needs specversion, id, source and type, as strings."));
	}
	if (!key_is(version, "1.0"))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("CloudEvent has specversion \"%.*s\"", version->val.string.len,
					   version->val.string.val),
				errhint("Convert it to version 1.0."));
	if (is_given(json_member(event, "data")) && is_given(json_member(event, "data_base64")))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("CloudEvent has both data and data_base64"), errhint("Remove one of them."));
	for (size_t i = 0; i < lengthof(optional); i++)
	{
		const JsonbValue *value = json_member(event, optional[i]);

		if (is_given(value) && !is_string(value))
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("attribute \"%s\" of a CloudEvent must be a string", optional[i]),
					errhint("Put it in quotes, or leave it out."));
	}
}

static Jsonb *
data_of(const JsonbValue *event, bool is_export)
{
	JsonbValue *binary = json_member(event, "data_base64");
	JsonbValue *data = json_member(event, "data");
	const JsonbValue *was_wrapped = is_export ? json_member(event, "eswrapped") : NULL;

	if (is_given(binary))
		return json_object_of(BINARY_KEY, binary);

	/* Data that looks like binary data is wrapped too, so that it is exported as what it was. */
	if ((was_wrapped != NULL && was_wrapped->type == jbvBool && was_wrapped->val.boolean) ||
		(is_string(json_member(data, BINARY_KEY)) && JsonContainerSize(data->val.binary.data) == 1))
		return json_object_of(WRAPPED_VALUE_KEY,
							  data != NULL ? data : &(JsonbValue){.type = jbvNull});
	return json_wrap(data != NULL ? JsonbValueToJsonb(data) : NULL);
}

/* Metadata with the attributes that the event has no place for. */
static Jsonb *
kept_attributes(const JsonbValue *event, const char *const *left_out)
{
	JsonbIterator *attributes = JsonbIteratorInit(event->val.binary.data);
	JsonbParseState *kept = NULL;
	JsonbValue key;
	JsonbValue value;

	(void) pushJsonbValue(&kept, JsonbIteratorNext(&attributes, &key, true), NULL);
	while (JsonbIteratorNext(&attributes, &key, true) == WJB_KEY)
	{
		const char *const *name = left_out;

		(void) JsonbIteratorNext(&attributes, &value, true);
		while (*name != NULL && !key_is(&key, *name))
			name++;
		if (*name == NULL)
		{
			(void) pushJsonbValue(&kept, WJB_KEY, &key);
			(void) pushJsonbValue(&kept, WJB_VALUE, &value);
		}
	}
	return json_object_of(KEPT_ATTRIBUTES_KEY, pushJsonbValue(&kept, WJB_END_OBJECT, NULL));
}

/* An attribute cannot be an object or an array, so an export puts those into strings. */
static JsonbValue *
embedded_json(JsonbValue *value)
{
	if (!is_string(value))
		return is_given(value) ? value : NULL;
	return value_of(DatumGetJsonbP(DirectFunctionCall1(
		jsonb_in, CStringGetDatum(pnstrdup(value->val.string.val, value->val.string.len)))));
}

static void
put_exported_fields(JsonbParseState **line, const JsonbValue *event, bool keeps_time)
{
	JsonbValue *metadata = embedded_json(json_member(event, "esmetadata"));

	if (!keeps_time)
	{
		Datum all = JsonbPGetDatum(kept_attributes(event, not_kept_of_export));

		if (metadata != NULL)
			all =
				DirectFunctionCall2(jsonb_concat, all, JsonbPGetDatum(JsonbValueToJsonb(metadata)));
		metadata = value_of(DatumGetJsonbP(all));
	}

	/* Any position marks a line as exported. */
	put(line, "position", &(JsonbValue){.type = jbvNumeric, .val.numeric = int64_to_numeric(0)});
	put(line, "stream", either_member(event, "esstream", "subject"));
	put(line, "version", json_member(event, "esversion"));
	put(line, "id", either_member(event, "esid", "id"));
	put(line, "schema_version", json_member(event, "esschemaversion"));
	put(line, "recorded_at", keeps_time ? either_member(event, "estime", "time") : NULL);
	put(line, "metadata", metadata);
	put(line, "tags", embedded_json(json_member(event, "estags")));
}

static void
put_foreign_fields(JsonbParseState **line, const JsonbValue *event, bool keeps_time,
				   CloudEvent *read)
{
	JsonbValue *subject = json_member(event, "subject");
	const char *printed_id;
	JsonbValue id;

	read->source = json_require_text(json_member(event, "source"), "source");
	read->id = json_require_text(json_member(event, "id"), "id");
	read->own_id = uuid_or_null(read->id);
	read->derived_id = derived_id(read->source, read->id);
	printed_id = id_to_cstring(read->own_id != NULL ? read->own_id : read->derived_id);
	id = json_string(printed_id, strlen(printed_id));

	put(line, "stream",
		is_string(subject) && subject->val.string.len > 0 ? subject : json_member(event, "source"));
	put(line, "id", &id);
	put(line, "recorded_at", keeps_time ? json_member(event, "time") : NULL);
	put(line, "metadata", value_of(kept_attributes(event, not_kept)));
}

/* Only an admin may say when an event was recorded.  For others, "time" is an attribute like any. */
CloudEvent
cloud_event_read(const JsonbValue *json, bool keeps_time)
{
	bool is_export = json_member(json, "esversion") != NULL;
	JsonbParseState *line = NULL;
	CloudEvent read = {};

	require_attributes(json);
	(void) pushJsonbValue(&line, WJB_BEGIN_OBJECT, NULL);
	put(&line, "type", json_member(json, "type"));
	put(&line, "data", value_of(data_of(json, is_export)));
	if (is_export)
		put_exported_fields(&line, json, keeps_time);
	else
		put_foreign_fields(&line, json, keeps_time, &read);
	read.line = JsonbValueToJsonb(pushJsonbValue(&line, WJB_END_OBJECT, NULL));
	return read;
}

PG_FUNCTION_INFO_V1(es_from_cloud_event);
Datum
es_from_cloud_event(PG_FUNCTION_ARGS)
{
	PG_RETURN_JSONB_P(cloud_event_read(value_of(PG_GETARG_JSONB_P(0)), caller_is_admin()).line);
}
