/*
 * known_states.h
 *		The states that this backend has lately folded for lock_state.
 */
#ifndef STATE_KNOWN_STATES_H
#define STATE_KNOWN_STATES_H

#include "model/code.h"

/* A stretch of time in which no function and no consumer has changed. */
typedef struct Era
{
	uint64 function_changes;
	uint32 definition_changes;
} Era;

/* All that a stream's state depends on, besides its events. */
typedef struct StateBasis
{
	Era era; /* taken before the projection was read */
	int32 consumer;
	int64 fingerprint;
	int64 erasures;
} StateBasis;

typedef struct KnownState
{
	int64 version;	/* 0 if nothing is known */
	int64 position; /* of the event at that version */
	Row row;		/* or NULL */
} KnownState;

extern Era era_now(void);
extern bool era_lasts(Era era);

/* The row is a copy. */
extern KnownState known_state_find(const StateBasis *basis, text *stream, Snapshot snapshot);
extern void known_state_keep(const StateBasis *basis, const text *stream, KnownState state);

#endif
