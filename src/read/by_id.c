/*
 * by_id.c
 *		Finding an event's position from its id.
 *
 * An id that the caller gave is in the live events' index or in the archive's list.  One that the store
 * generated is in neither, and carries its position.
 */
#include "postgres.h"

#include "log/scan.h"
#include "read/by_id.h"
#include "read/cursor.h"

static bool
is_at(int64 position, const pg_uuid_t *id, Snapshot snapshot)
{
	Event *event = position != 0 ? event_at(position, snapshot) : NULL;

	return event != NULL && memcmp(&event->id, id, UUID_LEN) == 0;
}

/* The list has only hashes.  Events are fetched here only to choose among several candidates. */
int64
candidate_position_outside_index(ArchivedIds *ids, const pg_uuid_t *id, int64 before)
{
	int64 generated = position_in_id(id) < before ? position_in_id(id) : 0;

	archived_ids_find(ids, id);
	if (ids->count == 0 || is_at(generated, id, ids->snapshot))
		return generated;
	for (int i = 1; i < ids->count; i++)
		if (is_at(ids->positions[i], id, ids->snapshot))
			return ids->positions[i];
	return ids->positions[0];
}

int64
candidate_position_of_id(Log *log, const pg_uuid_t *id, Snapshot snapshot)
{
	int64 position = log_position_of_given_id(&log->events, id, snapshot);
	ArchivedIds ids;

	if (position != 0)
		return position;
	archived_ids_open(&ids, snapshot);
	position = candidate_position_outside_index(&ids, id, PG_INT64_MAX);
	archived_ids_close(&ids);
	return position;
}
