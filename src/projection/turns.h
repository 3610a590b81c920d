/*
 * turns.h
 *		Making a handler's partitions take turns while they get in each other's way.
 */
#ifndef PROJECTION_TURNS_H
#define PROJECTION_TURNS_H

/* Returns true if the transaction has the consumer to itself.  Call it before taking other locks. */
extern bool turn_take(int32 consumer);

/* Like attempt.  If the work has to wait for another transaction, it is undone and *gave_way set. */
extern ErrorData *attempt_giving_way(int32 consumer, void (*work)(void *arg), void *arg,
									 bool *gave_way);

#endif
