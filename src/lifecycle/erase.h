/*
 * erase.h
 *		Erasing values from events, and from all that they have fed.
 */
#ifndef LIFECYCLE_ERASE_H
#define LIFECYCLE_ERASE_H

#include "types/personal.h"

/* What is to go from one event. */
typedef struct Erasure
{
	ForgottenEvent event;
	const text *subject; /* whose protected values are meant, or NULL for anybody's */
	bool takes_all_protected;
	ArrayType *protected_fields; /* or NULL; as redact takes them, like the next */
	ArrayType *fields_in_log;
} Erasure;

/* Takes the locks that keep other erasures and removals off the same rows. */
extern void erasures_begin(const char *command);

/* A list of Erasure, in order of stream name and then position. */
extern void erasures_carry_out(List *erasures);

/* Without its protected values.  NULL if it is gone. */
extern Event *stored_event_at(int64 position, Snapshot snapshot);

#endif
