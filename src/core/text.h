/*
 * text.h
 *		Comparing and copying names.
 */
#ifndef CORE_TEXT_H
#define CORE_TEXT_H

#include "core/compat.h"

#define MAX_NAME_BYTES 1000

/* Names compare byte for byte.  Both must be detoasted; a short header is fine. */
static inline bool
text_equal(const text *a, const text *b)
{
	return VARSIZE_ANY_EXHDR(a) == VARSIZE_ANY_EXHDR(b) &&
		   memcmp(VARDATA_ANY(a), VARDATA_ANY(b), VARSIZE_ANY_EXHDR(a)) == 0;
}

static inline int
text_compare(const text *a, const text *b)
{
	int left = (int) VARSIZE_ANY_EXHDR(a);
	int right = (int) VARSIZE_ANY_EXHDR(b);
	int order = memcmp(VARDATA_ANY(a), VARDATA_ANY(b), Min(left, right));

	return order != 0 ? order : left - right;
}

static inline text *
text_copy(const text *value)
{
	return memcpy(palloc(VARSIZE_ANY(value)), value, VARSIZE_ANY(value));
}

/* A stream's category is its name up to the first hyphen. */
static inline int
category_length(const text *stream)
{
	const char *bytes = VARDATA_ANY(stream);
	const char *hyphen = memchr(bytes, '-', VARSIZE_ANY_EXHDR(stream));

	return (int) (hyphen ? (Size) (hyphen - bytes) : VARSIZE_ANY_EXHDR(stream));
}

#endif
