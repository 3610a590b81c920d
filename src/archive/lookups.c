/*
 * lookups.c
 *		Finding archived events by their tags, and by the ids that callers gave.
 *
 * The transaction that archives an event moves these to position lists.  Version 0.1.0 left them in
 * rows, of stored_tags and archived_ids, which are read as well until repack.c has moved them.
 */
#include "postgres.h"

#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "archive/lookups.h"
#include "index/keys.h"
#include "index/tags.h"

enum
{
	COLUMN_POSITION,
	COLUMN_ID,
	COLUMN_COUNT
};

static TableSpec archived_ids = {
	.name = "archived_ids",
	.column_count = COLUMN_COUNT,
	.index_names = {"archived_ids_by_id"},
};

static TableScan
scan_id_row(Table *rows, const pg_uuid_t *id, Snapshot snapshot)
{
	return table_scan_open(rows, 0, snapshot, ForwardScanDirection,
						   BOUND_EQUAL(0, UUIDPGetDatum(id)));
}

LookupChange *
lookup_change_start(ChangeKind kind)
{
	LookupChange *change = palloc(sizeof(LookupChange));

	change->tags = list_change_start(LIST_ARCHIVED_TAGS, kind);
	change->ids = list_change_start(LIST_ARCHIVED_IDS, kind);
	store_table_open(&change->tag_rows, &stored_tags, RowExclusiveLock);
	store_table_open(&change->id_rows, &archived_ids, RowExclusiveLock);
	change->scratch = AllocSetContextCreate(CurrentMemoryContext, "tags", ALLOCSET_DEFAULT_SIZES);
	return change;
}

static void
add_id(LookupChange *change, const Event *event)
{
	list_change_add(change->ids, (ListEntry){key_of_id(&event->id), event->position});
	if (event->position > change->ids->saved_position)
	{
		TableScan scan = scan_id_row(&change->id_rows, &event->id, SnapshotSelf);

		if (table_scan_next(&scan))
			store_table_delete(&change->id_rows, &scan.row->tts_tid);
		table_scan_close(&scan);
	}
}

static void
add_tags(LookupChange *change, const Event *event)
{
	const PositionList *list = change->tags->list;
	uint8 note = (uint8) key_of_text(list, event->type);
	Tags tags;

	event_tags(event, &tags);
	for (int i = 0; i < tags.count; i++)
		list_change_add(change->tags,
						(ListEntry){key_of_text(list, tags.names[i]), event->position, note});
	if (change->tags->kind == ADD_ENTRIES)
		tags_delete(&change->tag_rows, event);
}

void
lookup_change_add(LookupChange *change, const Event *event)
{
	MemoryContext caller = MemoryContextSwitchTo(change->scratch);

	if (event->flags & EVENT_ID_GIVEN)
		add_id(change, event);
	if (event->tags != NULL)
		add_tags(change, event);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(change->scratch);
}

void
lookup_change_finish(LookupChange *change)
{
	MemoryContextDelete(change->scratch);
	store_table_close(&change->id_rows);
	store_table_close(&change->tag_rows);
	list_change_finish(change->ids);
	list_change_finish(change->tags);
}

void
archived_ids_open(ArchivedIds *ids, Snapshot snapshot)
{
	*ids = (ArchivedIds){snapshot, list_read(LIST_ARCHIVED_IDS, snapshot)};
	if (ids->list->block_count > 0)
		list_open_chunks(ids->list, &ids->chunks, AccessShareLock, snapshot);
	if (ids->list->position == MAX_POSITION)
		return;

	store_table_open(&ids->rows, &archived_ids, AccessShareLock);
	if (!table_scan_finds_row(
			table_scan_open_with(&ids->rows, 0, snapshot, ForwardScanDirection, 0, NULL)))
	{
		store_table_close(&ids->rows);
		ids->rows.relation = NULL;
	}
}

static void
add_position(ArchivedIds *ids, int64 position)
{
	Size size = (ids->count + 1) * sizeof(int64);

	ids->positions = ids->positions != NULL ? repalloc(ids->positions, size) : palloc(size);
	ids->positions[ids->count++] = position;
}

static void
add_positions(const ListEntry *entries, int count, void *ids)
{
	for (int i = 0; i < count; i++)
		add_position(ids, entries[i].position);
}

void
archived_ids_find(ArchivedIds *ids, const pg_uuid_t *id)
{
	int64 key = key_of_id(id);

	ids->count = 0;
	for (int i = 0; i < ids->list->block_count; i++)
		block_visit(&ids->chunks, &ids->list->blocks[i], key, key, add_positions, ids);
	if (ids->rows.relation != NULL)
	{
		TableScan scan = scan_id_row(&ids->rows, id, ids->snapshot);

		if (table_scan_next(&scan))
			add_position(ids, DatumGetInt64(scan.row->tts_values[COLUMN_POSITION]));
		table_scan_close(&scan);
	}
}

void
archived_ids_close(ArchivedIds *ids)
{
	if (ids->rows.relation != NULL)
		store_table_close(&ids->rows);
	if (ids->list->block_count > 0)
		chunks_close(&ids->chunks);
}
