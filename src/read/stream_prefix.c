/*
 * stream_prefix.c
 *		The candidates for streams whose names start alike.
 *
 * The streams' own indexes have the positions, but all must be collected before the first is known.
 * That is wasted if there are very many, or if the reader stops early.  So every position is a
 * candidate at first, and now and then there is a try at collecting, with a budget in proportion to
 * what the reader has spent.
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "archive/runs.h"
#include "core/text.h"
#include "log/scan.h"
#include "read/stream_prefix.h"

#define FIRST_TRY_AFTER 64
#define BUDGET_PER_CANDIDATE 16
#define MAX_BUDGET (256 * 1024)

typedef struct Prefixed
{
	Candidates base;
	const text *prefix;
	int64 asked_count;
	int64 next_try;
	Candidates *collected; /* or NULL */
} Prefixed;

text *
prefix_of(const text *value, bool is_pattern)
{
	char *bytes = text_to_cstring(value);
	int length = 0;

	if (!is_pattern)
		return text_copy(value);
	for (const char *next = bytes; *next != '\0' && *next != '%' && *next != '_'; next++)
	{
		if (*next == '\\' && *++next == '\0')
			break;
		bytes[length++] = *next;
	}
	return cstring_to_text_with_len(bytes, length);
}

bool
prefix_has_category(const text *prefix)
{
	return memchr(VARDATA_ANY(prefix), '-', VARSIZE_ANY_EXHDR(prefix)) != NULL;
}

static bool
starts_with(const text *name, const text *prefix)
{
	return VARSIZE_ANY_EXHDR(name) >= VARSIZE_ANY_EXHDR(prefix) &&
		   memcmp(VARDATA_ANY(name), VARDATA_ANY(prefix), VARSIZE_ANY_EXHDR(prefix)) == 0;
}

/* Returns what is left of the budget. */
static int64
collect_stream(Spans *spans, Log *log, int64 stream_key, int64 budget, Snapshot snapshot)
{
	LogScan *live =
		log_scan_stream(&log->events, stream_key, 1, PG_INT64_MAX, ForwardScanDirection, snapshot);
	const Event *event;
	Run run;

	for (; budget > 0 && (event = log_scan_next(live)) != NULL; budget--)
		spans_add(spans, event->position, event->position);
	log_scan_close(live);

	for (int64 version = PG_INT64_MAX;
		 budget > 0 && version > 0 && run_read(&run, log_runs(log), stream_key, version, snapshot);
		 version = run.first_version - 1)
		for (int i = 0; i < run.count; i++, budget--)
			spans_add(spans, run.positions[i], run.positions[i]);
	return budget;
}

/* NULL if the budget does not suffice. */
static Candidates *
collect(Finder *finder, const text *prefix, int64 budget)
{
	Spans *spans = spans_new(finder);
	TableScan streams;
	Log log;

	log_open(&log, AccessShareLock);
	streams = table_scan_open(&log.streams, STREAMS_BY_NAME, finder->snapshot, ForwardScanDirection,
							  BOUND_FROM(0, PointerGetDatum(prefix)));
	while (budget > 0 && table_scan_next(&streams) &&
		   starts_with(DatumGetTextPP(streams.row->tts_values[STREAM_NAME]), prefix))
		budget = collect_stream(spans, &log, DatumGetInt64(streams.row->tts_values[STREAM_KEY]),
								budget - BUDGET_PER_CANDIDATE, finder->snapshot);
	table_scan_close(&streams);
	log_close(&log);

	if (budget > 0)
		return spans_finish(spans);
	spans_free(spans);
	return NULL;
}

static int64
advance_prefixed(Candidates *candidates, int64 from)
{
	Prefixed *prefixed = (Prefixed *) candidates;

	if (prefixed->collected == NULL && ++prefixed->asked_count == prefixed->next_try &&
		prefixed->asked_count * BUDGET_PER_CANDIDATE <= MAX_BUDGET)
	{
		prefixed->collected = collect(candidates->finder, prefixed->prefix,
									  prefixed->asked_count * BUDGET_PER_CANDIDATE);
		prefixed->next_try *= 4;
	}
	return prefixed->collected != NULL ? candidates_seek(prefixed->collected, from) : from;
}

Candidates *
find_prefixed(Finder *finder, const text *prefix)
{
	Size length = VARSIZE_ANY_EXHDR(prefix);
	Prefixed *prefixed;

	if (length == 0 || VARSIZE_ANY_EXHDR(category_of(prefix)) == length - 1)
		return NULL;
	prefixed = candidates_new(finder, sizeof(Prefixed), advance_prefixed);
	prefixed->prefix = prefix;
	prefixed->next_try = FIRST_TRY_AFTER;
	return &prefixed->base;
}
