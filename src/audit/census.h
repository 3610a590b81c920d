/*
 * census.h
 *		Checking each stream's events against its row and its lists of archived positions.
 */
#ifndef AUDIT_CENSUS_H
#define AUDIT_CENSUS_H

#include "audit/digest.h"

typedef struct Census Census;

/* Add every entry up to a position, in order, and then finish.  All three report problems. */
extern Census *census_start(int64 after, Snapshot snapshot);
extern void census_add(Census *census, const Entry *entry);
extern void census_finish(Census *census, int64 through);

#endif
