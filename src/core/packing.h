/*
 * packing.h
 *		Lists of integers in few bits, least significant first on every machine.
 */
#ifndef CORE_PACKING_H
#define CORE_PACKING_H

#include "lib/stringinfo.h"

#define MAX_PACKED_VALUES 256

extern void pack_number(StringInfo output, int64 value);
extern void pack_column(StringInfo output, const int64 *values, int count);
extern void pack_differences(StringInfo output, const int64 *values, int count);

/* Input that ends early or is malformed sets "failed", and reads as zeroes from there on. */
typedef struct Unpacker
{
	const uint8 *next;
	const uint8 *end;
	bool failed;
} Unpacker;

static inline Unpacker
unpacker_of(const char *bytes, Size size)
{
	return (Unpacker) {(const uint8 *) bytes, (const uint8 *) bytes + size, false};
}

extern int64 unpack_number(Unpacker *input);
extern void unpack_column(Unpacker *input, int64 *values, int count);
extern void unpack_differences(Unpacker *input, int64 *values, int count);

#endif
