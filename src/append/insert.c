/*
 * insert.c
 *		Putting events into the events table.
 *
 * This takes two steps.  writer_append runs under the stream's short lock and waits for no
 * transaction.  writer_index_pending does all that can wait for one, after the lock is released.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "append/insert.h"
#include "core/errors.h"
#include "index/indexing_floor.h"
#include "index/tags.h"
#include "log/feed.h"

/* Rows go to the heap in groups, with one WAL record for each page that a group fills. */
#define GROUP_ROWS 128
#define GROUP_BYTES ((Size) 256 * 1024)

typedef struct PendingRow
{
	const Event *event;
	ItemPointerData row;
} PendingRow;

void
writer_open(Writer *writer)
{
	*writer = (Writer){};
	log_open(&writer->log, RowExclusiveLock);
}

/* This can wait for a lock, so it must come before any stream is claimed. */
void
writer_allow_tags(Writer *writer)
{
	if (writer->tags.relation != NULL)
		return;
	store_table_open(&writer->tags, &stored_tags, RowExclusiveLock);
	(void) store_table_index(&writer->tags, TAGS_BY_TAG);
}

void
writer_close(Writer *writer)
{
	if (writer->tags.relation != NULL)
		store_table_close(&writer->tags);
	log_close(&writer->log);
}

/* An event has a time already only if it is imported; otherwise it comes with DT_NOBEGIN. */
static void
place_in_stream(Stream *stream, Event *events, int count, TimestampTz now)
{
	if (!stream->exists)
		stream->key = events[0].position;

	for (int i = 0; i < count; i++)
	{
		Event *event = &events[i];

		event->stream_key = stream->key;
		event->version = ++stream->version;
		if (TIMESTAMP_IS_NOBEGIN(event->recorded_at))
			event->recorded_at = Max(now, stream->recorded_at);
		stream->recorded_at = event->recorded_at;
		if (!(event->flags & EVENT_ID_GIVEN))
			event_generate_id(event);
	}
}

static HeapTuple
form_row(Table *table, const Event *event)
{
	Datum values[STORED_EVENT_COLUMN_COUNT];

	event_to_row(event, values);
	return store_table_form_row(table, values);
}

/* Inserts the first of the events and as many more as fit in GROUP_BYTES.  Returns how many. */
static int
insert_rows(Table *table, const Event *events, int count, ItemPointer rows)
{
	TupleTableSlot *slots[GROUP_ROWS];
	TupleDesc columns;
	MemoryContext scratch;
	MemoryContext caller;
	Size bytes = 0;
	int taken = 0;

	if (count == 1)
	{
		HeapTuple row = form_row(table, events);

		simple_heap_insert(table->relation, row);
		rows[0] = row->t_self;
		heap_freetuple(row);
		return 1;
	}

	scratch = AllocSetContextCreate(CurrentMemoryContext, "event rows", ALLOCSET_DEFAULT_SIZES);
	caller = MemoryContextSwitchTo(scratch);

	/* A copy is not reference-counted, so the slots need no more cleaning up than their memory. */
	columns = CreateTupleDescCopy(RelationGetDescr(table->relation));
	for (; taken < count && bytes < GROUP_BYTES; taken++)
	{
		HeapTuple row = form_row(table, &events[taken]);

		slots[taken] = ExecStoreHeapTuple(row, MakeTupleTableSlot(columns, &TTSOpsHeapTuple), true);
		bytes += row->t_len;
	}
	heap_multi_insert(table->relation, slots, taken, GetCurrentCommandId(true), 0, NULL);
	for (int i = 0; i < taken; i++)
		rows[i] = slots[i]->tts_tid;
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	return taken;
}

static void
index_event(Writer *writer, const Event *event, uint64 category, ItemPointer row)
{
	Table *table = &writer->log.events;
	Datum position = Int64GetDatum(event->position);

	store_table_index_insert(table, EVENTS_BY_POSITION, &position, row);
	store_table_index_insert(
		table, EVENTS_BY_STREAM,
		(Datum[]){Int64GetDatum(event->stream_key), Int64GetDatum(event->version)}, row);
	store_table_index_insert(table, EVENTS_BY_CATEGORY,
							 (Datum[]){Int64GetDatum((int64) category), position}, row);
	if (event->tags != NULL)
		tags_insert(&writer->tags, event, row, &writer->pending_tags);

	if ((event->flags & EVENT_ID_GIVEN) || table->has_added_indexes)
	{
		PendingRow *pending = palloc(sizeof(PendingRow));

		*pending = (PendingRow){event, *row};
		writer->pending_events = lappend(writer->pending_events, pending);
	}
}

static void
announce_group(const Event *events, int count)
{
	TagMask mask = {};

	for (int i = 0; i < count; i++)
	{
		Tags tags;

		event_tags(&events[i], &tags);
		for (int tag = 0; tag < tags.count; tag++)
			tag_mask_add(&mask, tags.names[tag]);
	}
	indexing_begin(&mask);
}

/* Each group draws its own positions, so that a query never waits for a whole batch. */
static void
write_group(Writer *writer, Claim *claim, Event *events, int count, TimestampTz now)
{
	uint64 category = category_key(claim->stream.name);
	ItemPointerData rows[GROUP_ROWS];

	/* Positions rise with versions because they are drawn while the stream is claimed. */
	Assert(stream_is_claimed(claim->stream.name));
	Assert(claim->stream.status == STREAM_OPEN);
	Assert(count >= 1 && count <= GROUP_ROWS);

	announce_group(events, count);
	feed_draw(events, count);
	place_in_stream(&claim->stream, events, count, now);
	if (!claim->stream.exists)
	{
		claim->stream.created_at = events[0].recorded_at;
		claim_write_row(&writer->log, claim);
	}

	for (int done = 0; done < count;)
	{
		CHECK_FOR_INTERRUPTS();
		done += insert_rows(&writer->log.events, &events[done], count - done, &rows[done]);
	}
	for (int i = 0; i < count; i++)
		index_event(writer, &events[i], category, &rows[i]);
	indexing_end();
}

/* Appends to the claimed stream, creating it if need be, and fills in the rest of each event. */
void
writer_append(Writer *writer, Claim *claim, Event *events, int count)
{
	TimestampTz now = GetCurrentTimestamp();

	events[0].flags |= EVENT_FIRST_OF_APPEND;
	events[count - 1].flags |= EVENT_LAST_OF_APPEND;
	for (int done = 0; done < count; done += GROUP_ROWS)
		write_group(writer, claim, &events[done], Min(count - done, GROUP_ROWS), now);
}

void
refuse_used_id(const pg_uuid_t *id, const char *detail)
{
	ereport(ERROR, errcode(ERRCODE_EVENT_ID_USED),
			errmsg("event id %s is already used", id_to_cstring(id)),
			detail ? errdetail_internal("%s", detail) : 0,
			errhint("Give each new event a new id. A retry must repeat the whole call: the same "
					"streams, ids, types and data, and the same expected version or none."));
}

static void
index_given_id(Table *table, PendingRow *pending)
{
	MemoryContext caller = CurrentMemoryContext;
	Datum id = UUIDPGetDatum(&pending->event->id);

	PG_TRY();
	{
		store_table_index_insert(table, EVENTS_BY_GIVEN_ID, &id, &pending->row);
	}
	PG_CATCH();
	{
		if (geterrcode() != ERRCODE_UNIQUE_VIOLATION)
			PG_RE_THROW();
		MemoryContextSwitchTo(caller);
		FlushErrorState();
		refuse_used_id(&pending->event->id, NULL);
	}
	PG_END_TRY();
}

static int
compare_ids(const ListCell *a, const ListCell *b)
{
	return memcmp(&((PendingRow *) lfirst(a))->event->id, &((PendingRow *) lfirst(b))->event->id,
				  UUID_LEN);
}

/* Two calls that share ids meet them in the same order, and so cannot deadlock. */
void
writer_index_pending(Writer *writer)
{
	Log *log = &writer->log;
	ListCell *cell;

	foreach(cell, writer->pending_tags)
		store_table_index_added(&writer->tags, lfirst(cell));

	list_sort(writer->pending_events, compare_ids);
	foreach(cell, writer->pending_events)
	{
		PendingRow *next = lfirst(cell);

		/* A unique index can make us wait for another transaction. */
		Assert(!stream_is_claimed(next->event->stream));
		CHECK_FOR_INTERRUPTS();
		if (next->event->flags & EVENT_ID_GIVEN)
			index_given_id(&log->events, next);
		if (log->events.has_added_indexes)
		{
			HeapTuple row = form_row(&log->events, next->event);

			row->t_self = next->row;
			store_table_index_added(&log->events, row);
			heap_freetuple(row);
		}
	}
}
