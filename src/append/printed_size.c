/*
 * printed_size.c
 *		How large a JSON value becomes once its numbers are written out.
 *
 * jsonb keeps 1e131071 in ten bytes and prints it with all its zeroes, so a small event can print
 * as more than the 1 GB that pg_dump or any client can be sent.  Nothing else in JSON grows that much.
 *
 * Every append comes through here.  So this walks the entries without an iterator, and reads the
 * header of a numeric, which the server has no function for.  pg_upgrade fixes both formats.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "append/append.h"

/* The header of a numeric, as the server's numeric.c describes it. */
#define FORMAT_MASK 0xC000
#define SHORT_FORMAT 0x8000
#define SHORT_SCALE(header) (((header) >> 7) & 0x3F)
#define SHORT_WEIGHT(header) (((header) & 0x3F) - ((header) & 0x40))
#define LONG_SCALE(header) ((header) & 0x3FFF)
#define DIGITS_PER_WEIGHT 4

/* It may count three too many, since the first group of digits need not be full. */
static Size
printed_digits(const char *numeric)
{
	const char *body = VARDATA_ANY(numeric);
	uint16 header;
	int16 weight;
	int scale;

	memcpy(&header, body, sizeof(header));
	if ((header & FORMAT_MASK) == SHORT_FORMAT)
	{
		weight = (int16) SHORT_WEIGHT(header);
		scale = SHORT_SCALE(header);
	}
	else
	{
		memcpy(&weight, body + sizeof(header), sizeof(weight));
		scale = LONG_SCALE(header);
	}
	return (Size) Max(weight + 1, 0) * DIGITS_PER_WEIGHT + scale;
}

/* The bytes by which its numbers are longer in print than where they are stored. */
static Size
growth_in_print(const JsonbContainer *container)
{
	uint32 count = JsonContainerSize(container) * (JsonContainerIsObject(container) ? 2 : 1);
	const char *values = (const char *) &container->children[count];
	uint32 offset = 0;
	Size growth = 0;

	check_stack_depth();
	for (uint32 i = 0; i < count; i++)
	{
		JEntry entry = container->children[i];
		const char *value = values + INTALIGN(offset);

		if (JBE_ISCONTAINER(entry))
			growth += growth_in_print((const JsonbContainer *) value);
		else if (JBE_ISNUMERIC(entry))
		{
			Size stored = sizeof(JEntry) + VARSIZE_ANY(value);

			growth += Max(printed_digits(value), stored) - stored;
		}
		JBE_ADVANCE_OFFSET(offset, entry);
	}
	return growth;
}

Size
printed_size(const Jsonb *json)
{
	return VARSIZE(json) + growth_in_print(&json->root);
}

PG_FUNCTION_INFO_V1(es_printed_size);
Datum
es_printed_size(PG_FUNCTION_ARGS)
{
	PG_RETURN_INT64((int64) printed_size(PG_GETARG_JSONB_P(0)));
}
