/*
 * by_id.h
 *		Finding an event's position from its id.
 */
#ifndef READ_BY_ID_H
#define READ_BY_ID_H

#include "archive/lookups.h"
#include "log/tables.h"

/* If the snapshot shows an event with the id, it is there.  Another event, or none, may be too. */
extern int64 candidate_position_of_id(Log *log, const pg_uuid_t *id, Snapshot snapshot);

/* The same among archived events, and those with a generated id before the position. */
extern int64 candidate_position_outside_index(ArchivedIds *ids, const pg_uuid_t *id, int64 before);

#endif
