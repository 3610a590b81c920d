/*
 * files.c
 *		The triggers that append the rows of CSV and JSON Lines files.
 *
 * COPY splits the file and decodes it.  What is left here is to pass over what is not an event, and
 * to refuse what the session's settings would otherwise decide, such as a time without a zone.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/numeric.h"

#include "append/append.h"
#include "append/rows.h"

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"
#define BLANKS " \t\r\n"
#define DIGITS "0123456789"

typedef struct Row
{
	Datum values[EVENT_FIELD_COUNT];
	bool nulls[EVENT_FIELD_COUNT];
} Row;

static Row
empty_row(void)
{
	Row row = {0};

	memset(row.nulls, true, sizeof(row.nulls));
	return row;
}

static void
set_field(Row *row, EventField field, Datum value)
{
	row->values[field] = value;
	row->nulls[field] = false;
}

/* Returns NULL for one that is empty. */
static char *
cell_text(FunctionCallInfo fcinfo, const TupleTableSlot *cells, int column)
{
	char *cell = cells->tts_isnull[column] ? "" : TextDatumGetCString(cells->tts_values[column]);

	/* Any cell can be the file's first, unless the row has the view's first. */
	if (no_row_appended_yet(fcinfo->flinfo) && (column == 0 || cells->tts_isnull[0]) &&
		GetDatabaseEncoding() == PG_UTF8 &&
		strncmp(cell, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
		cell += strlen(BYTE_ORDER_MARK);
	return *cell != '\0' ? cell : NULL;
}

/* The year comes first, and a zone follows the time of day. */
static bool
is_unambiguous_time(const char *time)
{
	const char *clock = strchr(time, ':');

	time += strspn(time, BLANKS);
	return strspn(time, DIGITS) >= 4 && clock != NULL &&
		   (strpbrk(clock, "+-Zz") != NULL || strstr(clock, "UTC") != NULL);
}

static Datum
parse_text(EventField field, char *cell)
{
	switch (field)
	{
		case FIELD_VERSION:
			return DirectFunctionCall1(int8in, CStringGetDatum(cell));
		case FIELD_SCHEMA_VERSION:
			return DirectFunctionCall1(int4in, CStringGetDatum(cell));
		case FIELD_ID:
			return DirectFunctionCall1(uuid_in, CStringGetDatum(cell));
		case FIELD_DATA:
		case FIELD_METADATA:
			return DirectFunctionCall1(jsonb_in, CStringGetDatum(cell));
		case FIELD_TAGS:
			return OidInputFunctionCall(F_ARRAY_IN, cell, TEXTOID, -1);
		case FIELD_RECORDED_AT:
			if (!is_unambiguous_time(cell))
				ereport(ERROR, errcode(ERRCODE_INVALID_DATETIME_FORMAT),
						errmsg("recorded_at \"%s\" is ambiguous", cell),
						errhint("Write it like 2024-01-31T12:00:00Z. Or set DateStyle and TimeZone "
								"to suit the file, and copy it into view events."));
			return DirectFunctionCall3(timestamptz_in, CStringGetDatum(cell),
									   ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1));
		default:
			return CStringGetTextDatum(cell);
	}
}

/* An export has positions, which mean nothing in another store. */
static Datum
append_file_row(FunctionCallInfo fcinfo, Row *row)
{
	row->nulls[FIELD_POSITION] = true;
	if (row->nulls[FIELD_DATA])
		set_field(row, FIELD_DATA, parse_text(FIELD_DATA, "{}"));
	(void) append_row(fcinfo->flinfo, row->values, row->nulls);
	return PointerGetDatum(((TriggerData *) fcinfo->context)->tg_trigtuple);
}

/* The field that a header's cell names, in any case and with any spacing, or -1. */
static int
field_in_header(const char *cell)
{
	for (int field = 0; cell != NULL && field < EVENT_FIELD_COUNT; field++)
	{
		const char *name = event_field_names[field];
		const char *next = cell + strspn(cell, BLANKS);

		for (; *name != '\0' &&
			   ((char) pg_ascii_tolower(*next) == *name || (*name == '_' && *next == ' '));
			 name++)
			next++;
		if (*name == '\0' && next[strspn(next, BLANKS)] == '\0')
			return field;
	}
	return -1;
}

/* A row of nothing but columns' names must have them where the command has.  An empty one counts. */
static bool
is_header(char *const *cells)
{
	for (int field = 0; field < EVENT_FIELD_COUNT; field++)
		if (cells[field] != NULL && field_in_header(cells[field]) < 0)
			return false;
	for (int field = 0; field < EVENT_FIELD_COUNT; field++)
		if (cells[field] != NULL && field_in_header(cells[field]) != field)
			ereport(ERROR, errcode(ERRCODE_BAD_COPY_FILE_FORMAT),
					errmsg("the header has \"%s\" where the command has \"%s\"", cells[field],
						   event_field_names[field]),
					errhint("List the columns after the view's name, in the file's order."));
	return true;
}

/* Events cannot be taken back, so a first row that is partly a header must not become one. */
static void
refuse_partial_header(char *const *cells)
{
	for (int field = 0; field < EVENT_FIELD_COUNT; field++)
		if (field_in_header(cells[field]) == field)
			ereport(
				ERROR, errcode(ERRCODE_BAD_COPY_FILE_FORMAT),
				errmsg("the first row looks like a header, but has names that are no columns"),
				errhint(
					"Give COPY the option HEADER. If the row is an event, copy into view events."));
}

/* Names compare byte for byte, so a space after a comma would quietly make another stream or type. */
static void
refuse_padded_name(char *const *cells, EventField field)
{
	const char *name = cells[field];

	if (name != NULL && (name[0] == ' ' || name[strlen(name) - 1] == ' '))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%s \"%s\" starts or ends with a space", event_field_names[field], name),
				errhint("Remove the space. If it belongs to the name, copy into view events."));
}

PG_FUNCTION_INFO_V1(es_append_csv_row);
Datum
es_append_csv_row(PG_FUNCTION_ARGS)
{
	TriggerData *trigger = require_row_trigger(fcinfo, "csv_rows");
	char *cells[EVENT_FIELD_COUNT];
	Row row = empty_row();

	for (int field = 0; field < EVENT_FIELD_COUNT; field++)
		cells[field] = cell_text(fcinfo, trigger->tg_trigslot, field);
	if (is_header(cells))
		return PointerGetDatum(NULL);

	/* A row with a position was exported, and not typed. */
	if (cells[FIELD_POSITION] == NULL)
	{
		if (no_row_appended_yet(fcinfo->flinfo))
			refuse_partial_header(cells);
		refuse_padded_name(cells, FIELD_STREAM);
		refuse_padded_name(cells, FIELD_TYPE);
	}
	for (int field = 0; field < EVENT_FIELD_COUNT; field++)
		if (cells[field] != NULL)
			set_field(&row, field, parse_text(field, cells[field]));
	return append_file_row(fcinfo, &row);
}

static EventField
field_of_key(const JsonbValue *key)
{
	for (int field = 0; field < EVENT_FIELD_COUNT; field++)
		if (strlen(event_field_names[field]) == (size_t) key->val.string.len &&
			memcmp(event_field_names[field], key->val.string.val, key->val.string.len) == 0)
			return field;
	ereport(
		ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		errmsg("unknown key \"%.*s\"", key->val.string.len, key->val.string.val),
		errhint("The keys are the columns of view events. Put the event's own under \"data\"."));
}

static Datum
parse_json(EventField field, JsonbValue *value)
{
	bool is_number =
		field == FIELD_POSITION || field == FIELD_VERSION || field == FIELD_SCHEMA_VERSION;

	if (field == FIELD_DATA || field == FIELD_METADATA)
		return JsonbPGetDatum(JsonbValueToJsonb(value));
	if (field == FIELD_TAGS)
		return PointerGetDatum(parse_tags(value));
	if (value->type == jbvNumeric && is_number)
		return parse_text(field, numeric_normalize(value->val.numeric));
	if (value->type != jbvString)
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("%s must be a %s", event_field_names[field], is_number ? "number" : "string"),
			errhint("A line looks like {\"stream\": \"account-1\", \"type\": \"Opened\"}."));
	return parse_text(field, pnstrdup(value->val.string.val, value->val.string.len));
}

PG_FUNCTION_INFO_V1(es_append_json_line);
Datum
es_append_json_line(PG_FUNCTION_ARGS)
{
	char *line = cell_text(fcinfo, require_row_trigger(fcinfo, "json_lines")->tg_trigslot, 0);
	Row row = empty_row();
	JsonbIterator *members;
	JsonbValue key;
	JsonbValue value;
	Jsonb *json;

	if (line == NULL || line[strspn(line, BLANKS)] == '\0')
		return PointerGetDatum(NULL);
	json = DatumGetJsonbP(DirectFunctionCall1(jsonb_in, CStringGetDatum(line)));
	members = JsonbIteratorInit(&json->root);
	if (JsonbIteratorNext(&members, &key, true) != WJB_BEGIN_OBJECT)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("line must be a JSON object"),
				errhint("Put each event on a line of its own, with no array around them."));
	while (JsonbIteratorNext(&members, &key, true) == WJB_KEY)
	{
		EventField field = field_of_key(&key);

		(void) JsonbIteratorNext(&members, &value, true);
		if (value.type != jbvNull)
			set_field(&row, field, parse_json(field, &value));
	}
	return append_file_row(fcinfo, &row);
}
