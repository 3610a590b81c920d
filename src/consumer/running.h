/*
 * running.h
 *		The projections whose code this backend is in the middle of.
 */
#ifndef CONSUMER_RUNNING_H
#define CONSUMER_RUNNING_H

/* Calls nest: a handler may append, and that may run an inline reducer. */
typedef struct RunningCode
{
	int32 consumer;
	int32 identity; /* differs in a rebuild; see consumer_identity */
	bool may_write; /* false in a reducer or a key function */
	Oid table;		/* its read model, while the store runs a statement on that */
	const struct RunningCode *outer;
} RunningCode;

/* The innermost call, or NULL.  Whoever sets it puts the old value back, after an error too. */
extern const RunningCode *running_code;

#define RUNNING_CODE(of, may_write, table) \
	((RunningCode) {(of)->id, consumer_identity(of), may_write, table, running_code})

extern void require_not_running(int32 consumer, const text *name);

#endif
