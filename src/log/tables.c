/*
 * tables.c
 *		Opening and locking the tables that hold the log.
 */
#include "postgres.h"

#include "log/tables.h"

static TableSpec stored_streams = {
	.name = "stored_streams",
	.column_count = STREAM_COLUMN_COUNT,
	.index_names = {"stored_streams_by_name"},
};

TableSpec archived_runs = {
	.name = "archived_runs",
	.column_count = RUN_COLUMN_COUNT,
	.index_names = {"archived_runs_by_stream"},
};

/* The events table is locked first everywhere, so DDL that starts there cannot deadlock with us. */
void
log_open(Log *log, LOCKMODE lock)
{
	store_table_open(&log->events, &stored_events, lock);
	store_table_open(&log->streams, &stored_streams, lock);
	log->runs.relation = NULL;

	/* A stream's row is written under its short lock, and an added index can wait for anything. */
	log->streams.defers_added_indexes = true;
}

Table *
log_runs(Log *log)
{
	if (log->runs.relation == NULL)
	{
		store_table_open(&log->runs, &archived_runs, AccessShareLock);
		(void) store_table_index(&log->runs, 0);
	}
	return &log->runs;
}

void
log_close(Log *log)
{
	if (log->runs.relation != NULL)
		store_table_close(&log->runs);
	store_table_close(&log->streams);
	store_table_close(&log->events);
}

static void
lock_events(LOCKMODE lock)
{
	Table events;

	store_table_open(&events, &stored_events, lock);
	store_table_close(&events);
}

/* For whoever starts with some other table of the store. */
void
log_lock_first(void)
{
	lock_events(AccessShareLock);
}

/* The same, for whoever will go on to change events. */
void
log_lock_for_writing(void)
{
	lock_events(RowExclusiveLock);
}

/* Waits for the transactions that have appended, and makes new ones wait for ours. */
void
log_lock_out_appends(void)
{
	lock_events(ShareRowExclusiveLock);
}
