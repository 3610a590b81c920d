/*
 * type_blocks.h
 *		The index of settled events by type.
 */
#ifndef INDEX_TYPE_BLOCKS_H
#define INDEX_TYPE_BLOCKS_H

#include "utils/array.h"

#include "log/event.h"
#include "log/names.h"

extern TableSpec type_blocks;

/* Start from zeroes, and add every event that follows the last block, in order. */
typedef struct TypeBlock
{
	MemoryContext context;
	List *types;
} TypeBlock;

extern void type_block_add(TypeBlock *block, const Event *event);
extern void type_block_store(TypeBlock *block, int64 last_position);

extern int64 type_index_end(Snapshot snapshot);
extern int64 type_index_next(const NameSet *types, int64 position, ScanDirection direction,
							 Snapshot snapshot);
extern ArrayType *type_index_positions(Table *table, const text *type, int64 from,
									   ScanDirection direction, Snapshot snapshot);

#endif
