/*
 * block.h
 *		Writing the blocks of a position list, and merging them.
 */
#ifndef INDEX_BLOCK_H
#define INDEX_BLOCK_H

#include "index/list.h"

/* These change the list in memory, and the caller saves it.  The entries must be in order. */
extern void list_add_block(PositionList *list, const ListEntry *entries, int count);
extern void list_merge_blocks(PositionList *list);

#endif
