/*
 * values_in_log.h
 *		Where the log has values that were written before their field was protected.
 */
#ifndef TYPES_VALUES_IN_LOG_H
#define TYPES_VALUES_IN_LOG_H

#include "log/event.h"
#include "types/catalog.h"

extern bool values_in_log_may_exist(void);

/* Notes the values that the stored event has in the clear for these protections. */
extern void values_in_log_note(const Event *stored, const List *protections);

/* NULL stands for all of the event's.  The caller holds the archive lock. */
extern void values_in_log_remove(int64 position, ArrayType *fields);

/* Is any value of the stored event still there for forget to erase? */
extern bool event_has_personal_values(const Catalog *catalog, const Event *stored,
									  bool may_be_noted);

#endif
