/*
 * view_plan.h
 *		Planning the foreign scan behind the events view.
 */
#ifndef READ_VIEW_PLAN_H
#define READ_VIEW_PLAN_H

#include "foreign/fdwapi.h"

extern void view_scan_set_planning(FdwRoutine *routine);

#endif
