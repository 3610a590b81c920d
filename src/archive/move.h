/*
 * move.h
 *		Choosing live events and moving them to the archive.
 */
#ifndef ARCHIVE_MOVE_H
#define ARCHIVE_MOVE_H

#include "log/names.h"

/* Start from MOVE_ALL, and narrow it. */
typedef struct Move
{
	TimestampTz recorded_until;
	const NameSet *categories;
	ArrayType *streams;
	int64 max_count;
	int64 max_bytes;
	bool stops_at_young; /* rather than search the rest of the log for imported events */

	/* No live event of the categories lies at or below this.  Moving raises it. */
	int64 position;

	/* The outcome. */
	int64 count;
	int64 bytes;
	bool was_cut_short;			/* by max_count or max_bytes */
	TimestampTz earliest_young; /* the time of the oldest event seen to be too young, or DT_NOEND */
} Move;

#define MOVE_ALL \
	((Move) {.recorded_until = DT_NOEND, \
			 .max_count = PG_INT64_MAX, \
			 .max_bytes = PG_INT64_MAX, \
			 .earliest_young = DT_NOEND})

/* The caller holds the archive lock. */
extern void move_to_archive(Move *move);
extern TimestampTz time_before(TimestampTz time, Datum age);

#endif
