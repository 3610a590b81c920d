/*
 * failure.h
 *		Judging an error, and what is kept of it.
 */
#ifndef CONSUMER_FAILURE_H
#define CONSUMER_FAILURE_H

typedef enum Fault
{
	FAULT_PASSING,	   /* the same work may succeed later */
	FAULT_OF_FUNCTION, /* no event would get past it */
	FAULT_OF_EVENT,
} Fault;

/* Why an event or a consumer failed. */
typedef struct Failure
{
	text *sqlstate; /* NULL for no failure */
	text *message;
	int64 position; /* of the event, or 0 */
	text *key;		/* or NULL */
} Failure;

#define SCRUBBED_MESSAGE "this message was removed, as it may have quoted erased data"

/* As a message_id, this marks the one cancel that is the event's fault. */
#define EVENT_TIMED_OUT "event_store.reducer_timeout has passed"

extern bool is_event_timeout(const ErrorData *error);
extern Fault fault_of(const ErrorData *error);
extern void rethrow_if_passing(ErrorData *error);
extern Failure failure_of(int sqlstate, const char *message, int64 position, text *key);
extern Failure failure_from(const ErrorData *error, int64 position, text *key);

#endif
