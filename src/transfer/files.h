/*
 * files.h
 *		Appending the rows of files.
 */
#ifndef TRANSFER_FILES_H
#define TRANSFER_FILES_H

#include "utils/jsonb.h"

#include "append/rows.h"

/* The fields of an event, as a file gives them. */
typedef struct FileRow
{
	Datum values[EVENT_FIELD_COUNT];
	bool nulls[EVENT_FIELD_COUNT];
} FileRow;

extern Jsonb *json_in_line(const TupleTableSlot *cells);
extern FileRow row_from_json(Jsonb *line);
extern bool append_file_row(Loader *loader, FileRow row);

/* What a trigger returns for a row that COPY is to count. */
#define RETURN_ROW_AS_GIVEN() PG_RETURN_POINTER(((TriggerData *) fcinfo->context)->tg_trigtuple)

#endif
