/*
 * redaction.h
 *		Events that have had values replaced by nulls.
 */
#ifndef LOG_REDACTION_H
#define LOG_REDACTION_H

#include "utils/array.h"

#include "log/event.h"

enum
{
	REDACTED_POSITION,
	REDACTED_CONTENT_DIGEST,
	REDACTED_FIELDS,
	REDACTED_COLUMN_COUNT
};

extern TableSpec redacted_events;

/* A dotted path that starts with data or metadata. */
typedef struct EventPath
{
	text *written;
	bool is_in_data;
	List *keys; /* below that */
} EventPath;

extern List *event_paths(ArrayType *fields);
extern Event *event_with_nulls(const Event *event, List *paths);

/* A list of EventPath, which is NIL if the event has not been redacted. */
extern List *redacted_paths(int64 position, Snapshot snapshot);

/* The digest is ignored if the event has been redacted before. */
extern void redaction_record(int64 position, Datum content_digest, ArrayType *fields);

/* Returns false if the event is not a live one. */
extern bool live_event_rewrite(const Event *event);

#endif
