/*
 * append.h
 *		The one way that events are written.
 */
#ifndef APPEND_APPEND_H
#define APPEND_APPEND_H

#include "utils/jsonb.h"

#include "index/tag_query.h"
#include "log/stream.h"

#define ANY_VERSION (-1)

/* What one call asks of one stream. */
typedef struct StreamAppend
{
	text *stream;
	int64 expected_version;
	bool must_exist;
	Event *events; /* each started as NEW_EVENT; appending fills in the rest */
	int count;	   /* 0 only checks the version */
	Stream *known; /* if given, a write sets it; once it exists, it stands in for a probe */

	/* Its data was checked earlier, and forget has since put nulls in it, maybe for its subject. */
	bool has_erased_values;

	/* The answer. */
	int64 version;
	int64 position; /* of the last event, or 0 */
} StreamAppend;

#define NEW_EVENT ((Event) {.recorded_at = DT_NOBEGIN, .schema_version = 1})

static inline void
event_give_id(Event *event, pg_uuid_t id)
{
	event->id = id;
	event->flags |= EVENT_ID_GIVEN;
}

/* The scope is the caller's for writing, or NULL when the store appends on its own behalf. */
extern void append_all(StreamAppend *appends, int count, const Scope *scope);
extern void hold_streams(List *streams);
extern void refuse_closed(const Stream *stream);

/* append_all in steps, for a caller that may yet roll the events back. */
typedef enum PositionOrder
{
	POSITIONS_BY_STREAM,
	POSITIONS_AS_GIVEN,
} PositionOrder;

extern StreamAppend **append_write(StreamAppend *appends, int count, PositionOrder order,
								   const Scope *scope);
extern void append_finish(StreamAppend **written, int count);

/* Called at the end of an append_all that has written, with the appends in order of position. */
typedef void (*AfterAppendHook)(StreamAppend *const *appends, int count);
extern AfterAppendHook after_append_hook;

/* While this is set, appends are refused: "cannot append <reason>". */
extern const char *appends_forbidden;

/* Raises wherever an append would be refused, naming the command or the action in its place. */
extern void require_right_to_append(const char *command, const char *action);
#define append_require_writable() require_right_to_append("append", "append")

/* validate.c */
extern void require_few_tags(int count);
extern void require_small_enough(const char *what, Size size);
extern void validate_type(const Event *event);
extern void validate_append(StreamAppend *append);

/* printed_size.c */
extern Size printed_size(const Jsonb *json);

/* parse.c */
extern void parse_events(StreamAppend *append, Jsonb *events);
extern StreamAppend *parse_appends(Jsonb *appends, int *count);
extern StreamAppend *parse_events_with_streams(Jsonb *json, int *count);
extern struct varlena *parse_tags(const JsonbValue *value);

/* retry.c */
extern bool answer_retry(Log *log, StreamAppend *append, bool check_all_ids, const Scope *scope);
extern Event *event_with_id(Log *log, const pg_uuid_t *id, Snapshot snapshot);
extern void refuse_ids_outside_index(Log *log, const StreamAppend *append, const Scope *scope);

#endif
