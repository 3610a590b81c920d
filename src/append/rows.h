/*
 * rows.h
 *		Turning the rows of an INSERT, a COPY or an import into appends.
 */
#ifndef APPEND_ROWS_H
#define APPEND_ROWS_H

#include "commands/trigger.h"

#include "log/event.h"

extern const char *const event_field_names[EVENT_FIELD_COUNT];

/* What a run of appends in one transaction knows about the streams that it has written. */
typedef struct Loader Loader;

extern Loader *loader_create(MemoryContext memory);
extern bool loader_may_set_times(Loader *loader);
extern int64 loader_stream_version(Loader *loader, text *stream);
extern bool loader_append(Loader *loader, const Datum *values, const bool *nulls, Event *event);

/* For the row trigger of that view.  Returns the loader of the statement. */
extern Loader *begin_row_trigger(FunctionCallInfo fcinfo, const char *view);

static inline TupleTableSlot *
trigger_row(FunctionCallInfo fcinfo)
{
	return ((TriggerData *) fcinfo->context)->tg_trigslot;
}

#endif
