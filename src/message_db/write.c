/*
 * write.c
 *		write_message and stream_version.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/snapmgr.h"

#include "core/errors.h"
#include "message_db/message_db.h"
#include "append/append.h"
#include "core/wrap.h"

/* Message DB's functions are volatile: each call sees what came before it in the statement. */
static int64
current_version(text *stream, Snapshot snapshot)
{
	int64 version;
	Log log;

	snapshot = RegisterSnapshot(snapshot);
	log_open(&log, AccessShareLock);
	version = stream_version(&log, stream, snapshot);
	log_close(&log);
	UnregisterSnapshot(snapshot);
	return version;
}

static int
errmessages_table(char field, const char *name)
{
	err_generic_string(PG_DIAG_SCHEMA_NAME, "message_store");
	err_generic_string(PG_DIAG_TABLE_NAME, "messages");
	return err_generic_string(field, name);
}

static text *
required_column(FunctionCallInfo fcinfo, int number, const char *column)
{
	if (PG_ARGISNULL(number))
		ereport(ERROR, errcode(ERRCODE_NOT_NULL_VIOLATION),
				errmsg("null value in column \"%s\" of relation \"messages\" violates not-null "
					   "constraint",
					   column),
				errmessages_table(PG_DIAG_COLUMN_NAME, column));
	return PG_GETARG_TEXT_PP(number);
}

/* If the version was right, it can only have been the id. */
static void
refuse_write(const StreamAppend *append, int64 expected_position, int64 version_found)
{
	if (append->expected_version != ANY_VERSION && append->expected_version != version_found)
		ereport(ERROR, errcode(ERRCODE_RAISE_EXCEPTION),
				errmsg("Wrong expected version: %lld (Stream: %s, Stream Version: %lld)",
					   (long long) expected_position, shown_text(append->stream),
					   (long long) version_found - 1));
	ereport(ERROR, errcode(ERRCODE_UNIQUE_VIOLATION),
			errmsg("duplicate key value violates unique constraint \"messages_id\""),
			errdetail("Key (id)=(%s) already exists.", id_to_cstring(&append->events->id)),
			errmessages_table(PG_DIAG_CONSTRAINT_NAME, "messages_id"));
}

static void
write_message(StreamAppend *append, int64 expected_position)
{
	MemoryContext caller = CurrentMemoryContext;
	const Scope *scope = caller_scope(LEVEL_WRITE);
	StreamAppend **volatile written = NULL;

	PG_TRY();
	{
		written = append_write(append, 1, POSITIONS_BY_STREAM, scope);
	}
	PG_CATCH();
	{
		if (geterrcode() != ERRCODE_WRONG_EXPECTED_VERSION && geterrcode() != ERRCODE_EVENT_ID_USED)
			PG_RE_THROW();
		MemoryContextSwitchTo(caller);
		FlushErrorState();

		/* An id can turn out to be used after the event has been given its place. */
		refuse_write(append, expected_position,
					 append->position != 0 ? append->version - 1 : append->version);
	}
	PG_END_TRY();

	/* An exact retry, which Message DB refuses. */
	if (written == NULL)
		refuse_write(append, expected_position,
					 current_version(append->stream, GetLatestSnapshot()));
	append_finish(written, 1);
}

PG_FUNCTION_INFO_V1(es_message_db_write_message);
Datum
es_message_db_write_message(PG_FUNCTION_ARGS)
{
	Event event = NEW_EVENT;
	StreamAppend append = {.expected_version = ANY_VERSION, .events = &event, .count = 1};
	int64 expected = PG_ARGISNULL(5) ? 0 : PG_GETARG_INT64(5);
	char *id;

	require_right_to("append", "write");
	append.stream = required_column(fcinfo, 1, "stream_name");
	event.type = required_column(fcinfo, 2, "type");
	id = text_to_cstring(required_column(fcinfo, 0, "id"));
	event_give_id(&event, *DatumGetUUIDP(DirectFunctionCall1(uuid_in, CStringGetDatum(id))));
	event.data = (struct varlena *) json_wrap(PG_ARGISNULL(3) ? NULL : PG_GETARG_JSONB_P(3));
	if (!PG_ARGISNULL(4))
		event.metadata = (struct varlena *) json_wrap(PG_GETARG_JSONB_P(4));

	/* A position that no stream can have stands for a version that none can have. */
	if (!PG_ARGISNULL(5))
		append.expected_version =
			expected < -1 || expected > MAX_POSITION ? PG_INT64_MAX : expected + 1;

	write_message(&append, expected);
	PG_RETURN_INT64(append.version - 1);
}

PG_FUNCTION_INFO_V1(es_message_db_stream_version);
Datum
es_message_db_stream_version(PG_FUNCTION_ARGS)
{
	text *stream;
	int64 version;

	require_right_to("stream_version", "read");
	stream = scope_require(caller_scope(LEVEL_READ), PG_GETARG_TEXT_PP(0));
	version = current_version(stream, GetTransactionSnapshot());
	if (version == 0)
		PG_RETURN_NULL();
	PG_RETURN_INT64(version - 1);
}
