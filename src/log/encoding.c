/*
 * encoding.c
 *		Keeping a store the same when it is restored into a database with another encoding.
 *
 * A restore converts text and jsonb columns, but neither the inside of archive segments nor the
 * hashes that were made from text.  So segments are converted as they are read.  And the store
 * remembers the encoding that it began in, its home encoding, and goes on hashing text in that.
 * Text that does not exist there is hashed as UTF-8.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/jsonb.h"

#include "core/extension.h"
#include "core/query.h"
#include "log/encoding.h"

/* Every server encoding converts to and from UTF-8, and one of the two must be that. */
static text *
convert_once(const text *value, int from, int to)
{
	int length = (int) VARSIZE_ANY_EXHDR(value);
	Size room = (Size) length * MAX_CONVERSION_GROWTH + 1;
	Oid conversion = from == to ? InvalidOid : FindDefaultConversionProc(from, to);
	unsigned char *converted;

	if (!OidIsValid(conversion))
		return from == to ? unconstify(text *, value) : NULL;
	converted = palloc(room);
	if (pg_do_encoding_conversion_buf(conversion, from, to, (unsigned char *) VARDATA_ANY(value),
									  length, converted, (int) room, true) != length)
		return NULL;
	return cstring_to_text((char *) converted);
}

static bool
is_ascii(const text *value)
{
	for (Size i = 0; i < VARSIZE_ANY_EXHDR(value); i++)
		if (IS_HIGHBIT_SET(VARDATA_ANY(value)[i]))
			return false;
	return true;
}

text *
text_recoded(const text *value, int from, int to)
{
	text *utf8;

	if (from == to || to == PG_SQL_ASCII || is_ascii(value))
		return unconstify(text *, value);

	/* SQL_ASCII says nothing about its bytes.  A restore takes them as they are, if it can. */
	if (from == PG_SQL_ASCII)
		return pg_verify_mbstr(to, VARDATA_ANY(value), (int) VARSIZE_ANY_EXHDR(value), true)
				   ? unconstify(text *, value)
				   : NULL;
	utf8 = convert_once(value, from, PG_UTF8);
	return utf8 != NULL ? convert_once(utf8, PG_UTF8, to) : NULL;
}

/* The object is built anew, because the order of its keys depends on their bytes. */
static struct varlena *
json_recoded(struct varlena *json, int from, int to)
{
	JsonbIterator *iterator = JsonbIteratorInit(&DatumGetJsonbP(PointerGetDatum(json))->root);
	JsonbParseState *state = NULL;
	JsonbValue *result = NULL;
	JsonbIteratorToken token;
	JsonbValue value;

	while ((token = JsonbIteratorNext(&iterator, &value, false)) != WJB_DONE)
	{
		CHECK_FOR_INTERRUPTS();
		if (token < WJB_BEGIN_ARRAY && value.type == jbvString)
		{
			text *string = text_recoded(
				cstring_to_text_with_len(value.val.string.val, value.val.string.len), from, to);

			if (string == NULL)
				return NULL;
			value.val.string.val = VARDATA_ANY(string);
			value.val.string.len = (int) VARSIZE_ANY_EXHDR(string);
		}
		result = pushJsonbValue(&state, token, token < WJB_BEGIN_ARRAY ? &value : NULL);
	}
	return (struct varlena *) JsonbValueToJsonb(result);
}

static struct varlena *
tags_recoded(struct varlena *tags, int from, int to)
{
	Datum *names;
	int count;

	deconstruct_array(DatumGetArrayTypeP(PointerGetDatum(tags)), TEXTOID, -1, false, TYPALIGN_INT,
					  &names, NULL, &count);
	for (int i = 0; i < count; i++)
		if ((names[i] = PointerGetDatum(text_recoded(DatumGetTextPP(names[i]), from, to))) ==
			(Datum) 0)
			return NULL;
	return (struct varlena *) construct_array(names, count, TEXTOID, -1, false, TYPALIGN_INT);
}

Event *
event_recoded(const Event *event, int from, int to)
{
	Event *copy = palloc(sizeof(Event));

	*copy = *event;
	copy->stream = text_recoded(event->stream, from, to);
	copy->type = text_recoded(event->type, from, to);
	copy->data = json_recoded(event->data, from, to);
	if (event->metadata != NULL &&
		(copy->metadata = json_recoded(event->metadata, from, to)) == NULL)
		return NULL;
	if (event->tags != NULL && (copy->tags = tags_recoded(event->tags, from, to)) == NULL)
		return NULL;
	return copy->stream != NULL && copy->type != NULL && copy->data != NULL ? copy : NULL;
}

/* The row never changes, but a restore may have yet to load it. */
int
home_encoding(void)
{
	static Oid known_for;
	static int known;
	Oid table = extension_relation("home_encoding");

	if (table != known_for)
	{
		QueryResult found = store_query_plain(
			"SELECT pg_char_to_encoding(encoding) FROM event_store.home_encoding");

		if (found.count == 0 || !PG_VALID_BE_ENCODING(DatumGetInt32(query_value(found, 0, 0))))
			return GetDatabaseEncoding();
		known = DatumGetInt32(query_value(found, 0, 0));
		known_for = table;
	}
	return known;
}

/* For whoever stores the first hash.  Had the install script done this, a restore would collide. */
void
home_encoding_record(void)
{
	store_query_plain(
		"INSERT INTO event_store.home_encoding VALUES (getdatabaseencoding()) ON CONFLICT DO NOTHING");
}

const text *
text_at_home(const text *value)
{
	const text *recoded =
		is_ascii(value) ? value : text_recoded(value, GetDatabaseEncoding(), home_encoding());

	if (recoded == NULL)
		recoded = text_recoded(value, GetDatabaseEncoding(), PG_UTF8);
	return recoded != NULL ? recoded : value;
}

const Event *
event_at_home(const Event *event, int home)
{
	const Event *recoded;

	if (home == GetDatabaseEncoding())
		return event;
	recoded = event_recoded(event, GetDatabaseEncoding(), home);
	if (recoded == NULL)
		recoded = event_recoded(event, GetDatabaseEncoding(), PG_UTF8);
	return recoded != NULL ? recoded : event;
}
