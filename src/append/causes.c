/*
 * causes.c
 *		Saying, in the metadata of what a handler appends, which event it answers.
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "append/causes.h"
#include "core/wrap.h"

#define CAUSATION_KEY "causation_id"
#define CORRELATION_KEY "correlation_id"

const Event *handled_event;

static JsonbValue *
json_string(const char *value)
{
	JsonbValue *json = palloc(sizeof(JsonbValue));

	*json =
		(JsonbValue){.type = jbvString,
					 .val.string = {.len = (int) strlen(value), .val = unconstify(char *, value)}};
	return json;
}

static JsonbValue *
member_of(const struct varlena *metadata, const char *key)
{
	if (metadata == NULL)
		return NULL;
	return getKeyJsonValueFromContainer(&DatumGetJsonbP(PointerGetDatum(metadata))->root, key,
										(int) strlen(key), NULL);
}

static void
set_member(Event *event, const char *key, JsonbValue *value)
{
	Jsonb *before = (Jsonb *) event->metadata;
	JsonbParseState *state = NULL;
	Datum after;

	/* With another key beside its own, it would no longer unwrap. */
	if (json_unwrap(before) != before)
		return;
	(void) pushJsonbValue(&state, WJB_BEGIN_OBJECT, NULL);
	(void) pushJsonbValue(&state, WJB_KEY, json_string(key));
	(void) pushJsonbValue(&state, WJB_VALUE, value);
	after = JsonbPGetDatum(JsonbValueToJsonb(pushJsonbValue(&state, WJB_END_OBJECT, NULL)));
	if (before != NULL)
		after = DirectFunctionCall2(jsonb_concat, JsonbPGetDatum(before), after);
	event->metadata = (struct varlena *) DatumGetPointer(after);
}

void
event_set_metadata(Event *event, const char *key, const char *value)
{
	set_member(event, key, json_string(value));
}

void
event_add_causes(Event *event)
{
	JsonbValue *cause;
	JsonbValue *correlation;

	if (handled_event == NULL)
		return;
	cause = json_string(id_to_cstring(&handled_event->id));
	correlation = member_of(handled_event->metadata, CORRELATION_KEY);
	if (correlation == NULL || correlation->type == jbvNull)
		correlation = cause;

	if (member_of(event->metadata, CAUSATION_KEY) == NULL)
		set_member(event, CAUSATION_KEY, cause);
	if (member_of(event->metadata, CORRELATION_KEY) == NULL)
		set_member(event, CORRELATION_KEY, correlation);
}
