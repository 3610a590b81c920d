/*
 * view_lookups.h
 *		Turning conditions on the events view into the candidates of a cursor.
 */
#ifndef READ_VIEW_LOOKUPS_H
#define READ_VIEW_LOOKUPS_H

#include "read/cursor.h"
#include "read/view_narrowing.h"

/* A condition whose values are known.  None of them is NULL. */
typedef struct Lookup
{
	Subject subject;
	int strategy;
	List *keys;
	Oid type;
	Datum *values;
	int count;
} Lookup;

/* The definitions of indexes, which are read when first needed and kept for rescans. */
typedef struct Indexes Indexes;

extern Indexes *indexes_unread(void);

/* The cursor has this filter.  The values need to last only for the call. */
extern void narrow_by_lookups(EventCursor *cursor, const EventFilter *filter, List *lookups,
							  Indexes *indexes);

#endif
