/*
 * functions.h
 *		Returning events from SQL functions.
 */
#ifndef READ_FUNCTIONS_H
#define READ_FUNCTIONS_H

#include "read/cursor.h"

extern void return_event(FunctionCallInfo fcinfo, const Event *event);
extern int64 return_events(FunctionCallInfo fcinfo, EventCursor *cursor, int64 max_count);

#endif
