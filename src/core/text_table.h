/*
 * text_table.h
 *		A hash table whose entries start with a pointer to their name.
 */
#ifndef CORE_TEXT_TABLE_H
#define CORE_TEXT_TABLE_H

#include "common/hashfn.h"
#include "utils/hsearch.h"

#include "core/text.h"

static inline uint32
text_table_hash(const void *entry, Size size)
{
	const text *name = *(text *const *) entry;

	return hash_bytes((const unsigned char *) VARDATA_ANY(name), (int) VARSIZE_ANY_EXHDR(name));
}

static inline int
text_table_compare(const void *a, const void *b, Size size)
{
	return text_compare(*(text *const *) a, *(text *const *) b);
}

/* It lives in the current memory context, and does not copy the names. */
static inline HTAB *
text_table_create(const char *purpose, Size entry_size)
{
	HASHCTL options = {.keysize = sizeof(text *),
					   .entrysize = entry_size,
					   .hash = text_table_hash,
					   .match = text_table_compare,
					   .hcxt = CurrentMemoryContext};

	return hash_create(purpose, 16, &options,
					   HASH_ELEM | HASH_FUNCTION | HASH_COMPARE | HASH_CONTEXT);
}

#endif
