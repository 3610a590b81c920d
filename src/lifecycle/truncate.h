/*
 * truncate.h
 *		Removing streams' earliest events, and keeping their effects.
 */
#ifndef LIFECYCLE_TRUNCATE_H
#define LIFECYCLE_TRUNCATE_H

#include "utils/hsearch.h"

#include "lifecycle/holds.h"

/* Cuts of one category's streams.  The caller has called erasures_begin, or taken its locks. */
typedef struct Truncation
{
	text *category;
	bool is_by_policy;

	Log log;
	bool has_readers;
	List *readers;
	List *cuts;
	HTAB *types;
	const Reader *failed_reader; /* after an error, these two say whose it was, or are NULL */
	text *failed_stream;
} Truncation;

/* Which of a stream's events are to go.  The first that is to stay ends the cut. */
typedef struct CutLimits
{
	int64 before_version;
	TimestampTz recorded_before;  /* either of these two lets an event go */
	TimestampTz given_ids_before; /* an event whose id the caller gave stays, if it is younger */
	int64 max_count;
} CutLimits;

typedef struct Cut
{
	text *stream;
	int64 count;
	int64 last_version;
	TimestampTz next_recorded_at; /* of the first event that stays, or DT_NOEND */
	bool has_more;				  /* than max_count */
	Hold hold;
} Cut;

extern void truncation_start(Truncation *truncation, text *category, bool is_by_policy);
extern Cut truncation_add(Truncation *truncation, text *stream, CutLimits limits);
extern void truncation_finish(Truncation *truncation);

#endif
