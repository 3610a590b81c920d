/*
 * saved_snapshots.h
 *		The snapshots that applications save and load.
 */
#ifndef STATE_SAVED_SNAPSHOTS_H
#define STATE_SAVED_SNAPSHOTS_H

/* Waits for transactions that are saving one, and makes later ones wait for ours. */
extern void saved_snapshots_remove(text *stream);

/* Lets none be saved until the commit.  Returns the highest version that has one, or 0. */
extern int64 saved_snapshots_lock(text *stream);

#endif
