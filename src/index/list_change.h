/*
 * list_change.h
 *		Adding entries to a position list, or removing some.
 */
#ifndef INDEX_LIST_CHANGE_H
#define INDEX_LIST_CHANGE_H

#include "index/list.h"

typedef enum ChangeKind
{
	ADD_ENTRIES,
	REMOVE_ENTRIES,
} ChangeKind;

typedef struct ListChange
{
	PositionList *list; /* its position is the caller's to move */
	ChangeKind kind;
	int64 saved_position;
	int32 saved_last_block;
	MemoryContext memory;
	ListEntry *entries; /* those that have yet to be applied */
	int count;
	int room;
} ListChange;

/* The caller holds the list's lock.  Additions to a worker's list come in order of position. */
extern ListChange *list_change_start(int32 list, ChangeKind kind);
extern void list_change_add(ListChange *change, ListEntry entry);
extern void list_change_finish(ListChange *change);

#endif
