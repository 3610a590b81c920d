/*
 * repair.c
 *		Listing damaged segments, and mending them from a backup.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/snapmgr.h"

#include "archive/damage_notes.h"
#include "archive/directory.h"
#include "archive/runs.h"
#include "archive/segment_table.h"
#include "core/arguments.h"
#include "core/query.h"
#include "core/result.h"
#include "log/redaction.h"

/*
 * A damaged segment shows when somebody reads it.  Each listing also checks this many, picked from a
 * random place, so that regular monitoring comes across damage in segments that nobody reads.
 */
#define SEGMENTS_SAMPLED 128

static bool
find_segment(SegmentReader *reader, SegmentId id)
{
	reader->lane = id.lane;
	return reader_seek(reader, id.last_position, ForwardScanDirection) &&
		   reader->last_position == id.last_position;
}

static void
check_sample(SegmentReader *reader)
{
	QueryResult sample = store_query(
		"WITH start AS (SELECT c.lane, (c.first_position + random() * (c.last_position - c.first_position))::bigint AS position"
		"  FROM event_store.archived_categories c ORDER BY random() LIMIT 1)"
		" (SELECT lane, last_position FROM event_store.archived_segments"
		"  WHERE (lane, last_position) >= ((SELECT lane FROM start), (SELECT position FROM start)) ORDER BY 1, 2 LIMIT $1)"
		" UNION ALL (SELECT lane, last_position FROM event_store.archived_segments ORDER BY 1, 2 LIMIT $1)"
		" LIMIT $1",
		ARG_INT4(SEGMENTS_SAMPLED));

	for (uint64 i = 0; i < sample.count; i++)
	{
		SegmentId id = {DatumGetInt32(query_value(sample, i, 0)),
						DatumGetInt64(query_value(sample, i, 1))};

		if (find_segment(reader, id) && reader_problem(reader) != NULL)
			damage_note(id);
	}
}

PG_FUNCTION_INFO_V1(es_list_damaged_segments);
Datum
es_list_damaged_segments(PG_FUNCTION_ARGS)
{
	SegmentId notes[MAX_DAMAGE_NOTES];
	SegmentReader reader;
	Table segments;
	int count;

	InitMaterializedSRF(fcinfo, 0);
	log_lock_first();
	store_table_open(&segments, &archived_segments, AccessShareLock);
	reader_start(&reader, &segments, 0, GetActiveSnapshot());
	check_sample(&reader);

	count = damage_notes_read(notes);
	for (int i = 0; i < count; i++)
	{
		ErrorData *error = find_segment(&reader, notes[i]) ? reader_problem(&reader) : NULL;

		if (error != NULL)
			result_add(fcinfo,
					   (Datum[]){Int32GetDatum(reader.lane), Int64GetDatum(reader.first_position),
								 Int64GetDatum(reader.last_position),
								 CStringGetTextDatum(error->detail != NULL ? error->detail
																		   : error->message)},
					   (bool[4]){});
	}
	store_table_close(&segments);
	return (Datum) 0;
}

/* Whether the archive has a place for this very event, within the damaged segment. */
static bool
belongs_in(const SegmentReader *damaged, Log *log, const Event *event)
{
	Run run;

	return event->position >= damaged->first_position &&
		   event->position <= damaged->last_position &&
		   run_read(&run, log_runs(log), event->stream_key, event->version, SnapshotSelf) &&
		   event->version < run.first_version + run.count &&
		   run.positions[event->version - run.first_version] == event->position &&
		   stream_find(log, event->stream, SnapshotSelf).key == event->stream_key &&
		   lane_of_stream(event->stream, SnapshotSelf) == damaged->lane;
}

/* Keeps the events in order of position, and each once. */
static void
add_in_order(Event **events, int *count, const Event *event)
{
	int place = *count;

	while (place > 0 && events[place - 1]->position > event->position)
		place--;
	if (*count == SEGMENT_MAX_EVENTS ||
		(place > 0 && events[place - 1]->position == event->position))
		return;
	memmove(&events[place + 1], &events[place], (*count - place) * sizeof(Event *));
	events[place] = event_flat_copy(event);
	(*count)++;
}

/* The backup's segments may be cut elsewhere, and may hold what has been removed or redacted since. */
static int
gather_events(const SegmentReader *damaged, ArrayType *backup, Event **events)
{
	ArrayIterator bodies = array_create_iterator(backup, 0, NULL);
	SegmentReader reader;
	int count = 0;
	Datum body;
	bool isnull;
	Log log;

	log_open(&log, AccessShareLock);
	reader_start(&reader, NULL, damaged->lane, InvalidSnapshot);
	while (array_iterate(bodies, &body, &isnull))
	{
		CHECK_FOR_INTERRUPTS();
		if (isnull)
			continue;
		reader_take_body(&reader, DatumGetByteaPP(body));
		for (int i = 0; i < reader.event_count; i++)
		{
			const Event *event = reader_event(&reader, i);

			if (belongs_in(damaged, &log, event))
				add_in_order(events, &count,
							 event_with_nulls(event, redacted_paths(event->position, LATEST_ROWS)));
		}
	}
	log_close(&log);
	return count;
}

/* Only the store's owner may: the contents of a segment are trusted, as those of a page are. */
PG_FUNCTION_INFO_V1(es_repair_segment);
Datum
es_repair_segment(PG_FUNCTION_ARGS)
{
	SegmentId id = {REQUIRED_INT32(0, "lane"), REQUIRED_COUNT(1, "last_position")};
	ArrayType *backup = DatumGetArrayTypeP(required_argument(fcinfo, 2, "backup"));
	Event *events[SEGMENT_MAX_EVENTS];
	SegmentReader damaged;
	ArchiveSummary summary;
	Table segments;
	int count;

	PreventCommandIfReadOnly("repair_segment()");
	archive_lock();
	summary = summary_for_change();
	store_table_open(&segments, &archived_segments, RowExclusiveLock);
	reader_start(&damaged, &segments, id.lane, SnapshotSelf);
	if (!find_segment(&damaged, id) || reader_problem(&damaged) == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("lane %d has no damaged segment that ends at position %lld", id.lane,
					   (long long) id.last_position),
				errhint("View event_store.damaged_segments lists them."));

	count = gather_events(&damaged, backup, events);
	if (count != damaged.event_count)
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("the backup has %d of the segment's %d events", count, damaged.event_count),
			errhint(
				"In the backup, archive all events, and then take every segment with positions from %lld to %lld.",
				(long long) damaged.first_position, (long long) damaged.last_position));
	store_table_delete(&segments, &damaged.row);
	segment_store(&segments, id.lane, events, count, segment_body(events, count));
	summary_write(&summary);
	store_table_close(&segments);
	PG_RETURN_INT64(count);
}
