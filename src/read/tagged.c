/*
 * tagged.c
 *		Reading the events that match a query by type and tag.
 *
 * The indexes propose positions, and their events are fetched.  Where an item has no tags, the part
 * of the log that the list of types has not reached is scanned instead.  Events are matched as stored,
 * so that only the matches are upcast.
 */
#include "postgres.h"

#include "funcapi.h"
#include "utils/memutils.h"

#include "core/arguments.h"
#include "read/fetch.h"
#include "read/functions.h"
#include "read/serializable.h"
#include "read/tagged.h"
#include "types/present.h"

typedef struct Search
{
	const TagQuery *query;
	Snapshot snapshot;
	bool as_stored;
	Presenter presenter;
	EventVisitor visit;
	void *arg;
	MemoryContext scratch;
	bool is_done;
} Search;

static void
offer(Search *search, const Event *event)
{
	MemoryContext caller = MemoryContextSwitchTo(search->scratch);

	if (scope_has(search->query->scope, event->stream) && tag_query_matches(search->query, event))
		search->is_done = !search->visit(
			search->as_stored ? event : present(&search->presenter, event), search->arg);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(search->scratch);
}

static void
search_log(Search *search, const EventFilter *range)
{
	EventCursor *cursor;
	const Event *event;

	if (search->is_done || range->after >= range->through)
		return;
	cursor = cursor_open(range, search->snapshot);
	while (!search->is_done && (event = cursor_next(cursor)) != NULL)
		offer(search, event);
	cursor_close(cursor);
}

static void
search_indexes(Search *search, const EventFilter *range)
{
	const NameSet *tenants = set_of_list(scope_tenants(search->query->scope));
	Candidates *candidates;
	Fetcher *fetcher;
	Finder *finder;
	int64 position;

	if (search->is_done || range->after >= range->through)
		return;
	finder = finder_open(range->after, range->through,
						 range->backward ? BackwardScanDirection : ForwardScanDirection,
						 search->snapshot);
	candidates = tag_query_candidates(finder, search->query, false);
	if (tenants != NULL)
		candidates = all_of(finder, list_make2(candidates, find_tenants(finder, tenants)));
	fetcher = fetcher_open(range, search->snapshot);
	while (!search->is_done && (position = candidates_next(candidates)) != 0)
	{
		const Event *event = fetcher_get(fetcher, position, candidates_row_hint(candidates));

		if (event != NULL)
			offer(search, event);
		else
			candidates_report_miss(candidates);
	}
	fetcher_close(fetcher);
	finder_close(finder);
}

void
visit_matches(const TagQuery *query, const EventFilter *range, Snapshot snapshot,
			  EventVisitor visit, void *arg)
{
	Search search = {query, snapshot, range->as_stored, .visit = visit, .arg = arg};
	int64 indexed_through = query->needs_tags  ? MAX_POSITION
							: query->count > 0 ? list_read(LIST_TYPES, snapshot)->position
											   : 0;
	EventFilter indexed = *range;
	EventFilter rest = *range;

	search.scratch = AllocSetContextCreate(CurrentMemoryContext, "match", ALLOCSET_SMALL_SIZES);
	presenter_start(&search.presenter, !range->raw && !range->as_stored, snapshot);
	indexed.as_stored = rest.as_stored = true;
	indexed.through = Min(range->through, indexed_through);
	filter_set_scope(&rest, query->scope);
	rest.after = Max(range->after, indexed_through);
	if (range->backward)
		search_log(&search, &rest);
	search_indexes(&search, &indexed);
	if (!range->backward)
		search_log(&search, &rest);
	MemoryContextDelete(search.scratch);
}

typedef struct Answer
{
	FunctionCallInfo fcinfo;
	int64 room;
	bool has_waited;
} Answer;

static bool
add_to_answer(const Event *event, void *arg)
{
	Answer *answer = arg;

	feed_let_out(event, &answer->has_waited);
	return_event(answer->fcinfo, event);
	return --answer->room > 0;
}

static bool
note_match(const Event *event, void *found)
{
	*(bool *) found = true;
	return false;
}

static bool
has_match(const EventFilter *range, Snapshot snapshot, void *query)
{
	bool found = false;

	visit_matches(query, range, snapshot, note_match, &found);
	return found;
}

PG_FUNCTION_INFO_V1(es_read_tagged);
Datum
es_read_tagged(PG_FUNCTION_ARGS)
{
	TagQuery query = parse_query(DatumGetJsonbP(required_argument(fcinfo, 0, "query")));
	Answer answer = {fcinfo};
	EventFilter range = ALL_EVENTS;
	Horizon horizon;

	range.after = REQUIRED_COUNT(1, "after");
	answer.room = optional_count(fcinfo, 2, "max_count", PG_INT64_MAX);
	range.backward = REQUIRED_BOOL(3, "backward");
	range.raw = REQUIRED_BOOL(4, "raw");
	query.scope = caller_scope(LEVEL_READ);

	InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
	horizon = horizon_for_reading(&query, range.after);
	range.through = horizon.bound;
	if (answer.room > 0)
		visit_matches(&query, &range, horizon.snapshot, add_to_answer, &answer);
	horizon_close(&horizon);
	range.through = MAX_POSITION;
	if (answer.room > 0 || range.backward)
		serializable_read_beyond(horizon.bound, range, has_match, &query);
	return (Datum) 0;
}
