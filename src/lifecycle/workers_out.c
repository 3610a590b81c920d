/*
 * workers_out.c
 *		Having the store to oneself, without its workers.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "append/append.h"
#include "consumer/running.h"
#include "core/lock.h"
#include "core/topic.h"
#include "lifecycle/workers_out.h"

void
keep_workers_out(const char *command)
{
	if (running_code != NULL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot call %s from a projection's code", command),
				errhint("Call it from a session of its own."));
	require_right_to_append(command, psprintf("call %s", command));

	/* The launcher sees this lock, so a worker that waits for us in turn is stopped. */
	topic_signal_at_end(TOPIC_DEFINITIONS);
	store_lock(STORE_LOCK_WORKERS, 0, AccessExclusiveLock);
}
