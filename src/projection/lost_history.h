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
extern void history_require_for_live(const Projection *projection, const Projection *earlier);
extern void history_require_for_rebuild(const Projection *projection);
extern void history_require_for_key(const Projection *projection, const ParkedKey *parked);

/* The position is that of the event which makes the key follow the stream. */
extern bool may_follow_truncated(const Projection *projection, const text *key, const text *stream,
								 int64 position);
[[noreturn]] extern void refuse_lost_key(const Projection *projection, const text *key);

#endif
