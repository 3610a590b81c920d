/*
 * personal.h
 *		Keeping protected values outside the log.
 */
#ifndef TYPES_PERSONAL_H
#define TYPES_PERSONAL_H

#include "utils/jsonb.h"

#include "log/event.h"
#include "types/catalog.h"

typedef struct ForgottenEvent
{
	text *stream;
	int64 version;
	int64 position;
} ForgottenEvent;

/*
 * Before events are written: takes the protected values out of them.  NIL if there are none.  Where a
 * subject may be lacking, the stream's name stands in for it.
 */
extern List *personal_withhold(const Catalog *catalog, Event *events, int count,
							   bool may_lack_subject);

/* After that: stores the values, and gives the events their data again.  This can wait for locks. */
extern void personal_store(List *withheld);

/* The data of an event with EVENT_HAS_PROTECTED, as it was written but for what is forgotten. */
extern Jsonb *personal_restore(const Event *stored, Snapshot snapshot);

/* What personal_restore would return now, had this event been written at that position. */
extern Jsonb *personal_as_remembered(const Event *sent, int64 position, Snapshot snapshot);

/* For an event that is kept to be appended later: checks its subjects, and counts as their writer. */
extern void personal_announce(const Catalog *catalog, const Event *event);

/* Such an event's data with nulls for the subject's values, or NULL if it has none of those. */
extern Jsonb *personal_without(const Catalog *catalog, const Event *event, const text *subject);

/* Waits for the open transactions that have stored values of the subject, and holds up none. */
extern void personal_wait_for_writers(const text *subject);
extern ForgottenEvent *personal_events_of(const text *subject, int64 *count);

/* NULL stands for every subject.  The caller holds the archive lock. */
extern void personal_erase(int64 position, const text *subject);

#endif
