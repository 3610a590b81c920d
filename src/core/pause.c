/*
 * pause.c
 *		Named places at which a test can stop a process, to bring about a race.
 *
 * Where a superuser has turned event_store.pause_points on, a process stops at a pause point for
 * as long as another session of its database holds pg_advisory_lock(hashtext(name)).  As that is
 * an ordinary wait for a lock, pg_locks shows it, the isolation tester recognizes it, it can be
 * cancelled, and it ends with the session that caused it.
 */
#include "postgres.h"

#include "access/xact.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "storage/lock.h"
#include "storage/proc.h"

#include "core/pause.h"

/* What the advisory lock functions that take one bigint put in the last field of their tag. */
#define ONE_BIGINT_KEY 1

void
pause_while_locked(const char *name)
{
	int64 key = (int32) hash_bytes((const unsigned char *) name, (int) strlen(name));
	bool for_session = !IsTransactionState();
	int lock_timeout = LockTimeout;
	LOCKTAG tag;

	Assert(CritSectionCount == 0);
	SET_LOCKTAG_ADVISORY(tag, MyDatabaseId, (uint32) (key >> 32), (uint32) key, ONE_BIGINT_KEY);

	/* Workers have a short lock_timeout, and a pause must last until the test ends it. */
	LockTimeout = 0;
	PG_TRY();
	{
		(void) LockAcquire(&tag, ShareLock, for_session, false);
	}
	PG_FINALLY();
	{
		LockTimeout = lock_timeout;
	}
	PG_END_TRY();
	LockRelease(&tag, ShareLock, for_session);
}
