/*
 * forget.c
 *		Erasing protected values.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"

#include "archive/directory.h"
#include "core/arguments.h"
#include "core/durability.h"
#include "core/text.h"
#include "lifecycle/consumers.h"
#include "state/erasure_counts.h"
#include "state/saved_snapshots.h"
#include "timer/erase.h"
#include "types/personal.h"
#include "consumer/consumer.h"

/* A subject that is still being written about must not keep the call from ending. */
#define MAX_ROUNDS 3

static int64
forget_round(const text *subject)
{
	ForgottenEvent *events;
	List *affected;
	int64 count;

	personal_wait_for_writers(subject);

	/* Timers come first, as one may become an event meanwhile. */
	timers_forget(subject);
	events = personal_events_of(subject, &count);
	if (count == 0)
		return 0;

	affected = consumers_of_events(events, count);
	for (int64 i = 0; i < count; i++)
	{
		if (i == 0 || !text_equal(events[i].stream, events[i - 1].stream))
		{
			saved_snapshots_remove(events[i].stream);
			erasure_count_raise(events[i].stream);
			timers_scrub_error(events[i].stream);
		}
		personal_erase(events[i].position, subject);
	}
	CommandCounterIncrement();
	consumers_warn_of_copies(affected);
	consumers_clean(affected);
	return count;
}

PG_FUNCTION_INFO_V1(es_forget);
Datum
es_forget(PG_FUNCTION_ARGS)
{
	text *subject = REQUIRED_NAME(0, "subject");
	int64 total = 0;
	int64 count = 1;

	/* The lock keeps other calls, and delete_stream, off the same rows. */
	PreventCommandIfReadOnly("forget()");
	definitions_wait_out();
	archive_lock();

	/* Whoever a round has waited for may have copied the values into new events. */
	for (int round = 0; round < MAX_ROUNDS && count > 0; round++)
	{
		count = forget_round(subject);
		total += count;
	}
	commit_as_a_writer();
	PG_RETURN_INT64(total);
}
