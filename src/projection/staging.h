/*
 * staging.h
 *		Rows that are being rebuilt, out of readers' sight.
 */
#ifndef PROJECTION_STAGING_H
#define PROJECTION_STAGING_H

#include "core/table.h"
#include "model/model.h"

typedef struct Staging
{
	int32 consumer;
	Table table;
	Oid row_type;
	FmgrInfo input;
	FmgrInfo output;
} Staging;

typedef struct StagedRow
{
	Row row;			 /* or NULL */
	int64 changed_by;	 /* the position of the event to blame if the table rejects the row */
	ItemPointerData tid; /* invalid if nothing is stored */
} StagedRow;

extern void staging_open(Staging *staging, const Projection *projection);
extern StagedRow staging_fetch(Staging *staging, const text *key);
extern bool staging_has(Staging *staging, const text *key);
extern void staging_write(Staging *staging, const text *key, StagedRow *staged);
extern void staging_remove(Staging *staging, const text *key);
extern void staging_close(Staging *staging);

extern TableScan staged_keys_open(Staging *staging, const text *after);
extern text *staged_keys_next(TableScan *scan);
extern StagedRow staged_row_at(Staging *staging, TableScan *scan);

extern void staging_remove_all(int32 consumer);

#endif
