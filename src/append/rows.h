/*
 * rows.h
 *		For the triggers that turn the rows of an INSERT or a COPY into appends.
 */
#ifndef APPEND_ROWS_H
#define APPEND_ROWS_H

#include "commands/trigger.h"

#include "log/event.h"

extern const char *const event_field_names[EVENT_FIELD_COUNT];

extern TriggerData *require_row_trigger(FunctionCallInfo fcinfo, const char *view);

/* This keeps what it knows of the statement in the trigger's fn_extra. */
extern Event append_row(FmgrInfo *trigger, const Datum *values, const bool *nulls);

static inline bool
no_row_appended_yet(const FmgrInfo *trigger)
{
	return trigger->fn_extra == NULL;
}

#endif
