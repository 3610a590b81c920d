/*
 * follows.h
 *		Which keys follow which streams.
 */
#ifndef PROJECTION_FOLLOWS_H
#define PROJECTION_FOLLOWS_H

#include "core/table.h"

typedef struct Follows
{
	int32 consumer;
	Table table;
} Follows;

extern void follows_open(Follows *follows, int32 consumer);
extern bool follows_has(Follows *follows, const text *key, const text *stream);
extern bool follows_add(Follows *follows, const text *key, const text *stream);
extern void follows_remove(Follows *follows, const text *key, const text *stream);
extern void follows_remove_key(Follows *follows, const text *key);
extern List *follows_of_key(Follows *follows, const text *key);
extern void follows_close(Follows *follows);

/* The followers as they were at the start of the scan. */
extern TableScan followers_open(Follows *follows, const text *stream);
extern text *followers_next(TableScan *scan);
extern bool followers_outnumber(Follows *follows, const text *stream, int count);

extern void follows_remove_all(int32 consumer);

#endif
