/*
 * parking.c
 *		Keys that have been set aside after a failure, and events that have been given up on.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "consumer/parking.h"
#include "core/query.h"
#include "core/text.h"

/* Up to this many released keys take their turns strictly by age; more go slot by slot. */
#define ORDERED_RELEASES 32

enum
{
	COLUMN_CONSUMER,
	COLUMN_SLOT,
	COLUMN_UNKEYED_POSITION,
	COLUMN_RESUME_AFTER,
	COLUMN_POSITION,
	COLUMN_HELD_EVENTS,
	COLUMN_FAILED_AT,
	COLUMN_ATTEMPTS,
	COLUMN_RELEASED,
	COLUMN_STAGED,
	COLUMN_KEY,
	COLUMN_SQLSTATE,
	COLUMN_ERROR,
	COLUMN_RETRY_AT,
	COLUMN_REST_PARTITION,
	COLUMN_REST_ATTEMPTS,
	COLUMN_COUNT
};

enum
{
	PARKED_BY_KEY,
	PARKED_BY_RELEASE,
	PARKED_BY_POSITION,
	PARKED_BY_REST
};

static TableSpec parked_keys = {
	.name = "parked_keys",
	.column_count = COLUMN_COUNT,
	.nullable_columns = COLUMN_BIT(COLUMN_FAILED_AT) | COLUMN_BIT(COLUMN_SQLSTATE) |
						COLUMN_BIT(COLUMN_ERROR) | COLUMN_BIT(COLUMN_RETRY_AT) |
						COLUMN_BIT(COLUMN_REST_ATTEMPTS),
	.index_names = {"parked_keys_by_key", "parked_keys_by_release", "parked_keys_by_position",
					"parked_keys_by_rest"},
};

enum
{
	SKIP_CONSUMER,
	SKIP_POSITION,
	SKIP_TIME,
	SKIP_EVERY_KEY,
	SKIP_KEY,
	SKIP_ROLE,
	SKIP_COLUMN_COUNT
};

static TableSpec skips = {
	.name = "skips",
	.column_count = SKIP_COLUMN_COUNT,
	.index_names = {"skips_by_position", "skips_by_key"},
};

static bool
may_have_rows(Table *table, int32 consumer)
{
	return table_scan_may_find_row(table_scan_open(table, 0, LATEST_ROWS, ForwardScanDirection,
												   BOUND_EQUAL(0, Int32GetDatum(consumer))));
}

void
parking_open(Parking *parking, int32 consumer)
{
	parking->consumer = consumer;
	store_table_open(&parking->parked_keys, &parked_keys, AccessShareLock);
	store_table_open(&parking->skips, &skips, AccessShareLock);
	parking->any_parked = may_have_rows(&parking->parked_keys, consumer);
	parking->any_skipped = may_have_rows(&parking->skips, consumer);
}

void
parking_close(Parking *parking)
{
	store_table_close(&parking->skips);
	store_table_close(&parking->parked_keys);
}

static KeyState
state_of(bool released, bool staged)
{
	if (staged)
		return released ? KEY_REBUILDING : KEY_REBUILD_FAILED;
	return released ? KEY_RELEASED : KEY_FAILED;
}

static ParkedKey *
parked_key_from_row(RowCopy row)
{
	ParkedKey *parked = palloc(sizeof(ParkedKey));

	*parked = (ParkedKey){
		.consumer = DatumGetInt32(row.values[COLUMN_CONSUMER]),
		.key = ROW_POINTER(row, COLUMN_KEY),
		.unkeyed_position = DatumGetInt64(row.values[COLUMN_UNKEYED_POSITION]),
		.resume_after = DatumGetInt64(row.values[COLUMN_RESUME_AFTER]),
		.held_events = DatumGetInt64(row.values[COLUMN_HELD_EVENTS]),
		.state = state_of(DatumGetBool(row.values[COLUMN_RELEASED]),
						  DatumGetBool(row.values[COLUMN_STAGED])),
		.attempts = DatumGetInt32(row.values[COLUMN_ATTEMPTS]),
		.failed_at = DatumGetTimestampTz(row.values[COLUMN_FAILED_AT]),
		.failure.sqlstate = ROW_POINTER(row, COLUMN_SQLSTATE),
		.failure.message = ROW_POINTER(row, COLUMN_ERROR),
		.failure.position = DatumGetInt64(row.values[COLUMN_POSITION]),
		.rest.until = DatumGetTimestampTz(row.values[COLUMN_RETRY_AT]),
		.rest.partition = DatumGetInt32(row.values[COLUMN_REST_PARTITION]),
		.rest.attempts = DatumGetInt32(row.values[COLUMN_REST_ATTEMPTS]),
		.row = row.tid,
	};
	if (parked->rest.until != 0)
		parked->state = KEY_RESTING;
	return parked;
}

static ParkedKey *
find_row(Parking *parking, const text *key, int64 unkeyed_position)
{
	RowCopy row;

	if (!parking->any_parked)
		return NULL;
	row = table_scan_first_row(table_scan_open(
		&parking->parked_keys, PARKED_BY_KEY, LATEST_ROWS, ForwardScanDirection,
		BOUND_EQUAL(0, Int32GetDatum(parking->consumer)), BOUND_EQUAL(1, PointerGetDatum(key)),
		BOUND_EQUAL(2, Int64GetDatum(unkeyed_position))));
	return row.exists ? parked_key_from_row(row) : NULL;
}

/* NULL if the key is not parked. */
ParkedKey *
parking_find(Parking *parking, const text *key)
{
	return find_row(parking, key, 0);
}

bool
parking_is_unkeyed(Parking *parking, const Event *event)
{
	return find_row(parking, event->stream, event->position) != NULL;
}

static int
furthest_behind_first(const ListCell *a, const ListCell *b)
{
	const ParkedKey *left = lfirst(a);
	const ParkedKey *right = lfirst(b);

	if (left->resume_after != right->resume_after)
		return left->resume_after < right->resume_after ? -1 : 1;
	return text_compare(left->key, right->key);
}

/*
 * Adds released keys to the list, from the given slot on, until it meets another partition's.
 * Returns the slot to go on from, which is beyond the last if the list is full or complete.
 */
static int
collect_released(Parking *parking, const Checkpoint *checkpoint, int slot, int max_count,
				 List **released)
{
	TableScan scan =
		table_scan_open(&parking->parked_keys, PARKED_BY_RELEASE, LATEST_ROWS, ForwardScanDirection,
						BOUND_EQUAL(0, Int32GetDatum(parking->consumer)),
						BOUND_EQUAL(1, BoolGetDatum(true)), BOUND_FROM(2, Int32GetDatum(slot)));
	int next_slot = SLOT_COUNT;

	while (list_length(*released) < max_count && table_scan_next(&scan))
	{
		slot = DatumGetInt32(scan.row->tts_values[COLUMN_SLOT]);
		if (!checkpoint_owns(checkpoint, slot))
		{
			for (next_slot = slot; !checkpoint_owns(checkpoint, next_slot);)
				next_slot++;
			break;
		}
		if (DatumGetInt64(scan.row->tts_values[COLUMN_UNKEYED_POSITION]) == 0)
			*released = lappend(*released, parked_key_from_row(table_scan_copy_row(&scan)));
	}
	table_scan_close(&scan);
	return next_slot;
}

/*
 * Some of the partition's keys that are catching up, furthest behind first.  The cost depends
 * neither on how many there are, nor on how many the other partitions have.  It looks only at the
 * slots from the given one on.
 */
List *
parking_released(Parking *parking, const Checkpoint *checkpoint, int from_slot, int max_count)
{
	List *released = NIL;

	for (int slot = Max(from_slot, checkpoint->partition);
		 parking->any_parked && slot < SLOT_COUNT;)
		slot = collect_released(parking, checkpoint, slot, Max(max_count, ORDERED_RELEASES),
								&released);
	list_sort(released, furthest_behind_first);
	return list_truncate(released, max_count);
}

/* The partition's resting key whose rest ends first, or NULL. */
ParkedKey *
parking_next_to_retry(Parking *parking, int partition)
{
	RowCopy row;

	if (!parking->any_parked)
		return NULL;
	row = table_scan_first_row(table_scan_open(&parking->parked_keys, PARKED_BY_REST, LATEST_ROWS,
											   ForwardScanDirection,
											   BOUND_EQUAL(0, Int32GetDatum(parking->consumer)),
											   BOUND_EQUAL(1, Int32GetDatum(partition))));
	return row.exists ? parked_key_from_row(row) : NULL;
}

/* The first skip of the event, which for most events is the only one. */
static RowCopy
first_skip(Table *table, int32 consumer, int64 position)
{
	return table_scan_first_row(table_scan_open(table, 0, LATEST_ROWS, ForwardScanDirection,
												BOUND_EQUAL(0, Int32GetDatum(consumer)),
												BOUND_EQUAL(1, Int64GetDatum(position))));
}

static bool
has_skip(Table *table, int32 consumer, int64 position, const text *key, bool only_for_every_key)
{
	TableScan scan = table_scan_open(
		table, 0, LATEST_ROWS, ForwardScanDirection, BOUND_EQUAL(0, Int32GetDatum(consumer)),
		BOUND_EQUAL(1, Int64GetDatum(position)), BOUND_EQUAL(2, PointerGetDatum(key)));
	bool found = table_scan_next(&scan) &&
				 (!only_for_every_key || DatumGetBool(scan.row->tts_values[SKIP_EVERY_KEY]));

	table_scan_close(&scan);
	return found;
}

/*
 * With a NULL key: is it skipped for every key?  Such a skip is stored under the name of the
 * event's stream, or under an empty one.
 */
bool
parking_is_skipped(Parking *parking, const Event *event, const text *key)
{
	Table *table = &parking->skips;
	RowCopy first;

	if (!parking->any_skipped ||
		!(first = first_skip(table, parking->consumer, event->position)).exists)
		return false;
	if (key != NULL && text_equal(ROW_POINTER(first, SKIP_KEY), key))
		return true;
	return (key != NULL && has_skip(table, parking->consumer, event->position, key, false)) ||
		   has_skip(table, parking->consumer, event->position, event->stream, true) ||
		   has_skip(table, parking->consumer, event->position, cstring_to_text(""), true);
}

/*
 * Unlike parking_find, this describes a key that is not parked too, so that it can be.  It is called
 * for each key, so it does without parking_open, which may pass many index pages of removed rows.
 */
ParkedKey *
parked_key_get(int32 consumer, text *key)
{
	RowCopy row =
		store_table_fetch(&parked_keys, PARKED_BY_KEY, LATEST_ROWS, ForwardScanDirection,
						  BOUND_EQUAL(0, Int32GetDatum(consumer)),
						  BOUND_EQUAL(1, PointerGetDatum(key)), BOUND_EQUAL(2, Int64GetDatum(0)));
	ParkedKey *parked;

	if (row.exists)
		return parked_key_from_row(row);
	parked = palloc(sizeof(ParkedKey));
	*parked = (ParkedKey){.consumer = consumer, .key = key};
	return parked;
}

/* For what parking_find has returned. */
void
parked_key_free(ParkedKey *parked)
{
	if (parked->failure.sqlstate != NULL)
		pfree(parked->failure.sqlstate);
	if (parked->failure.message != NULL)
		pfree(parked->failure.message);
	pfree(parked->key);
	pfree(parked);
}

static void
note_failure(ParkedKey *parked, Failure failure, int attempts)
{
	if (failure.position != parked->failure.position)
		parked->attempts = 0;
	parked->attempts += attempts;
	parked->failure = failure;
}

/* Parks it, or parks it again, after so many more attempts, and saves it. */
void
parked_key_fail(ParkedKey *parked, Failure failure, int attempts)
{
	note_failure(parked, failure, attempts);
	parked->failed_at = GetCurrentTimestamp();
	parked->state = state_of(false, key_is_staged(parked));
	parked->rest = (Rest){};
	parked_key_save(parked);
}

/* The same, but only for a while.  failed_at stays at the start of an unbroken series of rests. */
void
parked_key_rest(ParkedKey *parked, Failure failure, int attempts, Rest rest)
{
	note_failure(parked, failure, attempts);
	if (parked->state != KEY_RESTING)
		parked->failed_at = GetCurrentTimestamp();
	parked->state = KEY_RESTING;
	parked->rest = rest;
	parked_key_save(parked);
}

/* Lets a failed or resting key catch up, and saves it.  Returns false if it was in any other state. */
bool
parked_key_release(ParkedKey *parked)
{
	if (parked->state == KEY_NOT_PARKED || key_is_catching_up(parked))
		return false;
	parked->state = state_of(true, key_is_staged(parked));
	parked->rest = (Rest){};
	parked_key_save(parked);
	return true;
}

void
parked_key_save(ParkedKey *parked)
{
	Datum values[COLUMN_COUNT] = {
		[COLUMN_CONSUMER] = Int32GetDatum(parked->consumer),
		[COLUMN_SLOT] = Int32GetDatum(SLOT_OF_KEY(parked->key)),
		[COLUMN_UNKEYED_POSITION] = Int64GetDatum(parked->unkeyed_position),
		[COLUMN_RESUME_AFTER] = Int64GetDatum(parked->resume_after),
		[COLUMN_POSITION] = Int64GetDatum(parked->failure.position),
		[COLUMN_HELD_EVENTS] = Int64GetDatum(parked->held_events),
		[COLUMN_FAILED_AT] = TimestampTzGetDatum(parked->failed_at),
		[COLUMN_ATTEMPTS] = Int32GetDatum(parked->attempts),
		[COLUMN_RELEASED] = BoolGetDatum(key_is_catching_up(parked)),
		[COLUMN_STAGED] = BoolGetDatum(key_is_staged(parked)),
		[COLUMN_KEY] = PointerGetDatum(parked->key),
		[COLUMN_SQLSTATE] = PointerGetDatum(parked->failure.sqlstate),
		[COLUMN_ERROR] = PointerGetDatum(parked->failure.message),
		[COLUMN_RETRY_AT] = TimestampTzGetDatum(parked->rest.until),
		[COLUMN_REST_PARTITION] = Int32GetDatum(parked->rest.partition),
		[COLUMN_REST_ATTEMPTS] = Int32GetDatum(parked->rest.attempts),
	};

	Assert((parked->state == KEY_RESTING) == (parked->rest.until != 0));
	Assert(parked->state != KEY_NOT_PARKED);
	Assert(key_is_catching_up(parked) || parked->failure.sqlstate != NULL);
	store_table_save(&parked_keys, &parked->row, values);
	topic_signal_at_end(TOPIC_PROGRESS(parked->consumer));
}

void
parked_key_remove(ParkedKey *parked)
{
	Table table;

	parked->state = KEY_NOT_PARKED;
	if (!ItemPointerIsValid(&parked->row))
		return;
	store_table_open(&table, &parked_keys, RowExclusiveLock);
	store_table_delete(&table, &parked->row);
	ItemPointerSetInvalid(&parked->row);
	store_table_close(&table);
	CommandCounterIncrement();
	topic_signal_at_end(TOPIC_PROGRESS(parked->consumer));
}

void
parked_keys_remove_all(int32 consumer)
{
	store_query("DELETE FROM event_store.parked_keys WHERE consumer = $1", ARG_INT4(consumer));
}

/* Every partition runs the key function, so any of them may be the first to come here. */
void
park_unkeyed_event(int32 consumer, const text *stream, Failure failure)
{
	store_query("INSERT INTO event_store.parked_keys"
				" VALUES ($1, 0, $2, 0, $2, 0, clock_timestamp(), 1, false, false, $3, $4, $5)"
				" ON CONFLICT DO NOTHING",
				ARG_INT4(consumer), ARG_INT8(failure.position), ARG_TEXT(stream),
				ARG_TEXT(failure.sqlstate), ARG_TEXT(failure.message));
	topic_signal_at_end(TOPIC_PROGRESS(consumer));
}

/* Also releases the unkeyed events of a stream of that name.  Returns how many rows that makes. */
int64
parking_release_key(int32 consumer, const text *key)
{
	int64 count = 0;
	Table table;
	TableScan scan;

	store_table_open(&table, &parked_keys, RowExclusiveLock);
	scan = table_scan_open(&table, PARKED_BY_KEY, LATEST_ROWS, ForwardScanDirection,
						   BOUND_EQUAL(0, Int32GetDatum(consumer)),
						   BOUND_EQUAL(1, PointerGetDatum(key)));
	while (table_scan_next(&scan))
		count += parked_key_release(parked_key_from_row(table_scan_copy_row(&scan)));
	table_scan_close(&scan);
	store_table_close(&table);
	return count;
}

/* Notes that the current user has given up on the event, unless that is on record already. */
void
skip_record(int32 consumer, int64 position, const text *key, bool every_key)
{
	Datum values[SKIP_COLUMN_COUNT] = {
		[SKIP_CONSUMER] = Int32GetDatum(consumer),
		[SKIP_POSITION] = Int64GetDatum(position),
		[SKIP_TIME] = TimestampTzGetDatum(GetCurrentTimestamp()),
		[SKIP_EVERY_KEY] = BoolGetDatum(every_key),
		[SKIP_KEY] = PointerGetDatum(key),
		[SKIP_ROLE] = CStringGetTextDatum(GetUserNameFromId(GetUserId(), false)),
	};
	RowCopy known = store_table_fetch(
		&skips, 0, LATEST_ROWS, ForwardScanDirection, BOUND_EQUAL(0, values[SKIP_CONSUMER]),
		BOUND_EQUAL(1, values[SKIP_POSITION]), BOUND_EQUAL(2, values[SKIP_KEY]));

	if (!known.exists || (every_key && !DatumGetBool(known.values[SKIP_EVERY_KEY])))
		store_table_save(&skips, &known.tid, values);
}

/* Returns false if the key has been released since it failed there. */
static bool
skip_failed_event(ParkedKey *parked)
{
	bool is_unkeyed = parked->unkeyed_position != 0;

	if (is_unkeyed)
		parked_key_remove(parked);
	else if (!parked_key_release(parked))
		return false;
	skip_record(parked->consumer, parked->failure.position, parked->key, is_unkeyed);
	return true;
}

/*
 * Gives up on an event for the keys that have failed at it, and releases them.  Returns whether it
 * is skipped for any key, be it by an earlier call, and adds those that it releases to the count.
 */
bool
parking_skip(int32 consumer, int64 position, int64 *released_count)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "skip", ALLOCSET_DEFAULT_SIZES);
	Table table;
	TableScan scan;
	bool skipped = false;

	store_table_open(&table, &parked_keys, RowExclusiveLock);
	scan = table_scan_open(&table, PARKED_BY_POSITION, LATEST_ROWS, ForwardScanDirection,
						   BOUND_EQUAL(0, Int32GetDatum(consumer)),
						   BOUND_EQUAL(1, Int64GetDatum(position)),
						   BOUND_EQUAL(2, BoolGetDatum(false)));
	while (table_scan_next(&scan))
	{
		MemoryContext caller = MemoryContextSwitchTo(scratch);

		skipped |= skip_failed_event(parked_key_from_row(table_scan_copy_row(&scan)));
		(*released_count)++;
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
	}
	table_scan_close(&scan);
	store_table_close(&table);
	MemoryContextDelete(scratch);
	return skipped || store_table_fetch(&skips, 0, LATEST_ROWS, ForwardScanDirection,
										BOUND_EQUAL(0, Int32GetDatum(consumer)),
										BOUND_EQUAL(1, Int64GetDatum(position)))
						  .exists;
}

/* Has one generation skip the events in a range that another does. */
void
skips_copy(int32 from, int32 to, int64 after, int64 through)
{
	store_query(
		"INSERT INTO event_store.skips"
		" SELECT $2, position, skipped_at, every_key, key, skipped_by FROM event_store.skips"
		" WHERE consumer = $1 AND position > $3 AND position <= $4 ON CONFLICT DO NOTHING",
		ARG_INT4(from), ARG_INT4(to), ARG_INT8(after), ARG_INT8(through));
}
