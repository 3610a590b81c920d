/*
 * durability.c
 *		Knowing that a commit will outlast a crash, and a failover to a synchronous standby.
 *
 * A commit can be visible before it is durable: it was asynchronous, or its wait for the standby was
 * cancelled or cut short by a restart.  Whoever tells a client about it has to make up for that.
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "access/xloginsert.h"
#include "catalog/pg_control.h"
#include "miscadmin.h"
#include "replication/syncrep.h"
#include "replication/walsender.h"
#include "replication/walsender_private.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "core/compat.h"
#include "core/durability.h"

#define LONGEST_POLL_MS 100

/* The session's own synchronous_commit cannot waive this: the commit may be somebody else's. */
static bool
standbys_have(XLogRecPtr lsn)
{
	int mode = synchronous_commit == SYNCHRONOUS_COMMIT_REMOTE_WRITE ? SYNC_REP_WAIT_WRITE
																	 : SYNC_REP_WAIT_FLUSH;
	bool have;

	if (max_wal_senders == 0 || SyncRepStandbyNames == NULL || SyncRepStandbyNames[0] == '\0')
		return true;

	/* A session that is waiting does not reload its settings, but the checkpointer does. */
	LWLockAcquire(SyncRepLock, LW_SHARED);
	have = lsn <= WalSndCtl->lsn[mode] || compat_sync_standbys_are_cleared(WalSndCtl);
	LWLockRelease(SyncRepLock);
	return have;
}

/* Neither waits nor fails. */
bool
wal_is_durable(XLogRecPtr lsn)
{
	return !XLogNeedsFlush(lsn) && standbys_have(lsn);
}

/*
 * Returns false at the deadline.  SyncRepWaitForLSN would not do, as it takes a cancel for leave to
 * go on, and the caller would then hand out what the standby lacks.  Nothing wakes us, so we poll,
 * at a tenth of the time waited so far.
 */
bool
wal_wait_until_durable(XLogRecPtr lsn, TimestampTz deadline)
{
	XLogFlush(lsn);
	for (long waited_ms = 0; !standbys_have(lsn);)
	{
		long poll_ms = Min(1 + waited_ms / 10, LONGEST_POLL_MS);

		if (GetCurrentTimestamp() >= deadline)
			return false;
		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, poll_ms,
						 WAIT_EVENT_SYNC_REP);
		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();
		waited_ms += poll_ms;
	}
	return true;
}

/*
 * For a call that may find its work done by an earlier attempt.  A commit waits for the disk and the
 * standbys only if the transaction has an id and has written WAL.  Given both, it waits just as the
 * first attempt would have, and for that attempt too, which comes earlier in WAL.
 */
void
commit_as_a_writer(void)
{
	char nothing = 0;

	(void) GetTopTransactionId();
	XLogBeginInsert();
	XLogRegisterData(&nothing, sizeof(nothing));
	(void) XLogInsert(RM_XLOG_ID, XLOG_NOOP);
}
