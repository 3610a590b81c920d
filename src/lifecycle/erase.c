/*
 * erase.c
 *		Erasing values from events, and from all that they have fed: forget's second half, and redact.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "append/append.h"
#include "archive/directory.h"
#include "archive/rewrite.h"
#include "audit/digest.h"
#include "consumer/consumer.h"
#include "core/arguments.h"
#include "core/durability.h"
#include "core/fields.h"
#include "index/listing.h"
#include "lifecycle/consumers.h"
#include "lifecycle/erase.h"
#include "log/redaction.h"
#include "state/erasure_counts.h"
#include "state/saved_snapshots.h"
#include "timer/erase.h"
#include "types/values_in_log.h"

#define MAX_REDACTED_FIELDS 256

void
erasures_begin(const char *command)
{
	PreventCommandIfReadOnly(command);
	definitions_wait_out();

	/* This keeps events from moving meanwhile. */
	archive_lock();
}

Event *
stored_event_at(int64 position, Snapshot snapshot)
{
	EventCursor *cursor = cursor_open_stored_range(position - 1, position, snapshot);
	const Event *found = cursor_next(cursor);
	Event *event = found != NULL ? event_flat_copy(found) : NULL;

	cursor_close(cursor);
	return event;
}

static void
rewrite_event(const Event *stored, ArrayType *fields, ArchivedPlaces *archived)
{
	Event *changed = event_with_nulls(stored, event_paths(fields));
	Hasher *hasher = hasher_create();
	List *listings;

	redaction_record(stored->position, digest_to_datum(content_digest(hasher, stored)), fields);
	hasher_free(hasher);
	values_in_log_remove(stored->position, fields);
	if (changed->data == stored->data && changed->metadata == stored->metadata)
		return;

	listings = listings_start(REMOVE_ENTRIES);
	listings_redact_event(listings, stored, changed);
	listings_finish(listings);
	if (!live_event_rewrite(changed))
		archived_places_add(archived, changed);
}

static void
erase(const Erasure *erasure, ArchivedPlaces *archived)
{
	bool needs_event = erasure->protected_fields != NULL || erasure->fields_in_log != NULL;
	Event *stored = needs_event ? stored_event_at(erasure->event.position, LATEST_ROWS) : NULL;

	if (erasure->takes_all_protected)
		personal_erase(erasure->event.position, erasure->subject);
	if (stored != NULL && erasure->protected_fields != NULL)
		personal_redact(stored, erasure->subject, event_paths(erasure->protected_fields));
	if (stored != NULL && erasure->fields_in_log != NULL)
		rewrite_event(stored, erasure->fields_in_log, archived);
}

void
erasures_carry_out(List *erasures)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "erasure", ALLOCSET_DEFAULT_SIZES);
	ForgottenEvent *events = palloc(list_length(erasures) * sizeof(ForgottenEvent));
	ArchivedPlaces *archived = archived_places_start();
	const text *held = NULL;
	List *affected;

	for (int i = 0; i < list_length(erasures); i++)
		events[i] = ((Erasure *) list_nth(erasures, i))->event;
	affected = consumers_of_events(events, list_length(erasures));

	for (int i = 0; i < list_length(erasures); i++)
	{
		MemoryContext caller = MemoryContextSwitchTo(scratch);
		const Erasure *erasure = list_nth(erasures, i);

		/* An append reads the stream's last row, and takes whoever changes it for its writer. */
		if (erasure->fields_in_log != NULL && (held == NULL || !text_equal(held, events[i].stream)))
		{
			hold_streams(list_make1(events[i].stream));
			held = events[i].stream;
		}
		if (i == 0 || !text_equal(events[i].stream, events[i - 1].stream))
		{
			saved_snapshots_remove(events[i].stream);
			erasure_count_raise(events[i].stream);
			timers_scrub_error(events[i].stream);
		}
		erase(erasure, archived);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
	}
	MemoryContextDelete(scratch);
	archived_places_redact(archived);
	CommandCounterIncrement();
	consumers_warn_of_copies(affected);
	consumers_clean(affected);
}

static void
require_paths(const Event *stored, List *paths)
{
	JsonbValue *data = json_tree(personal_restore(stored, LATEST_ROWS));
	JsonbValue *metadata = stored->metadata != NULL
							   ? json_tree(DatumGetJsonbP(PointerGetDatum(stored->metadata)))
							   : NULL;
	ListCell *cell;

	foreach(cell, paths)
	{
		const EventPath *path = lfirst(cell);
		JsonbValue *tree = path->is_in_data ? data : metadata;

		if (tree == NULL || !tree_has(tree, path->keys))
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("the event at position %lld has no field \"%s\"",
						   (long long) stored->position, text_to_cstring(path->written)),
					errhint("Name it as it is stored, which read_stream shows with raw => true."));
	}
}

PG_FUNCTION_INFO_V1(es_redact);
Datum
es_redact(PG_FUNCTION_ARGS)
{
	int64 position = REQUIRED_COUNT(0, "position");
	ArrayType *fields = DatumGetArrayTypeP(required_argument(fcinfo, 1, "fields"));
	int count = ArrayGetNItems(ARR_NDIM(fields), ARR_DIMS(fields));
	Erasure erasure = {.protected_fields = fields, .fields_in_log = fields};
	List *paths;
	Event *stored;

	if (count == 0 || count > MAX_REDACTED_FIELDS)
		ereport(
			ERROR,
			errcode(count == 0 ? ERRCODE_INVALID_PARAMETER_VALUE : ERRCODE_PROGRAM_LIMIT_EXCEEDED),
			errmsg("cannot redact %d fields", count),
			errhint("Name 1 to %d by dotted paths, as in '{data.card, metadata.ip}'.",
					MAX_REDACTED_FIELDS));
	paths = event_paths(fields);
	erasures_begin("redact()");
	stored = position > 0 ? stored_event_at(position, LATEST_ROWS) : NULL;
	if (stored == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("there is no event at position %lld", (long long) position),
				errhint("Give its position in the log, not its version."));
	require_paths(stored, paths);

	erasure.event = (ForgottenEvent){stored->stream, stored->version, position};
	erasures_carry_out(list_make1(&erasure));
	commit_as_a_writer();
	PG_RETURN_VOID();
}
