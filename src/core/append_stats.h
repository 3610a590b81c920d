/*
 * append_stats.h
 *		What appends have done and met with, for view stats.
 */
#ifndef CORE_APPEND_STATS_H
#define CORE_APPEND_STATS_H

#include "fmgr.h"

#include "core/append_stats_shared.h"

extern void count_one(Counter counter);
extern void count_append(int event_count);
extern void count_contention(Counter counter, const text *stream);
extern void list_hot_streams(FunctionCallInfo fcinfo, bool hide_names);

#endif
