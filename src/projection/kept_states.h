/*
 * kept_states.h
 *		What truncated events have left of a reducer's keys.
 */
#ifndef PROJECTION_KEPT_STATES_H
#define PROJECTION_KEPT_STATES_H

#include "model/model.h"

typedef enum KeptKind
{
	KEPT_NOTHING = 0,
	KEPT_STATE = 'k', /* a replay starts from the state at the cut */
	KEPT_LOST = 'l',  /* the key's row is right, but cannot be replayed */
	KEPT_VOID = 'v',  /* a lost key that had to be replayed all the same, and so has no row */
} KeptKind;

typedef struct KeptState
{
	int32 consumer;
	const text *key;
	KeptKind kind;
	int64 position;
	int64 version;
	TimestampTz recorded_at;
	text *state;
	ItemPointerData row;
} KeptState;

extern KeptState kept_state_find(int32 consumer, const text *key, Snapshot snapshot);
extern bool kept_states_exist(int32 consumer);
extern void kept_state_save(KeptState *kept);
extern void kept_state_remove(int32 consumer, const text *key);
extern void kept_states_remove_all(int32 consumer);
extern void kept_states_copy(int32 from, int32 to);
extern void kept_states_replace(int32 consumer, int32 from);

/* For a key, or NULL for all, that has nothing kept. */
extern void partial_follows_allow(int32 consumer, const text *key, int64 through);
extern bool partial_follow_is_allowed(int32 consumer, const text *key, int64 position);

/* Gives a replay its first rows, among the staged ones. */
extern void kept_state_stage(int32 consumer, const text *key);
extern void kept_states_stage_all(int32 consumer);

/* Call these as the projection's owner. */
extern text *kept_text_of_row(Model *model, Row row);
extern Row kept_text_to_row(Oid table, const text *state);

#endif
