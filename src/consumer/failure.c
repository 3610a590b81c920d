/*
 * failure.c
 *		Judging an error, and what is kept of it.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "utils/builtins.h"

#include "consumer/failure.h"

/* A message may quote a whole event. */
#define MAX_MESSAGE_BYTES 4000

/* By content, since an error that is raised and caught again is a copy. */
bool
is_event_timeout(const ErrorData *error)
{
	return error->message_id != NULL && strcmp(error->message_id, EVENT_TIMED_OUT) == 0;
}

Fault
fault_of(const ErrorData *error)
{
	if (is_event_timeout(error))
		return FAULT_OF_EVENT;
	if (error->sqlerrcode == ERRCODE_LOCK_NOT_AVAILABLE ||
		error->sqlerrcode == ERRCODE_OBJECT_IN_USE)
		return FAULT_PASSING;

	switch (ERRCODE_TO_CATEGORY(error->sqlerrcode))
	{
		case ERRCODE_CONNECTION_EXCEPTION:
		case ERRCODE_TRANSACTION_ROLLBACK:
		case ERRCODE_INSUFFICIENT_RESOURCES:
		case ERRCODE_OPERATOR_INTERVENTION:
		case ERRCODE_SYSTEM_ERROR:
			return FAULT_PASSING;
		case ERRCODE_SYNTAX_ERROR_OR_ACCESS_RULE_VIOLATION:
		case ERRCODE_INVALID_SCHEMA_NAME:
		case ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE:
			return FAULT_OF_FUNCTION;
		default:
			return FAULT_OF_EVENT;
	}
}

/* Such an error says nothing of the work, so it must not be recorded.  NULL is no error. */
void
rethrow_if_passing(ErrorData *error)
{
	if (error != NULL && fault_of(error) == FAULT_PASSING)
		ReThrowError(error);
}

Failure
failure_of(int sqlstate, const char *message, int64 position, text *key)
{
	int length = pg_mbcliplen(message, (int) strlen(message), MAX_MESSAGE_BYTES);

	return (Failure){cstring_to_text(unpack_sql_state(sqlstate)),
					 cstring_to_text_with_len(message, length), position, key};
}

Failure
failure_from(const ErrorData *error, int64 position, text *key)
{
	const char *message = error->message ? error->message : "unknown error";

	if (error->detail != NULL)
		message = psprintf("%s: %s", message, error->detail);
	return failure_of(error->sqlerrcode, message, position, key);
}
