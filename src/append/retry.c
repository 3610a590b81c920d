/*
 * retry.c
 *		Telling an exact retry from any other reuse of an event id.
 *
 * The caller has claimed the stream, so an earlier attempt has committed or aborted by now, or else
 * was made in this transaction.  The latest snapshot shows it at any isolation level.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"

#include "append/append.h"
#include "append/insert.h"
#include "core/durability.h"
#include "core/text.h"
#include "log/position_counter.h"
#include "read/by_id.h"
#include "read/cursor.h"
#include "types/personal.h"
#include "log/redaction.h"

static bool
same_id(const Event *a, const pg_uuid_t *b)
{
	return memcmp(&a->id, b, UUID_LEN) == 0;
}

/* The event at that position, if it has the id. */
static Event *
use_at(int64 position, const pg_uuid_t *id, Snapshot snapshot)
{
	Event *event =
		position != 0 && position <= counter_last_drawn() ? event_at(position, snapshot) : NULL;

	return event != NULL && same_id(event, id) ? event : NULL;
}

Event *
event_with_id(Log *log, const pg_uuid_t *id, Snapshot snapshot)
{
	return use_at(candidate_position_of_id(log, id, snapshot), id, snapshot);
}

static void
refuse_use(const Event *use, const Scope *scope)
{
	if (!scope_has(scope, use->stream))
		refuse_used_id(&use->id, NULL);
	refuse_used_id(&use->id, psprintf("It belongs to version %lld of stream \"%s\".",
									  (long long) use->version, text_to_cstring(use->stream)));
}

static bool
is_same_json(const void *a, const void *b)
{
	return DatumGetBool(DirectFunctionCall2(jsonb_eq, PointerGetDatum(a), PointerGetDatum(b)));
}

static bool
is_same_but_for_forgotten(const Event *sent, const Event *stored, Snapshot snapshot)
{
	return is_same_json(stored->data, sent->data) ||
		   ((stored->flags & EVENT_HAS_PROTECTED) &&
			is_same_json(stored->data, personal_as_remembered(sent, stored->position, snapshot)));
}

/* What has been forgotten or redacted since matches anything. */
static bool
is_same_data(const Event *sent, const Event *stored, Snapshot snapshot)
{
	return is_same_but_for_forgotten(sent, stored, snapshot) ||
		   is_same_but_for_forgotten(
			   event_with_nulls(sent, redacted_paths(stored->position, snapshot)), stored,
			   snapshot);
}

static bool
is_same_event(const StreamAppend *append, int index, const Event *stored, Snapshot snapshot)
{
	const Event *sent = &append->events[index];
	int flags = sent->flags | (index == 0 ? EVENT_FIRST_OF_APPEND : 0) |
				(index == append->count - 1 ? EVENT_LAST_OF_APPEND : 0);

	return stored != NULL && (stored->flags & ~EVENT_HAS_PROTECTED) == flags &&
		   (!(flags & EVENT_ID_GIVEN) || same_id(stored, &sent->id)) &&
		   text_equal(stored->type, sent->type) && is_same_data(sent, stored, snapshot);
}

/* If the events after that version are this very append, gives it their answer. */
static bool
repeats_append_after(StreamAppend *append, int64 version, Snapshot snapshot)
{
	EventFilter filter = ALL_EVENTS;
	EventCursor *cursor;
	int matched = 0;

	if (version < 0 ||
		(append->expected_version != ANY_VERSION && append->expected_version != version))
		return false;

	filter.stream = append->stream;
	filter.from_version = version + 1;
	filter.raw = true;
	cursor = cursor_open(&filter, snapshot);
	for (; matched < append->count; matched++)
	{
		const Event *stored = cursor_next(cursor);
		Event *sent = &append->events[matched];

		if (!is_same_event(append, matched, stored, snapshot))
			break;
		sent->id = stored->id;
		sent->recorded_at = stored->recorded_at;
		append->version = sent->version = stored->version;
		append->position = sent->position = stored->position;
	}
	cursor_close(cursor);
	return matched == append->count;
}

/*
 * Returns true if the append is an exact retry, and raises if it finds any other reuse of an id.
 * The first given id settles whether it is a retry.  An append that goes on to be written leaves
 * the rest to the unique index; one that is going to be refused has them checked here.
 */
bool
answer_retry(Log *log, StreamAppend *append, bool check_all_ids, const Scope *scope)
{
	Snapshot snapshot = NULL;
	bool is_retry = false;

	for (int i = 0; i < append->count && !is_retry && (snapshot == NULL || check_all_ids); i++)
	{
		pg_uuid_t id = append->events[i].id;
		Event *use;

		if (!(append->events[i].flags & EVENT_ID_GIVEN))
			continue;
		if (snapshot == NULL)
			snapshot = RegisterSnapshot(GetLatestSnapshot());
		use = event_with_id(log, &id, snapshot);
		if (use == NULL)
			continue;
		is_retry = text_equal(use->stream, append->stream) &&
				   repeats_append_after(append, use->version - i - 1, snapshot);
		if (!is_retry)
			refuse_use(use, scope);
	}
	UnregisterSnapshot(snapshot);
	if (is_retry)
		commit_as_a_writer();
	return is_retry;
}

/*
 * The unique index knows only the given ids of live events.  This covers the rest, once the append
 * is in that index.  An id that has left the index by then has been committed to the archive, and
 * so shows in a snapshot taken now.
 */
void
refuse_ids_outside_index(Log *log, const StreamAppend *append, const Scope *scope)
{
	Snapshot snapshot = NULL;
	ArchivedIds ids;

	for (int i = 0; i < append->count; i++)
	{
		const Event *event = &append->events[i];
		Event *use;

		if (!(event->flags & EVENT_ID_GIVEN))
			continue;
		if (snapshot == NULL)
		{
			snapshot = RegisterSnapshot(GetLatestSnapshot());
			archived_ids_open(&ids, snapshot);
		}
		use = use_at(candidate_position_outside_index(&ids, &event->id, event->position),
					 &event->id, snapshot);
		if (use != NULL)
			refuse_use(use, scope);
	}
	if (snapshot != NULL)
	{
		archived_ids_close(&ids);
		UnregisterSnapshot(snapshot);
	}
}
