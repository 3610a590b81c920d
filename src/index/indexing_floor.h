/*
 * indexing_floor.h
 *		Waiting until the positions drawn so far can be found in the indexes.
 */
#ifndef INDEX_INDEXING_FLOOR_H
#define INDEX_INDEXING_FLOOR_H

#include "log/names.h"

/* A set of tags that may hold more than were added, and never fewer. */
typedef struct TagMask
{
	uint64 words[4];
} TagMask;

static inline void
tag_mask_add(TagMask *mask, const text *tag)
{
	uint64 bit = name_key(tag) % (lengthof(mask->words) * 64);

	mask->words[bit / 64] |= UINT64CONST(1) << (bit % 64);
}

extern void indexing_install(void);
extern void indexing_begin(const TagMask *tags);
extern void indexing_end(void);
extern void indexing_wait(int64 through, const TagMask *tags);

#endif
