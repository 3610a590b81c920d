/*
 * lookups.h
 *		Finding archived events by their tags, and by the ids that callers gave.
 */
#ifndef ARCHIVE_LOOKUPS_H
#define ARCHIVE_LOOKUPS_H

#include "index/list_change.h"
#include "log/event.h"

/* Enters events into both lists, or takes them out.  This needs the archive lock. */
typedef struct LookupChange
{
	ListChange *tags;
	ListChange *ids; /* its list's position says how far what 0.1.0 archived has been repacked */
	Table tag_rows;
	Table id_rows;
	MemoryContext scratch;
} LookupChange;

extern LookupChange *lookup_change_start(ChangeKind kind);
extern void lookup_change_add(LookupChange *change, const Event *event);
extern void lookup_change_finish(LookupChange *change);

typedef struct ArchivedIds
{
	Snapshot snapshot;
	PositionList *list;
	Chunks chunks; /* open if the list has blocks */
	Table rows;	   /* open if 0.1.0 has left any */

	/* What was last found. */
	int64 *positions;
	int count;
} ArchivedIds;

extern void archived_ids_open(ArchivedIds *ids, Snapshot snapshot);

/* Sets the positions at which an archived event may have been given this id. */
extern void archived_ids_find(ArchivedIds *ids, const pg_uuid_t *id);
extern void archived_ids_close(ArchivedIds *ids);

#endif
