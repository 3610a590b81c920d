/*
 * verify.c
 *		Checking that the log is whole and unchanged.
 *
 * One snapshot serves, settled or not: a seal that it shows was made from events that it shows.
 * Stored seals say where a change is.  A digest from elsewhere is checked by a chain of its own,
 * which trusts none of them but the one that the check starts from.
 */
#include "postgres.h"

#include "funcapi.h"
#include "storage/ipc.h"
#include "utils/snapmgr.h"

#include "archive/directory.h"
#include "archive/segment_table.h"
#include "audit/census.h"
#include "audit/entries.h"
#include "audit/findings.h"
#include "audit/seal.h"
#include "core/arguments.h"
#include "core/query.h"
#include "core/subtransaction.h"
#include "log/stream.h"

#define EVENTS_PER_REPORT 1024

typedef struct Verification
{
	int64 after;
	int64 through;
	bool has_digest;
	Digest digest;
	Snapshot snapshot;

	int64 position; /* of the last entry */
	Chain sealed;
	TableScan seals;
	Seal next_seal;
	int64 last_sealed;
} Verification;

typedef struct SegmentCheck
{
	Snapshot snapshot;
	int lane;
	int64 last_position;
} SegmentCheck;

static void
check_seals_through(Verification *state, int64 position)
{
	for (; state->next_seal.position != 0 && state->next_seal.position <= position;
		 state->next_seal = seal_next(&state->seals))
	{
		Seal seal = state->next_seal;

		if (!chain_accept_seal(&state->sealed, seal.position, seal.digest))
			report_problem(
				seal.position, NULL, "positions %lld to %lld do not match their seal",
				(long long) Min(state->last_sealed, BLOCK_OF(seal.position) * BLOCK_POSITIONS) + 1,
				(long long) seal.position);
		state->last_sealed = seal.position;
	}
}

static void
check_entries(Verification *state, Census *census, Chain *untrusting)
{
	Entries *entries = entries_open(state->after, state->through, state->snapshot);
	const Entry *entry;

	for (int64 count = 1; (entry = entries_next(entries)) != NULL; count++)
	{
		if (entry->position <= state->position)
			report_problem(entry->position, entry->stream, "the position is used twice");
		state->position = entry->position;
		census_add(census, entry);
		check_seals_through(state, entry->position - 1);
		chain_add(&state->sealed, entry);
		if (state->has_digest)
			chain_add(untrusting, entry);
		if (count % EVENTS_PER_REPORT == 0)
			findings_advance(count, entry->position);
	}
	entries_close(entries);
}

static void
check_log(void *arg)
{
	Verification *state = arg;
	Census *census;
	Chain untrusting;
	Table seals;
	Seal trusted;

	store_table_open(&seals, &stored_seals, AccessShareLock);

	/* A digest can only be taken up at the end of a block.  What is not sealed yet is checked too. */
	state->after = Min(state->after, state->through);
	trusted = seal_last_through(&seals, MAX_POSITION, state->snapshot);
	state->after = Min(state->after, trusted.position) / BLOCK_POSITIONS * BLOCK_POSITIONS;
	trusted = seal_last_through(&seals, state->after, state->snapshot);
	state->position = state->last_sealed = state->after;

	census = census_start(state->after, state->snapshot);
	state->seals = table_scan_open(&seals, 0, state->snapshot, ForwardScanDirection,
								   BOUND_FROM(0, Int64GetDatum(state->after + 1)));
	state->next_seal = seal_next(&state->seals);
	chain_start(&state->sealed, trusted.digest);
	chain_start(&untrusting, trusted.digest);

	check_entries(state, census, &untrusting);
	check_seals_through(state, state->through);
	if (state->has_digest && !digests_equal(chain_digest(&untrusting), state->digest))
		report_problem(state->through, NULL, "the log does not match the given digest");
	census_finish(census, state->through);

	chain_end(&untrusting);
	chain_end(&state->sealed);
	table_scan_close(&state->seals);
	store_table_close(&seals);
}

/* Returns the damage that stopped the work, or NULL.  Any other error is raised. */
static char *
damage_met_by(void (*work)(void *), void *arg)
{
	ErrorData *error = attempt(work, arg, CurrentMemoryContext);

	if (error == NULL)
		return NULL;
	if (error->sqlerrcode != ERRCODE_DATA_CORRUPTED)
		ReThrowError(error);
	return error->detail != NULL ? psprintf("%s: %s", error->message, error->detail)
								 : error->message;
}

static void
check_segment(void *arg)
{
	const SegmentCheck *check = arg;
	SegmentReader reader;
	Table segments;

	store_table_open(&segments, &archived_segments, AccessShareLock);
	reader_start(&reader, &segments, check->lane, check->snapshot);
	if (reader_seek(&reader, check->last_position, ForwardScanDirection))
		(void) reader_event(&reader, 0);
	MemoryContextDelete(reader.memory);
	store_table_close(&segments);
}

static void
check_each_segment(const Verification *state)
{
	QueryResult all = store_query("SELECT first_position, lane, last_position"
								  " FROM event_store.archived_segments"
								  " WHERE first_position <= $1 AND last_position > $2 ORDER BY 1",
								  ARG_INT8(state->through), ARG_INT8(state->after));

	for (uint64 i = 0; i < all.count; i++)
	{
		SegmentCheck check = {state->snapshot, DatumGetInt32(query_value(all, i, 1)),
							  DatumGetInt64(query_value(all, i, 2))};
		char *damage = damage_met_by(check_segment, &check);

		if (damage != NULL)
			report_problem(DatumGetInt64(query_value(all, i, 0)), NULL, "%s", damage);
	}
}

static void
check_everything(Verification *state)
{
	QueryResult books =
		store_query_plain("SELECT position, problem FROM event_store.bookkeeping_problems");
	char *damage;

	for (uint64 i = 0; i < books.count; i++)
		report_problem(DatumGetInt64(query_value(books, i, 0)), NULL, "%s",
					   TextDatumGetCString(query_value(books, i, 1)));

	/* Past a segment that cannot be read, every stream in it would seem to have a hole. */
	damage = damage_met_by(check_log, state);
	if (damage != NULL)
	{
		report_problem(state->position, NULL, "the log cannot be checked any further: %s", damage);
		check_each_segment(state);
	}
}

static Verification
verification_from(FunctionCallInfo fcinfo)
{
	Verification state = {optional_count(fcinfo, 2, "after", 0),
						  Min(optional_count(fcinfo, 0, "through", MAX_POSITION), MAX_POSITION),
						  .has_digest = !PG_ARGISNULL(1)};

	if (!state.has_digest)
		return state;
	if (PG_ARGISNULL(0) || VARSIZE_ANY_EXHDR(PG_GETARG_BYTEA_PP(1)) != sizeof(Digest))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				PG_ARGISNULL(0) ? errmsg("a digest needs the position that it was made at")
								: errmsg("digest must have %zu bytes", sizeof(Digest)),
				errhint("Give both values that seal returned. Write the digest as '\\x...'."));
	state.digest = digest_from_datum(PG_GETARG_DATUM(1));
	return state;
}

static int64
end_of_log(void)
{
	return DatumGetInt64(query_value(
		store_query_plain("SELECT greatest(max(position),"
						  " (SELECT max(last_position) FROM event_store.archive_summary))"
						  " FROM event_store.stored_events"),
		0, 0));
}

static void
end_findings(int code, Datum arg)
{
	findings_end();
}

PG_FUNCTION_INFO_V1(es_verify);
Datum
es_verify(PG_FUNCTION_ARGS)
{
	Verification state = verification_from(fcinfo);
	int64 last_position;

	InitMaterializedSRF(fcinfo, 0);
	log_lock_first();
	last_position = end_of_log();
	state.snapshot = RegisterSnapshot(GetLatestSnapshot());
	findings_begin(fcinfo, Min(state.through, last_position));
	PG_ENSURE_ERROR_CLEANUP(end_findings, (Datum) 0);
	{
		check_everything(&state);
	}
	PG_END_ENSURE_ERROR_CLEANUP(end_findings, (Datum) 0);
	findings_end();
	UnregisterSnapshot(state.snapshot);
	return (Datum) 0;
}
