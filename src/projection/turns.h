/*
 * turns.h
 *		Making a handler's partitions take turns while they get in each other's way.
 */
#ifndef PROJECTION_TURNS_H
#define PROJECTION_TURNS_H

/* Returns true if the transaction has the consumer to itself.  Call it before taking other locks. */
extern bool turn_take(int32 consumer);

extern void turn_note_contention(int32 consumer);

#endif
