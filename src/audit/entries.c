/*
 * entries.c
 *		The log as its digest sees it: every event, removed ones too.
 *
 * An entry names its stream outside the hash of its content.  So an event that was removed by other
 * means cannot be passed off as part of some stream that was rightly deleted.
 */
#include "postgres.h"

#include "audit/entries.h"
#include "audit/removed.h"
#include "audit/unsealed.h"
#include "log/redaction.h"
#include "read/cursor.h"

struct Entries
{
	Hasher *hasher;
	Unsealed *unsealed;
	EventCursor *cursor;
	RemovedEntries *removed;
	Table table;
	TableScan redacted;

	/* The next of each kind.  The one that was returned last has yet to move on. */
	const Event *event;
	const Entry *next_removed;
	bool has_redacted;
	Entry returned;
};

Entries *
entries_open(int64 after, int64 through, Snapshot snapshot)
{
	Entries *entries = palloc0(sizeof(Entries));

	entries->hasher = hasher_create();
	entries->unsealed = unsealed_read(snapshot);
	entries->cursor = cursor_open_stored_range(after, through, snapshot);
	entries->removed = removed_entries_open(after, through, snapshot);
	entries->next_removed = removed_entries_next(entries->removed);
	store_table_open(&entries->table, &redacted_events, AccessShareLock);
	entries->redacted = table_scan_open(&entries->table, 0, snapshot, ForwardScanDirection,
										BOUND_FROM(0, Int64GetDatum(after + 1)));
	entries->has_redacted = table_scan_next(&entries->redacted);
	return entries;
}

static Entry
entry_of(Entries *entries, const Event *event)
{
	const Datum *redacted = entries->redacted.row->tts_values;
	Entry entry = {event->position, event->stream_key, event->version, event->stream};

	while (entries->has_redacted && DatumGetInt64(redacted[REDACTED_POSITION]) < event->position)
		entries->has_redacted = table_scan_next(&entries->redacted);
	entry.is_redacted =
		entries->has_redacted && DatumGetInt64(redacted[REDACTED_POSITION]) == event->position;
	entry.is_unsealed = unsealed_has_event(entries->unsealed, event->stream, event->position);
	if (entry.is_redacted)
		entry.content = digest_from_datum(redacted[REDACTED_CONTENT_DIGEST]);
	else if (!entry.is_unsealed)
		entry.content = content_digest(entries->hasher, event);
	return entry;
}

const Entry *
entries_next(Entries *entries)
{
	if (entries->returned.is_removed)
		entries->next_removed = removed_entries_next(entries->removed);
	else
		entries->event = cursor_next(entries->cursor);

	if (entries->next_removed != NULL &&
		(entries->event == NULL || entries->next_removed->position < entries->event->position))
		entries->returned = *entries->next_removed;
	else if (entries->event != NULL)
		entries->returned = entry_of(entries, entries->event);
	else
		return NULL;
	return &entries->returned;
}

void
entries_close(Entries *entries)
{
	table_scan_close(&entries->redacted);
	store_table_close(&entries->table);
	removed_entries_close(entries->removed);
	cursor_close(entries->cursor);
	hasher_free(entries->hasher);
	pfree(entries);
}
