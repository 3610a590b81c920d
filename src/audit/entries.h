/*
 * entries.h
 *		The log as its digest sees it: every event, removed ones too.
 */
#ifndef AUDIT_ENTRIES_H
#define AUDIT_ENTRIES_H

#include "audit/digest.h"

typedef struct Entries Entries;

/* In order of position.  An entry holds until the next call. */
extern Entries *entries_open(int64 after, int64 through, Snapshot snapshot);
extern const Entry *entries_next(Entries *entries);
extern void entries_close(Entries *entries);

#endif
