/*
 * parking.h
 *		Keys that have been set aside after a failure, and events that have been given up on.
 */
#ifndef CONSUMER_PARKING_H
#define CONSUMER_PARKING_H

#include "consumer/checkpoint.h"

/* README.md has a diagram of these, and says how each is stored. */
typedef enum KeyState
{
	KEY_NOT_PARKED,		/* it stands where its partition does */
	KEY_FAILED,			/* it waits for retry or skip */
	KEY_RESTING,		/* like KEY_FAILED, but its subscription will try again by itself */
	KEY_RELEASED,		/* it is catching up with its partition */
	KEY_REBUILDING,		/* like KEY_RELEASED, but in a staged row, while readers see the old one */
	KEY_REBUILD_FAILED, /* like KEY_FAILED, but with a staged row */
} KeyState;

typedef struct Rest
{
	TimestampTz until;
	int partition;
	int attempts; /* since the key was last released */
} Rest;

/*
 * A parked key has a checkpoint of its own, resume_after, which stays behind while its partition
 * moves on.  Once released, it reads the log from there until it has caught up, and is removed.
 * The row belongs to whoever holds the lock of the key's partition.
 */
typedef struct ParkedKey
{
	int32 consumer;
	text *key;
	int64 unkeyed_position; /* 0, unless this stands for one event that no key was found for */
	KeyState state;
	int64 resume_after;
	int64 held_events; /* how many wait behind the one that failed */
	int attempts;
	TimestampTz failed_at;
	Failure failure; /* its key is not used */
	Rest rest;		 /* zeroes unless it is resting */
	ItemPointerData row;
} ParkedKey;

static inline bool
key_is_catching_up(const ParkedKey *parked)
{
	return parked->state == KEY_RELEASED || parked->state == KEY_REBUILDING;
}

static inline bool
key_is_staged(const ParkedKey *parked)
{
	return parked->state == KEY_REBUILDING || parked->state == KEY_REBUILD_FAILED;
}

/* Kept open across many look-ups, which cost nothing if the consumer has no such rows. */
typedef struct Parking
{
	int32 consumer;
	bool any_parked; /* only false is certain, for both of these */
	bool any_skipped;
	Table parked_keys;
	Table skips;
} Parking;

extern void parking_open(Parking *parking, int32 consumer);
extern ParkedKey *parking_find(Parking *parking, const text *key);
extern List *parking_released(Parking *parking, const Checkpoint *checkpoint, int from_slot,
							  int max_count);
extern ParkedKey *parking_next_to_retry(Parking *parking, int partition);
extern bool parking_is_skipped(Parking *parking, const Event *event, const text *key);
extern void parking_close(Parking *parking);

extern ParkedKey *parked_key_get(int32 consumer, text *key);
extern void parked_key_fail(ParkedKey *parked, Failure failure, int attempts);
extern void parked_key_rest(ParkedKey *parked, Failure failure, int attempts, Rest rest);
extern bool parked_key_release(ParkedKey *parked);
extern void parked_key_free(ParkedKey *parked);
extern void parked_key_save(ParkedKey *parked);
extern void parked_key_remove(ParkedKey *parked);
extern void parked_keys_remove_all(int32 consumer);

/* An event whose key function failed is parked alone, under its stream's name. */
extern void park_unkeyed_event(int32 consumer, const text *stream, Failure failure);
extern bool parking_is_unkeyed(Parking *parking, const Event *event);

/* These need the consumer's exclusive lock. */
extern int64 parking_release_key(int32 consumer, const text *key);
extern bool parking_skip(int32 consumer, int64 position, int64 *released_count);
extern void skips_copy(int32 from, int32 to, int64 after, int64 through);
extern void skip_record(int32 consumer, int64 position, const text *key, bool every_key);

#endif
