/*
 * lost_history.h
 *		Refusing the replays that would need truncated events.
 */
#ifndef PROJECTION_LOST_HISTORY_H
#define PROJECTION_LOST_HISTORY_H

#include "consumer/parking.h"
#include "projection/definition.h"

/* For a definition that starts with no rows of its own. */
extern void history_require_for_new(const Projection *projection);
extern void history_require_for_rebuild(const Projection *projection);
extern void history_require_for_key(const Projection *projection, const ParkedKey *parked);

extern bool key_has_lost_history(const ParkedKey *parked);
[[noreturn]] extern void refuse_lost_key(const Projection *projection, const text *key);

#endif
