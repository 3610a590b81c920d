/*
 * consumers.h
 *		Telling the consumers that events no longer read as they did.
 */
#ifndef LIFECYCLE_CONSUMERS_H
#define LIFECYCLE_CONSUMERS_H

#include "types/personal.h"

/* Keeps definitions and other erasures away until the commit. */
extern List *all_consumers(void);

/*
 * An erasure takes two steps.  While a cursor still returns the data, one of the first two functions
 * locks the consumers that may hold copies, and returns them.  Once the data is gone in this
 * transaction, consumers_clean removes the copies.
 *
 * The events are in order of stream name and then position.
 */
extern List *consumers_of_events(const ForgottenEvent *events, int64 count);
extern List *consumers_of_stream(text *stream);
extern void consumers_clean(List *affected_consumers);
extern void consumers_warn_of_copies(List *affected_consumers);

/* For when a new or changed upcaster of the type has been stored.  Appends are locked out. */
extern void consumers_note_upcaster(text *type);

#endif
