/*
 * erased_keys.h
 *		Keys that have yet to be rebuilt without the data that was erased from their events.
 */
#ifndef CONSUMER_ERASED_KEYS_H
#define CONSUMER_ERASED_KEYS_H

#include "datatype/timestamp.h"

#include "access/scope.h"

typedef enum ErasureStatus
{
	ERASURE_NONE,
	ERASURE_WAITING, /* readers may still see the data in its row */
	ERASURE_ROW_REMOVED,
} ErasureStatus;

extern ErasureStatus erased_key_status(int32 consumer, const text *key);
extern text *erased_key_after(int32 consumer, const text *key, TimestampTz *retry_at);
extern bool erased_keys_are_waiting(int32 consumer, const Scope *scope);

/* Needs the consumer's exclusive lock. */
extern void erased_key_set(int32 consumer, const text *key, ErasureStatus status,
						   TimestampTz retry_at);

#endif
