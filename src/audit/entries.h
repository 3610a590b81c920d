/*
 * entries.h
 *		The log as its digest sees it: every event, deleted ones too.
 */
#ifndef AUDIT_ENTRIES_H
#define AUDIT_ENTRIES_H

#include "audit/digest.h"

typedef struct Entries Entries;

/* For delete_stream, while a cursor still finds the events. */
extern void entries_keep_of_stream(text *stream);

/* In order of position.  An entry holds until the next call. */
extern Entries *entries_open(int64 after, int64 through, Snapshot snapshot);
extern const Entry *entries_next(Entries *entries);
extern void entries_close(Entries *entries);

#endif
