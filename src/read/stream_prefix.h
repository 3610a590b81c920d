/*
 * stream_prefix.h
 *		The candidates for streams whose names start alike.
 */
#ifndef READ_STREAM_PREFIX_H
#define READ_STREAM_PREFIX_H

#include "index/candidates.h"

/* A copy of the value, or of what every match of a LIKE pattern starts with. */
extern text *prefix_of(const text *value, bool is_pattern);
extern bool prefix_has_category(const text *prefix);

/* NULL if the prefix says nothing but the category, or not even that. */
extern Candidates *find_prefixed(Finder *finder, const text *prefix);

#endif
