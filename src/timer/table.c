/*
 * table.c
 *		The table of timers, and the mark on each stream's first.  README.md says what that is for.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "core/text.h"
#include "core/topic.h"
#include "timer/table.h"

enum
{
	COLUMN_DUE_AT,
	COLUMN_WAKE_AT,
	COLUMN_FAILING_SINCE,
	COLUMN_SINCE_VERSION,
	COLUMN_SCHEMA_VERSION,
	COLUMN_ATTEMPTS,
	COLUMN_HAS_ERASED_VALUES,
	COLUMN_STREAM,
	COLUMN_NAME,
	COLUMN_TYPE,
	COLUMN_DATA,
	COLUMN_METADATA,
	COLUMN_TAGS,
	COLUMN_UNLESS,
	COLUMN_ERROR,
	COLUMN_COUNT
};

enum
{
	TIMERS_BY_NAME,
	TIMERS_IN_ORDER,
	TIMERS_BY_WAKE,
	TIMERS_FAILING
};

static TableSpec stored_timers = {
	.name = "stored_timers",
	.column_count = COLUMN_COUNT,
	.nullable_columns = COLUMN_BIT(COLUMN_WAKE_AT) | COLUMN_BIT(COLUMN_FAILING_SINCE) |
						COLUMN_BIT(COLUMN_METADATA) | COLUMN_BIT(COLUMN_TAGS) |
						COLUMN_BIT(COLUMN_UNLESS) | COLUMN_BIT(COLUMN_ERROR),
	.index_names = {"stored_timers_by_name", "stored_timers_in_order", "stored_timers_by_wake",
					"stored_timers_failing"},
};

/* The stream's owner meets no other writer.  This also takes no predicate locks. */
#define OWNED_ROWS SnapshotSelf

static Timer
timer_from(const RowCopy *row)
{
	return (Timer){
		.event = {.recorded_at = DT_NOBEGIN,
				  .schema_version = DatumGetInt32(row->values[COLUMN_SCHEMA_VERSION]),
				  .stream = DatumGetTextPP(row->values[COLUMN_STREAM]),
				  .type = DatumGetTextPP(row->values[COLUMN_TYPE]),
				  .data = ROW_POINTER(*row, COLUMN_DATA),
				  .metadata = ROW_POINTER(*row, COLUMN_METADATA),
				  .tags = ROW_POINTER(*row, COLUMN_TAGS)},
		.name = DatumGetTextPP(row->values[COLUMN_NAME]),
		.due_at = DatumGetTimestampTz(row->values[COLUMN_DUE_AT]),
		.unless = ROW_POINTER(*row, COLUMN_UNLESS),
		.since_version = DatumGetInt64(row->values[COLUMN_SINCE_VERSION]),
		.has_erased_values = DatumGetBool(row->values[COLUMN_HAS_ERASED_VALUES]),
		.wake_at = DatumGetTimestampTz(row->values[COLUMN_WAKE_AT]),
		.failing_since = DatumGetTimestampTz(row->values[COLUMN_FAILING_SINCE]),
		.attempts = DatumGetInt32(row->values[COLUMN_ATTEMPTS]),
		.error = ROW_POINTER(*row, COLUMN_ERROR),
		.row = row->tid,
	};
}

static Timer *
timer_if_any(RowCopy row)
{
	Timer *timer;

	if (!row.exists)
		return NULL;
	timer = palloc(sizeof(Timer));
	*timer = timer_from(&row);
	return timer;
}

/* Backwards, since a timer's newest version is indexed at or near the end of them all. */
Timer *
timer_named(text *stream, text *name)
{
	return timer_if_any(store_table_fetch(
		&stored_timers, TIMERS_BY_NAME, OWNED_ROWS, BackwardScanDirection,
		BOUND_EQUAL(0, PointerGetDatum(stream)), BOUND_EQUAL(1, PointerGetDatum(name))));
}

#define first_in_order(...) \
	timer_if_any(store_table_fetch(&stored_timers, TIMERS_IN_ORDER, OWNED_ROWS, \
								   ForwardScanDirection, __VA_ARGS__))

Timer *
timer_first(text *stream)
{
	return first_in_order(BOUND_EQUAL(0, PointerGetDatum(stream)));
}

/* To start from the stream's first would mean a walk over all that have been fired or put off. */
static Timer *
timer_after(const Timer *removed)
{
	IndexBound of_stream = BOUND_EQUAL(0, PointerGetDatum(removed->event.stream));
	Timer *next = first_in_order(of_stream, BOUND_EQUAL(1, TimestampTzGetDatum(removed->due_at)),
								 BOUND_AFTER(2, PointerGetDatum(removed->name)));

	if (next != NULL)
		return next;
	return first_in_order(of_stream, BOUND_FROM(1, TimestampTzGetDatum(removed->due_at + 1)));
}

/* For a change that leaves the order of the stream's timers as it is. */
void
timer_update(Timer *timer)
{
	Datum values[COLUMN_COUNT] = {
		[COLUMN_DUE_AT] = TimestampTzGetDatum(timer->due_at),
		[COLUMN_WAKE_AT] = TimestampTzGetDatum(timer->wake_at),
		[COLUMN_FAILING_SINCE] = TimestampTzGetDatum(timer->failing_since),
		[COLUMN_SINCE_VERSION] = Int64GetDatum(timer->since_version),
		[COLUMN_SCHEMA_VERSION] = Int32GetDatum(timer->event.schema_version),
		[COLUMN_ATTEMPTS] = Int32GetDatum(timer->attempts),
		[COLUMN_HAS_ERASED_VALUES] = BoolGetDatum(timer->has_erased_values),
		[COLUMN_STREAM] = PointerGetDatum(timer->event.stream),
		[COLUMN_NAME] = PointerGetDatum(timer->name),
		[COLUMN_TYPE] = PointerGetDatum(timer->event.type),
		[COLUMN_DATA] = PointerGetDatum(timer->event.data),
		[COLUMN_METADATA] = PointerGetDatum(timer->event.metadata),
		[COLUMN_TAGS] = PointerGetDatum(timer->event.tags),
		[COLUMN_UNLESS] = PointerGetDatum(timer->unless),
		[COLUMN_ERROR] = PointerGetDatum(timer->error),
	};

	store_table_save(&stored_timers, &timer->row, values);
	if (timer->wake_at != 0)
		topic_signal_at_end(TOPIC_TIMERS);
}

/* Marks it as its stream's first. */
void
timer_wake_when_due(Timer *timer)
{
	/* Zero stands for NULL, and is also the first instant of the year 2000. */
	timer->wake_at = timer->due_at != 0 ? timer->due_at : -1;
	timer_update(timer);
}

static void
unmark(Timer *timer)
{
	timer->wake_at = timer->failing_since = 0;
	timer->attempts = 0;
	timer->error = NULL;
	timer_update(timer);
}

static void
delete_row(Timer *timer)
{
	Table table;

	store_table_open(&table, &stored_timers, RowExclusiveLock);
	store_table_delete(&table, &timer->row);
	store_table_close(&table);
	CommandCounterIncrement();
}

static bool
comes_before(const Timer *a, const Timer *b)
{
	return a->due_at != b->due_at ? a->due_at < b->due_at : text_compare(a->name, b->name) < 0;
}

/* Stores a new timer, in place of any with its name. */
void
timer_set(Timer *timer)
{
	Timer *replaced = timer_named(timer->event.stream, timer->name);
	Timer *rival;

	if (replaced != NULL)
		timer->row = replaced->row;
	if (replaced != NULL && replaced->wake_at == 0 && timer->due_at >= replaced->due_at)
	{
		timer_update(timer);
		return;
	}
	rival = replaced != NULL && replaced->wake_at != 0 ? timer_after(replaced)
													   : timer_first(timer->event.stream);
	if (rival == NULL || comes_before(timer, rival))
	{
		timer_wake_when_due(timer);
		if (rival != NULL && rival->wake_at != 0)
			unmark(rival);
	}
	else
	{
		timer_update(timer);
		if (rival->wake_at == 0)
			timer_wake_when_due(rival);
	}
}

/* Returns the timer that has become the stream's first through this, or NULL. */
Timer *
timer_remove(Timer *timer)
{
	Timer *next;

	delete_row(timer);
	next = timer->wake_at != 0 ? timer_after(timer) : NULL;
	if (next != NULL)
		timer_wake_when_due(next);
	return next;
}

void
timers_remove_of_stream(text *stream)
{
	TableScan scan;
	Table table;

	store_table_open(&table, &stored_timers, RowExclusiveLock);
	scan = table_scan_open(&table, TIMERS_BY_NAME, OWNED_ROWS, ForwardScanDirection,
						   BOUND_EQUAL(0, PointerGetDatum(stream)));
	while (table_scan_step(&scan))
		store_table_delete(&table, &scan.row->tts_tid);
	table_scan_close(&scan);
	store_table_close(&table);
	CommandCounterIncrement();
}

bool
stream_has_timers(text *stream)
{
	return store_table_fetch(&stored_timers, TIMERS_BY_NAME, LATEST_ROWS, ForwardScanDirection,
							 BOUND_EQUAL(0, PointerGetDatum(stream)))
		.exists;
}

bool
stream_has_failing_timer(text *stream)
{
	return store_table_fetch(&stored_timers, TIMERS_IN_ORDER, LATEST_ROWS, ForwardScanDirection,
							 BOUND_EQUAL(0, PointerGetDatum(stream)))
			   .values[COLUMN_ERROR] != (Datum) 0;
}

static void
visit_index(int index, TimerVisitor visit, void *arg)
{
	bool wants_more = true;
	TableScan scan;
	Table table;

	store_table_open(&table, &stored_timers, AccessShareLock);
	scan = table_scan_open_with(&table, index, LATEST_ROWS, ForwardScanDirection, 0, NULL);
	while (wants_more && table_scan_next(&scan))
	{
		RowCopy row = {.tid = scan.row->tts_tid};
		Timer timer;

		for (int i = 0; i < COLUMN_COUNT; i++)
			row.values[i] = scan.row->tts_isnull[i] ? (Datum) 0 : scan.row->tts_values[i];
		timer = timer_from(&row);
		wants_more = visit(&timer, arg);
	}
	table_scan_close(&scan);
	store_table_close(&table);
}

/* In order of stream, which is the order for locking. */
void
timers_each(TimerVisitor visit, void *arg)
{
	visit_index(TIMERS_BY_NAME, visit, arg);
}

void
timers_each_failing(TimerVisitor visit, void *arg)
{
	visit_index(TIMERS_FAILING, visit, arg);
}

/* Only each stream's first. */
void
timers_each_by_wake(TimerVisitor visit, void *arg)
{
	visit_index(TIMERS_BY_WAKE, visit, arg);
}
