/*
 * erasure_counts.h
 *		Counting how often forget has changed each stream.
 */
#ifndef STATE_ERASURE_COUNTS_H
#define STATE_ERASURE_COUNTS_H

#include "utils/snapshot.h"

extern int64 erasure_count(text *stream, Snapshot snapshot);
extern void erasure_count_raise(text *stream);

/* Whether a state that was read after so many erasures may be saved.  Warns if not. */
extern bool state_outlives_erasures(text *stream, int64 erasures);

#endif
