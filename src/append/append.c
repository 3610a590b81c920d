/*
 * append.c
 *		The one way that events are written.
 *
 * A call checks all its input, takes its streams in name order and writes to each, and only then
 * does what may wait for other transactions or run users' code.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "tcop/utility.h"
#include "utils/builtins.h"

#include "append/activation.h"
#include "append/append.h"
#include "append/insert.h"
#include "core/append_stats.h"
#include "core/errors.h"
#include "core/text.h"
#include "types/personal.h"
#include "types/predicate.h"

AfterAppendHook after_append_hook;
const char *appends_forbidden;

typedef struct Call
{
	Writer writer;
	const Scope *scope;
	const Catalog *catalog;
	List *withheld;					  /* the protected values of what was written */
	const StreamAppend *written;	  /* any one append that was written */
	const StreamAppend *retried;	  /* any one that was found to be a retry */
	const StreamAppend *failed_check; /* the first check without events that failed */
} Call;

static int
compare_streams(const void *a, const void *b)
{
	const StreamAppend *left = *(StreamAppend *const *) a;
	const StreamAppend *right = *(StreamAppend *const *) b;
	int order = text_compare(left->stream, right->stream);

	/* Appends to one stream keep the order that they were given in. */
	return order != 0 ? order : (left > right) - (left < right);
}

static bool
version_is_as_expected(const StreamAppend *append)
{
	return (append->expected_version == ANY_VERSION ||
			append->expected_version == append->version) &&
		   (!append->must_exist || append->version > 0);
}

static void
refuse_version(const StreamAppend *append)
{
	char *expected = append->expected_version == ANY_VERSION
						 ? "at least 1"
						 : psprintf("%lld", (long long) append->expected_version);

	count_contention(COUNTER_CONFLICTS, append->stream);
	ereport(
		ERROR, errcode(ERRCODE_WRONG_EXPECTED_VERSION),
		errmsg("stream \"%s\" is at version %lld, expected %s", text_to_cstring(append->stream),
			   (long long) append->version, expected),
		errhint("Read the stream again, decide again, and retry with the version that you read."));
}

void
refuse_closed(const Stream *stream)
{
	ereport(ERROR, errcode(ERRCODE_STREAM_CLOSED),
			stream->status == STREAM_CLOSED
				? errmsg("stream \"%s\" is closed", text_to_cstring(stream->name))
				: errmsg("stream \"%s\" is deleted", text_to_cstring(stream->name)),
			errhint("Its name cannot be used again. Append to a new stream."));
}

static void
check_version(Call *call, StreamAppend *append, Claim *claim)
{
	if (version_is_as_expected(append))
	{
		claim_require_seen(&call->writer.log, claim);
		claim_hold(&call->writer.log, claim);
	}
	else if (call->failed_check == NULL)
		call->failed_check = append; /* no error yet: a retry still gets its first answer */
}

/* The checks in a retried call passed the first time, whatever has been appended since. */
static void
repeat_checked_versions(StreamAppend *appends, int count)
{
	for (int i = 0; i < count; i++)
		if (appends[i].count == 0 && appends[i].expected_version != ANY_VERSION)
			appends[i].version = appends[i].expected_version;
}

static void
write_events(Call *call, StreamAppend *append, Claim *claim)
{
	bool acceptable = claim->stream.status == STREAM_OPEN && version_is_as_expected(append);

	/* A retry would find the stream beyond the version that it expects. */
	if ((!acceptable || (append->expected_version == ANY_VERSION && append->version > 0)) &&
		answer_retry(&call->writer.log, append, !acceptable, call->scope))
	{
		call->retried = append;
		count_one(COUNTER_RETRIES);
		return;
	}
	if (claim->stream.status != STREAM_OPEN)
		refuse_closed(&claim->stream);
	if (!acceptable)
		refuse_version(append);

	/* Only now, so that a retry is not held to rules that came after its first attempt. */
	if (!append->has_erased_values)
		require_valid_data(call->catalog, append->events, append->count);
	call->withheld =
		list_concat(call->withheld, personal_withhold(call->catalog, append->events, append->count,
													  append->has_erased_values));

	claim_require_seen(&call->writer.log, claim);
	writer_append(&call->writer, claim, append->events, append->count);
	CommandCounterIncrement();
	Assert(append->events[0].version == append->version + 1);
	Assert(claim->stream.version == append->version + append->count);
	append->version = claim->stream.version;
	append->position = append->events[append->count - 1].position;
	call->written = append;
	count_append(append->count);
	if (append->known != NULL)
		*append->known = claim->stream;
}

static void
append_one(Call *call, StreamAppend *append)
{
	Claim claim = append->known != NULL && append->known->exists
					  ? stream_claim_again(&call->writer.log, append->known)
					  : stream_claim(&call->writer.log, append->stream, append->expected_version);

	append->version = claim.stream.version;
	if (append->count == 0)
		check_version(call, append, &claim);
	else
		write_events(call, append, &claim);
	claim_release(&claim);
}

void
require_right_to_append(const char *command, const char *action)
{
	PreventCommandIfReadOnly(command);
	PreventCommandIfParallelMode(command);
	PreventCommandDuringRecovery(command);
	if (appends_forbidden != NULL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot %s %s", action, appends_forbidden),
				errdetail("Replaying the events would append again."),
				errhint("Append from a handler that has no reset function."));
}

static void
check_input(Call *call, StreamAppend *append)
{
	(void) scope_require(call->scope, append->stream);
	validate_append(append);
	for (int i = 0; i < append->count; i++)
		if (append->events[i].tags != NULL)
			writer_allow_tags(&call->writer);
}

/* Streams are always taken in name order.  To write in another, they have to be held first. */
static void
restore_given_order(Call *call, StreamAppend **ordered, StreamAppend *appends, int count)
{
	int in_place = 0;

	while (in_place < count && ordered[in_place] == &appends[in_place])
		in_place++;
	if (in_place == count)
		return;

	for (int i = 0; i < count; i++)
		if (i == 0 || !text_equal(ordered[i]->stream, ordered[i - 1]->stream))
		{
			Claim claim = stream_claim(&call->writer.log, ordered[i]->stream, ANY_VERSION);

			claim_hold(&call->writer.log, &claim);
			claim_release(&claim);
		}
	for (int i = 0; i < count; i++)
		ordered[i] = &appends[i];
}

/*
 * The first half of append_all.  Returns the appends in order of position, or NULL if it had nothing
 * to write.
 */
StreamAppend **
append_write(StreamAppend *appends, int count, PositionOrder order, const Scope *scope)
{
	StreamAppend **ordered = palloc(count * sizeof(StreamAppend *));
	Call call = {.scope = scope};

	append_require_writable();
	writer_open(&call.writer);
	call.catalog = catalog_get();
	for (int i = 0; i < count; i++)
	{
		check_input(&call, &appends[i]);
		ordered[i] = &appends[i];
	}
	qsort(ordered, count, sizeof(StreamAppend *), compare_streams);

	store_prepare_to_append(&call.writer.log);
	if (order == POSITIONS_AS_GIVEN)
		restore_given_order(&call, ordered, appends, count);
	for (int i = 0; i < count; i++)
	{
		append_one(&call, ordered[i]);
		Assert(!stream_is_claimed(ordered[i]->stream));
	}

	if (call.retried != NULL && call.written != NULL)
		refuse_used_id(&call.retried->events[0].id,
					   "Some of the appends were made before, and others are new.");
	if (call.retried != NULL)
		repeat_checked_versions(appends, count);
	else if (call.failed_check != NULL)
		refuse_version(call.failed_check);

	writer_index_pending(&call.writer);
	for (int i = 0; call.writer.pending_events != NIL && i < count; i++)
		refuse_ids_outside_index(&call.writer.log, &appends[i], scope);
	personal_store(call.withheld);
	writer_close(&call.writer);
	return call.written != NULL ? ordered : NULL;
}

/* The second half, for what append_write returned. */
void
append_finish(StreamAppend **written, int count)
{
	if (written != NULL && after_append_hook != NULL)
		after_append_hook(written, count);
}

/* All or nothing, in the caller's transaction.  Allocates in the current memory context. */
void
append_all(StreamAppend *appends, int count, const Scope *scope)
{
	append_finish(append_write(appends, count, POSITIONS_BY_STREAM, scope), count);
}

/* Makes the streams this transaction's, as an append would. */
void
hold_streams(List *streams)
{
	StreamAppend *holds = palloc(list_length(streams) * sizeof(StreamAppend));

	for (int i = 0; i < list_length(streams); i++)
		holds[i] = (StreamAppend){.stream = list_nth(streams, i), .expected_version = ANY_VERSION};
	append_all(holds, list_length(streams), NULL);
}
