/*
 * fed_keys.h
 *		Finding the keys that erased events have fed, and starting them again.
 */
#ifndef LIFECYCLE_FED_KEYS_H
#define LIFECYCLE_FED_KEYS_H

#include "projection/definition.h"
#include "types/personal.h"

/* What an erasure has to do with one consumer, which it has locked. */
typedef struct AffectedConsumer
{
	Consumer *consumer;
	Projection *projection; /* NULL for a subscription */
	bool is_resolved;
	bool is_followed;			   /* some of the streams may be */
	bool may_hold_personal_values; /* of a stream that is deleted */

	List *events;	 /* of ForgottenEvent; NIL if a stream is deleted */
	List *streams;	 /* that those are in, or that is deleted */
	List *keys;		 /* that they have fed, or will feed once erased */
	bool *had_a_key; /* for each of the events, with a key function */
} AffectedConsumer;

extern void fed_keys_find_before(AffectedConsumer *affected);
extern void fed_keys_find_after(AffectedConsumer *affected);
extern void fed_keys_restart(AffectedConsumer *affected);

#endif
