/*
 * by_id.h
 *		Finding an event's position from its id.
 */
#ifndef READ_BY_ID_H
#define READ_BY_ID_H

#include "log/tables.h"

/* If the snapshot shows an event with the id, it is there.  Another event, or none, may be too. */
extern int64 candidate_position_of_id(Log *log, const pg_uuid_t *id, Snapshot snapshot);

#endif
