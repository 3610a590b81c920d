/*
 * lock.h
 *		The store's own heavyweight locks.
 */
#ifndef CORE_LOCK_H
#define CORE_LOCK_H

#include "storage/lock.h"

/*
 * They show in pg_locks as advisory locks with these values in objsubid.  The advisory lock
 * functions use 1 and 2 there, so no key that an application picks can collide with ours.
 */
typedef enum StoreLock
{
	STORE_LOCK_STREAM = 17701,
	STORE_LOCK_STREAM_QUEUE,
	STORE_LOCK_COUNTER,
	STORE_LOCK_CONSUMER,
	STORE_LOCK_PARTITION,
	STORE_LOCK_ARCHIVE,
	STORE_LOCK_SUBJECT,
	STORE_LOCK_SEAL,
	STORE_LOCK_CLAIM,
	STORE_LOCK_WORKERS,
	STORE_LOCK_RESTORE,
	STORE_LOCK_LISTS,
	STORE_LOCK_CUT,
} StoreLock;

/* A lock that is not released ends with the transaction, or with an aborted subtransaction. */
extern void store_lock(StoreLock kind, uint64 key, LOCKMODE mode);
extern bool store_try_lock(StoreLock kind, uint64 key, LOCKMODE mode);
extern bool store_holds_lock(StoreLock kind, uint64 key, LOCKMODE mode);
extern LOCKTAG store_lock_tag(Oid database, StoreLock kind, uint64 key);
extern void store_unlock(StoreLock kind, uint64 key, LOCKMODE mode);

/* Waits for those who now hold it in a conflicting mode, without making anybody wait in turn. */
extern void store_wait_for_holders(StoreLock kind, uint64 key, LOCKMODE mode);

#endif
