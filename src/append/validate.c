/*
 * validate.c
 *		What an append must be like, however it was asked for.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/builtins.h"

#include "append/append.h"
#include "append/causes.h"
#include "core/arguments.h"
#include "core/settings.h"

/* Returns it detoasted, so that its size is its real one. */
static struct varlena *
checked_object(struct varlena *value, const char *name)
{
	Jsonb *json = DatumGetJsonbP(PointerGetDatum(value));
	JsonbValue scalar;
	bool is_string;

	if (JB_ROOT_IS_OBJECT(json))
		return (struct varlena *) json;

	is_string = JsonbExtractScalar(&json->root, &scalar) && scalar.type == jbvString;
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("%s must be a JSON object", name),
			is_string ? errhint("It is a JSON string, so it may have been encoded twice. Pass the "
								"object to a driver that encodes JSON itself.")
					  : errhint("Wrap the value in an object, as in {\"value\": ...}."));
}

void
require_few_tags(int count)
{
	if (count > MAX_TAGS)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("event has too many tags: %d", count), errhint("Use at most %d.", MAX_TAGS));
}

static struct varlena *
checked_tags(struct varlena *value)
{
	ArrayType *array = DatumGetArrayTypeP(PointerGetDatum(value));
	int count = ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array));
	Datum *tags;

	require_few_tags(count);
	tags = text_array_elements(array, "tags", &count);
	for (int i = 0; i < count; i++)
		(void) checked_name(DatumGetTextPP(tags[i]), "tag");
	return (struct varlena *) array;
}

void
validate_type(const Event *event)
{
	if (*VARDATA_ANY(checked_name(event->type, "type")) == '$')
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("type \"%s\" is reserved", text_to_cstring(event->type)),
				errhint("Choose a type that does not start with \"$\"."));
	if (event->schema_version < 1)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("schema_version must be at least 1, but is %d", event->schema_version),
				errhint("Leave it out to get 1."));
}

void
require_small_enough(const char *what, Size size)
{
	Size limit = (Size) setting_max_event_size_kb * 1024;

	if (size > limit)
		ereport(
			ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
			errmsg("%s is too large: %zu bytes, and at most %zu are allowed", what, size, limit),
			errdetail("A number such as 1e100 counts with all its digits."),
			errhint("Store large content elsewhere and refer to it, or raise "
					"event_store.max_event_size."));
}

static void
validate_event(Event *event)
{
	Size size;

	validate_type(event);
	event->data = checked_object(event->data, "data");
	if (event->metadata != NULL)
		event->metadata = checked_object(event->metadata, "metadata");

	/* The causes count towards the size, or an export of the event could not be loaded again. */
	event_add_causes(event);
	size = printed_size((Jsonb *) event->data);
	if (event->metadata != NULL)
		size += printed_size((Jsonb *) event->metadata);
	require_small_enough("event", size);
	if (event->tags != NULL)
		event->tags = checked_tags(event->tags);
}

void
validate_append(StreamAppend *append)
{
	(void) checked_name(append->stream, "stream");
	if (append->must_exist && append->expected_version == 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("must_exist contradicts an expected_version of 0"),
				errhint("Version 0 means that the stream must be new. Give one of the two."));

	for (int i = 0; i < append->count; i++)
	{
		CHECK_FOR_INTERRUPTS();
		append->events[i].stream = append->stream;
		validate_event(&append->events[i]);
	}
}
