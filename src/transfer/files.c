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
#include "transfer/copy_hook.h"
#include "transfer/files.h"

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"
#define NO_BREAK_SPACE "\xC2\xA0"
#define BLANKS " \t\r\n"
#define DIGITS "0123456789"

static FileRow
empty_row(void)
{
	FileRow row = {};

	memset(row.nulls, true, sizeof(row.nulls));
	return row;
}

static void
set_field(FileRow *row, EventField field, Datum value)
{
	row->values[field] = value;
	row->nulls[field] = false;
}

static bool
starts_with_utf8(const char *cell, const char *character)
{
	return GetDatabaseEncoding() == PG_UTF8 && strncmp(cell, character, strlen(character)) == 0;
}

/* Returns NULL for one that is empty. */
static char *
cell_text(const TupleTableSlot *cells, int column)
{
	char *cell = cells->tts_isnull[column] ? "" : TextDatumGetCString(cells->tts_values[column]);

	/*
	 * Files that were joined have a mark on each one's first line.  Any cell can start a line, unless
	 * the row has the view's first.
	 */
	if ((column == 0 || cells->tts_isnull[0]) && starts_with_utf8(cell, BYTE_ORDER_MARK))
		cell += strlen(BYTE_ORDER_MARK);
	return *cell != '\0' ? cell : NULL;
}

static const char *
skip_blanks(const char *next)
{
	return next + strspn(next, BLANKS);
}

/* Returns the same pointer if the text does not start with a name for UTC. */
static const char *
skip_utc(const char *zone)
{
	if (pg_strncasecmp(zone, "UTC", 3) == 0 || pg_strncasecmp(zone, "GMT", 3) == 0)
		return zone + 3;
	return zone + (*zone == 'Z' || *zone == 'z');
}

/*
 * Returns the time with its zone as a bare offset, or NULL unless the year comes first and the time
 * of day is followed by UTC, an offset, or both.  The server would read "UTC+2" as POSIX does, two
 * hours behind UTC, where the programs that write it mean two hours ahead.
 */
static char *
with_bare_offset(const char *time)
{
	const char *clock = strchr(time, ':');
	const char *zone;
	const char *offset;
	const char *era;

	if (clock == NULL || strspn(skip_blanks(time), DIGITS) < 4)
		return NULL;
	zone = clock + strspn(clock, DIGITS ":. AMPamp");
	offset = era = skip_blanks(skip_utc(zone));
	if (*offset == '+' || *offset == '-')
		era = skip_blanks(offset + 1 + strspn(offset + 1, DIGITS ":"));
	if (era == zone || (*era != '\0' && strcmp(era, "BC") != 0))
		return NULL;
	return psprintf("%.*s %s%s", (int) (zone - time), time, era == offset ? "+00 " : "", offset);
}

static Datum
parse_time(const char *cell)
{
	char *time = with_bare_offset(cell);

	if (time == NULL)
		ereport(
			ERROR, errcode(ERRCODE_INVALID_DATETIME_FORMAT),
			errmsg("recorded_at \"%s\" is ambiguous", cell),
			errhint("Write it like 2024-01-31T12:00:00Z or 2024-01-31 14:00+02. Or set DateStyle "
					"and TimeZone to suit the file, and copy it into view events."));
	return DirectFunctionCall3(timestamptz_in, CStringGetDatum(time), ObjectIdGetDatum(InvalidOid),
							   Int32GetDatum(-1));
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
			return parse_time(cell);
		default:
			return CStringGetTextDatum(cell);
	}
}

/* Names compare byte for byte, so a stray space would quietly make another stream or type. */
static void
refuse_padded_name(const FileRow *row, EventField field)
{
	char *name = row->nulls[field] ? "" : TextDatumGetCString(row->values[field]);
	const char *last;

	if (*name == '\0')
		return;
	last = name + pg_mbcliplen(name, (int) strlen(name), (int) strlen(name) - 1);
	if (strchr(BLANKS, *name) != NULL || starts_with_utf8(name, NO_BREAK_SPACE) ||
		strchr(BLANKS, *last) != NULL || starts_with_utf8(last, NO_BREAK_SPACE))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%s \"%s\" starts or ends with a space", event_field_names[field], name),
				errhint("Remove the space. If it belongs to the name, insert into view events."));
}

/* Returns false if it was a retry. */
bool
append_file_row(Loader *loader, FileRow row)
{
	Event event;

	/* A position means nothing in another store, but shows that the row was exported, not typed. */
	if (row.nulls[FIELD_POSITION])
	{
		refuse_padded_name(&row, FIELD_STREAM);
		refuse_padded_name(&row, FIELD_TYPE);
	}
	row.nulls[FIELD_POSITION] = true;
	if (row.nulls[FIELD_DATA])
		set_field(&row, FIELD_DATA, parse_text(FIELD_DATA, "{}"));
	return loader_append(loader, row.values, row.nulls, &event);
}

/* The field that a header's cell names, in any case and with any spacing, or -1. */
static int
field_in_header(const char *cell)
{
	for (int field = 0; cell != NULL && field < EVENT_FIELD_COUNT; field++)
	{
		const char *name = event_field_names[field];
		const char *next = skip_blanks(cell);

		for (; *name != '\0' &&
			   ((char) pg_ascii_tolower(*next) == *name || (*name == '_' && *next == ' '));
			 name++)
			next++;
		if (*name == '\0' && *skip_blanks(next) == '\0')
			return field;
	}
	return -1;
}

/* A row of nothing but columns' names must have them where the command has. */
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

/* Whether it has what no column's name has: a stream with a number in its id, or a typed value. */
static bool
is_clearly_event(char *const *cells)
{
	const char *id = cells[FIELD_STREAM] != NULL ? strchr(cells[FIELD_STREAM], '-') : NULL;

	for (int field = 0; field < EVENT_FIELD_COUNT; field++)
		if (field != FIELD_STREAM && field != FIELD_TYPE && cells[field] != NULL &&
			strpbrk(cells[field], "{" DIGITS) != NULL)
			return true;
	return id != NULL && strpbrk(id, DIGITS) != NULL;
}

/* Events cannot be taken back, so a first row that may be a header must not become one. */
static void
refuse_unknown_header(void)
{
	ereport(ERROR, errcode(ERRCODE_BAD_COPY_FILE_FORMAT),
			errmsg("the first row may be a title, or a header with other names than the store's"),
			errhint("Give COPY the option HEADER to pass over it, or HEADER false if it is an "
					"event."));
}

/* No parser of a typed value would say what is wrong with a cell of nothing but spaces. */
static Datum
parse_cell(EventField field, char *cell)
{
	if (field != FIELD_STREAM && field != FIELD_TYPE && *skip_blanks(cell) == '\0')
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%s has nothing but spaces", event_field_names[field]),
				errhint("Remove the spaces around the file's delimiters."));
	return parse_text(field, cell);
}

PG_FUNCTION_INFO_V1(es_append_csv_row);
Datum
es_append_csv_row(PG_FUNCTION_ARGS)
{
	Loader *loader = begin_row_trigger(fcinfo, "csv_rows");
	char *cells[EVENT_FIELD_COUNT];
	FileRow row = empty_row();
	bool is_empty = true;
	bool may_be_header;

	for (int field = 0; field < EVENT_FIELD_COUNT; field++)
	{
		cells[field] = cell_text(trigger_row(fcinfo), field);
		is_empty &= cells[field] == NULL;
	}
	if (is_empty)
		return PointerGetDatum(NULL);
	may_be_header = copy_row_may_be_header();
	if (is_header(cells))
		return PointerGetDatum(NULL);
	if (may_be_header && !is_clearly_event(cells))
		refuse_unknown_header();

	for (int field = 0; field < EVENT_FIELD_COUNT; field++)
		if (cells[field] != NULL)
			set_field(&row, field, parse_cell(field, cells[field]));
	(void) append_file_row(loader, row);
	RETURN_ROW_AS_GIVEN();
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

/* NULL for a blank line. */
Jsonb *
json_in_line(const TupleTableSlot *cells)
{
	char *line = cell_text(cells, 0);

	if (line == NULL || *skip_blanks(line) == '\0')
		return NULL;
	return DatumGetJsonbP(DirectFunctionCall1(jsonb_in, CStringGetDatum(line)));
}

FileRow
row_from_json(Jsonb *line)
{
	JsonbIterator *members = JsonbIteratorInit(&line->root);
	FileRow row = empty_row();
	JsonbValue key;
	JsonbValue value;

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
	return row;
}

PG_FUNCTION_INFO_V1(es_append_json_line);
Datum
es_append_json_line(PG_FUNCTION_ARGS)
{
	Loader *loader = begin_row_trigger(fcinfo, "json_lines");
	Jsonb *line = json_in_line(trigger_row(fcinfo));

	if (line == NULL)
		return PointerGetDatum(NULL);
	(void) append_file_row(loader, row_from_json(line));
	RETURN_ROW_AS_GIVEN();
}
