/*
 * write.c
 *		Putting events into the archive.
 *
 * Events come in order of position, with their streams interleaved.  Their positions are sorted
 * by stream on the side, so that each run is written once however many events there are.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "archive/directory.h"
#include "archive/lane.h"
#include "archive/lookups.h"
#include "archive/runs.h"
#include "archive/segment_table.h"
#include "archive/sort.h"
#include "archive/write.h"
#include "core/text.h"
#include "log/names.h"

#define MAX_CACHED_CATEGORIES 32768

typedef struct CachedCategory
{
	uint64 key;
	ArchivedCategory category;
} CachedCategory;

struct ArchiveWriter
{
	ArchiveSummary summary;
	Table segments;
	Table categories;
	LookupChange *lookups; /* NULL until there is an event */
	LaneWriter *lanes[LANE_COUNT];
	EventSort *by_stream; /* NULL until there is an event */
	MemoryContext cache_memory;
	HTAB *cache; /* the categories that have changed */
};

ArchiveWriter *
archive_writer_start(void)
{
	ArchiveWriter *writer = palloc0(sizeof(ArchiveWriter));

	writer->summary = summary_for_change();
	store_table_open(&writer->segments, &archived_segments, RowExclusiveLock);
	store_table_open(&writer->categories, &archived_categories, RowExclusiveLock);
	writer->cache_memory =
		AllocSetContextCreate(CurrentMemoryContext, "archived categories", ALLOCSET_DEFAULT_SIZES);
	return writer;
}

static void
store_categories(ArchiveWriter *writer)
{
	HASH_SEQ_STATUS all;
	CachedCategory *cached;

	hash_seq_init(&all, writer->cache);
	while ((cached = hash_seq_search(&all)) != NULL)
		category_write(&writer->categories, &cached->category);
	CommandCounterIncrement();
	MemoryContextReset(writer->cache_memory);
	writer->cache = NULL;
}

static ArchivedCategory *
load_category(ArchiveWriter *writer, uint64 key, const Event *event)
{
	MemoryContext caller = MemoryContextSwitchTo(writer->cache_memory);
	ArchivedCategory *category;

	if (writer->cache == NULL)
	{
		HASHCTL options = {.keysize = sizeof(uint64),
						   .entrysize = sizeof(CachedCategory),
						   .hcxt = writer->cache_memory};

		writer->cache =
			hash_create("categories", 16, &options, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	}
	category = &((CachedCategory *) hash_search(writer->cache, &key, HASH_ENTER, NULL))->category;
	*category = category_read(&writer->categories, category_of(event->stream), SnapshotSelf);
	if (!ItemPointerIsValid(&category->row))
	{
		category->lane = (int) (writer->summary.category_count++ % LANE_COUNT);
		category->first_position = event->position;
	}
	MemoryContextSwitchTo(caller);
	return category;
}

static ArchivedCategory *
category_for(ArchiveWriter *writer, const Event *event)
{
	uint64 key = category_key(event->stream);

	if (writer->cache != NULL)
	{
		CachedCategory *cached = hash_search(writer->cache, &key, HASH_FIND, NULL);
		text *name = category_of(event->stream);
		bool is_cached = cached != NULL && text_equal(cached->category.name, name);

		pfree(name);
		if (is_cached)
			return &cached->category;
		if (cached != NULL || hash_get_num_entries(writer->cache) >= MAX_CACHED_CATEGORIES)
			store_categories(writer);
	}
	return load_category(writer, key, event);
}

static void
start_adding(ArchiveWriter *writer)
{
	writer->by_stream = event_sort_start(ORDER_BY_STREAM);
	writer->lookups = lookup_change_start(ADD_ENTRIES);

	/* An archive that starts now has nothing to repack. */
	if (writer->summary.event_count == 0)
		writer->lookups->ids->list->position = MAX_POSITION;
}

Size
archive_writer_add(ArchiveWriter *writer, const Event *event)
{
	ArchivedCategory *category = category_for(writer, event);
	Event *copy = event_flat_copy(event);
	Size bytes = event_plain_bytes(copy);

	if (writer->by_stream == NULL)
		start_adding(writer);
	event_sort_add(writer->by_stream, copy);
	lookup_change_add(writer->lookups, copy);

	category->first_position = Min(category->first_position, event->position);
	category->last_position = Max(category->last_position, event->position);
	writer->summary.last_position = Max(writer->summary.last_position, event->position);
	writer->summary.event_count++;

	if (writer->lanes[category->lane] == NULL)
		writer->lanes[category->lane] = lane_writer_start(&writer->segments, category->lane);
	lane_writer_add(writer->lanes[category->lane], copy);
	return bytes;
}

static void
store_runs(EventSort *by_stream)
{
	Run *run = palloc0(sizeof(Run));
	const Event *event;
	Table runs;

	store_table_open(&runs, &archived_runs, RowExclusiveLock);
	while ((event = event_sort_next(by_stream)) != NULL)
		run_add(run, &runs, event);
	run_store(run, &runs);
	store_table_close(&runs);
}

/* Writes nothing if no event was added. */
void
archive_writer_finish(ArchiveWriter *writer)
{
	if (writer->by_stream != NULL)
	{
		for (int lane = 0; lane < LANE_COUNT; lane++)
			if (writer->lanes[lane] != NULL)
				lane_writer_finish(writer->lanes[lane]);
		store_categories(writer);
		store_runs(writer->by_stream);
		event_sort_end(writer->by_stream);
		lookup_change_finish(writer->lookups);
		summary_write(&writer->summary);
	}
	store_table_close(&writer->categories);
	store_table_close(&writer->segments);
}
