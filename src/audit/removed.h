/*
 * removed.h
 *		What is kept of removed events: their places and their hashes.
 */
#ifndef AUDIT_REMOVED_H
#define AUDIT_REMOVED_H

#include "audit/digest.h"

typedef struct HashKeeper HashKeeper;

/* Give it each stream's events in order, as they are stored.  The caller holds the archive lock. */
extern HashKeeper *hash_keeper_start(bool is_by_policy);
extern void hash_keeper_add(HashKeeper *keeper, const Event *event);
extern void hash_keeper_finish(HashKeeper *keeper);

/* In order of position.  An entry holds until the next call. */
typedef struct RemovedEntries RemovedEntries;

extern RemovedEntries *removed_entries_open(int64 after, int64 through, Snapshot snapshot);
extern const Entry *removed_entries_next(RemovedEntries *removed);
extern void removed_entries_close(RemovedEntries *removed);

#endif
