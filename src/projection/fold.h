/*
 * fold.h
 *		Applying one event to one key.
 */
#ifndef PROJECTION_FOLD_H
#define PROJECTION_FOLD_H

#include "projection/follows.h"
#include "projection/key_cursor.h"
#include "projection/row_cache.h"
#include "projection/sources.h"
#include "types/present.h"

typedef enum Step
{
	STEP_PREPARING,	   /* the store's own work, which no event is to blame for */
	STEP_FINDING_KEYS, /* running the key function */
	STEP_APPLYING,	   /* running the reducer or handler, or checking or writing its result */
	STEP_FLUSHING,	   /* writing the rows of many events */
} Step;

/* What was being done, for whoever catches an error and must tell whose fault it is. */
typedef struct Activity
{
	Step step;
	int64 position;			/* of the event that was read from the log */
	int64 applied_position; /* the same, or that of an earlier event of a newly followed stream */
	int follow_depth;		/* above 0 while such earlier events are applied */
	text *key;				/* for STEP_FINDING_KEYS, the stream */
} Activity;

typedef struct Fold
{
	Code *code;
	RowCache *rows;
	Activity *activity;
	Parking *parking;	  /* NULL if no event is ever skipped */
	Presenter *presenter; /* NULL if the events come upcast already */
	bool writes_each_event;
	bool may_have_void_keys; /* see kept_states.h */

	/* These are needed only by a projection that follows streams. */
	Snapshot snapshot;
	Follows follows;
	Sources *sources;
	KeyCursor *key_cursor; /* or NULL; it is told of newly followed streams */
} Fold;

/* The event must not be one that the key skips. */
extern void fold_apply(Fold *fold, CachedRow *cached, const Event *event);

static inline bool
fold_skips(const Fold *fold, const text *key, const Event *event)
{
	return fold->parking != NULL && fold->parking->any_skipped &&
		   parking_is_skipped(fold->parking, event, key);
}

#endif
