/*
 * personal.h
 *		Keeping protected values outside the log.
 */
#ifndef TYPES_PERSONAL_H
#define TYPES_PERSONAL_H

#include "utils/jsonb.h"

#include "core/text.h"
#include "log/event.h"
#include "types/catalog.h"

typedef struct ForgottenEvent
{
	text *stream;
	int64 version;
	int64 position;
} ForgottenEvent;

/* Whose values a call is about.  Without a path or a tenant, they may be under any. */
typedef struct Subject
{
	text *name;
	text *path;
	text *tenant;
} Subject;

static inline bool
protection_is_under(const Protection *protection, const text *subject_path)
{
	return subject_path == NULL ||
		   (protection->subject_path != NULL && text_equal(protection->subject_path, subject_path));
}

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
extern Jsonb *personal_without(const Catalog *catalog, const Event *event, const Subject *subject);

/* Waits for the open transactions that have stored values of the subject, and holds up none. */
extern void personal_wait_for_writers(const text *subject);

/* Whose the protection says that the event's values are.  The stream's name stands in for none. */
extern text *personal_subject_in(const Event *event, JsonbValue *tree,
								 const Protection *protection);

/* The stored event's data, with only that subject's values put back. */
extern Jsonb *personal_restore_subject(const Event *stored, const text *subject, Snapshot snapshot);

/* Erases the values at these paths from those of one subject, or with NULL from everybody's. */
extern void personal_redact(const Event *stored, const text *subject, List *paths);

/* NULL stands for every subject.  The caller holds the archive lock. */
extern void personal_erase(int64 position, const text *subject);

extern bool personal_values_exist(int64 position);

#endif
