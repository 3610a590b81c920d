/*
 * seal.h
 *		Storing the log's digest as the log grows.
 */
#ifndef AUDIT_SEAL_H
#define AUDIT_SEAL_H

#include "audit/digest.h"
#include "core/task.h"

typedef struct Seal
{
	int64 position; /* 0 for none */
	Digest digest;
	ItemPointerData row;
} Seal;

extern TableSpec stored_seals;

/* Takes the next row of a scan of that table. */
extern Seal seal_next(TableScan *scan);
extern Seal seal_last_through(Table *seals, int64 position, Snapshot snapshot);

extern TaskOutcome seal_run_task(const TaskSpec *task);

#endif
