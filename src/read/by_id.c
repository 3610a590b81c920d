/*
 * by_id.c
 *		Finding an event's position from its id.
 *
 * An id that the caller gave is in the live events' index or in the archive's.  One that the store
 * generated is in neither, and carries its position.
 */
#include "postgres.h"

#include "archive/directory.h"
#include "log/scan.h"
#include "read/by_id.h"

int64
candidate_position_of_id(Log *log, const pg_uuid_t *id, Snapshot snapshot)
{
	int64 position = log_position_of_given_id(&log->events, id, snapshot);
	Table ids;

	if (position != 0)
		return position;
	store_table_open(&ids, &archived_ids, AccessShareLock);
	position = archived_position_of_id(&ids, id, snapshot);
	store_table_close(&ids);
	return position != 0 ? position : position_in_id(id);
}
