/*
 * packing.c
 *		Lists of integers in few bits, least significant first on every machine.
 *
 * Arithmetic is unsigned and may wrap, so any 64-bit values come back exactly.  Nothing here raises
 * an error, which lets test/fuzz run it outside the server.
 */
#include "postgres.h"

#include "port/pg_bitutils.h"
#include "port/pg_bswap.h"

#include "core/packing.h"

/* A wider value might not fit one 64-bit word together with its offset in a byte. */
#define MAX_PARTIAL_WIDTH 56

/* The sign goes into the lowest bit; then seven bits a byte, with the eighth set if more follow. */
void
pack_number(StringInfo output, int64 value)
{
	uint64 rest = value < 0 ? ~((uint64) value << 1) : (uint64) value << 1;

	for (; rest >= 0x80; rest >>= 7)
		appendStringInfoChar(output, (char) (rest | 0x80));
	appendStringInfoChar(output, (char) rest);
}

/* The least value, a width, and then each value's excess over the least in that many bits. */
void
pack_column(StringInfo output, const int64 *values, int count)
{
	int64 least = count > 0 ? values[0] : 0;
	uint64 all_bits = 0;
	uint64 pending = 0;
	int pending_bits = 0;
	int width;

	for (int i = 0; i < count; i++)
		least = Min(least, values[i]);
	for (int i = 0; i < count; i++)
		all_bits |= (uint64) values[i] - (uint64) least;
	width = all_bits == 0 ? 0 : pg_leftmost_one_pos64(all_bits) + 1;
	if (width > MAX_PARTIAL_WIDTH)
		width = 64;

	pack_number(output, least);
	pack_number(output, width);
	for (int i = 0; i < count; i++)
	{
		pending |= ((uint64) values[i] - (uint64) least) << pending_bits;
		for (pending_bits += width; pending_bits >= 8; pending_bits -= 8, pending >>= 8)
			appendStringInfoCharMacro(output, (char) pending);
	}
	if (pending_bits > 0)
		appendStringInfoChar(output, (char) pending);
}

/* The first value, and a column of the steps from each to the next. */
void
pack_differences(StringInfo output, const int64 *values, int count)
{
	int64 steps[MAX_PACKED_VALUES] = {};

	Assert(count >= 1 && count <= MAX_PACKED_VALUES);
	for (int i = 1; i < count; i++)
		steps[i - 1] = (int64) ((uint64) values[i] - (uint64) values[i - 1]);
	pack_number(output, values[0]);
	pack_column(output, steps, count - 1);
}

int64
unpack_number(Unpacker *input)
{
	uint64 bits = 0;

	for (int shift = 0; shift < 64 && !input->failed && input->next < input->end; shift += 7)
	{
		uint8 byte = *input->next++;

		bits |= (uint64) (byte & 0x7F) << shift;
		if (byte < 0x80)
			return (int64) (bits & 1 ? ~(bits >> 1) : bits >> 1);
	}
	input->failed = true;
	return 0;
}

static inline uint64
word_at(const uint8 *start, const uint8 *end)
{
	uint64 word = 0;

	if (likely(end - start >= 8))
		memcpy(&word, start, 8);
	else
		memcpy(&word, start, end - start);
#ifdef WORDS_BIGENDIAN
	word = pg_bswap64(word);
#endif
	return word;
}

void
unpack_column(Unpacker *input, int64 *values, int count)
{
	uint64 least = (uint64) unpack_number(input);
	uint64 width = (uint64) unpack_number(input);
	const uint8 *start = input->next;
	const uint8 *end = input->end;
	uint64 mask;

	if (input->failed || (width > MAX_PARTIAL_WIDTH && width != 64) ||
		(width * count + 7) / 8 > (uint64) (end - start))
	{
		input->failed = true;
		least = width = 0;
	}
	if (width == 0)
	{
		for (int i = 0; i < count; i++)
			values[i] = (int64) least;
		return;
	}

	mask = PG_UINT64_MAX >> (64 - width);
	for (uint64 i = 0, bit = 0; i < (uint64) count; i++, bit += width)
		values[i] = (int64) (least + (word_at(start + bit / 8, end) >> bit % 8 & mask));
	input->next += (width * count + 7) / 8;
}

void
unpack_differences(Unpacker *input, int64 *values, int count)
{
	values[0] = unpack_number(input);
	unpack_column(input, values + 1, count - 1);
	for (int i = 1; i < count; i++)
		values[i] = (int64) ((uint64) values[i] + (uint64) values[i - 1]);
}
