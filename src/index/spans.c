/*
 * spans.c
 *		Candidates that are collected in any order, and held in memory.
 *
 * They are kept as spans of positions.  When there are too many, spans that lie close together are
 * joined.  That adds candidates, which is always allowed, and bounds the memory.
 */
#include "postgres.h"

#include "index/candidates.h"
#include "log/event.h"

#define MAX_SPANS 65536

/* Of ranks. */
typedef struct Span
{
	int64 first;
	int64 last;
} Span;

struct Spans
{
	Candidates base;
	int64 slack; /* spans that are no further apart than this are joined */
	int next;
	int count;
	int room;
	Span *spans;
};

static int64
advance_spans(Candidates *candidates, int64 from)
{
	Spans *spans = (Spans *) candidates;

	while (spans->next < spans->count && spans->spans[spans->next].last < from)
		spans->next++;
	return spans->next < spans->count ? Max(from, spans->spans[spans->next].first) : NO_RANK;
}

Spans *
spans_new(Finder *finder)
{
	Spans *spans = candidates_new(finder, sizeof(Spans), advance_spans);

	spans->slack = 1;
	spans->room = 4;
	spans->spans = MemoryContextAlloc(finder->memory, spans->room * sizeof(Span));
	return spans;
}

static inline bool
join(const Spans *spans, Span *span, Span other)
{
	if (other.first > span->last + spans->slack || other.last < span->first - spans->slack)
		return false;
	*span = (Span){Min(span->first, other.first), Max(span->last, other.last)};
	return true;
}

static int
compare_spans(const void *a, const void *b)
{
	int64 left = ((const Span *) a)->first;
	int64 right = ((const Span *) b)->first;

	return (left > right) - (left < right);
}

static void
put_in_order(Spans *spans)
{
	int kept = 0;

	qsort(spans->spans, spans->count, sizeof(Span), compare_spans);
	for (int i = 0; i < spans->count; i++)
		if (kept == 0 || !join(spans, &spans->spans[kept - 1], spans->spans[i]))
			spans->spans[kept++] = spans->spans[i];
	spans->count = kept;
}

static void
make_room(Spans *spans)
{
	if (spans->room < MAX_SPANS)
	{
		spans->room *= 2;
		spans->spans = repalloc(spans->spans, spans->room * sizeof(Span));
		return;
	}
	for (put_in_order(spans); spans->count > MAX_SPANS / 2; put_in_order(spans))
		spans->slack *= 2;
}

void
spans_add(Spans *spans, int64 first_position, int64 last_position)
{
	const Finder *finder = spans->base.finder;
	Span span = ScanDirectionIsForward(finder->direction) ? (Span){first_position, last_position}
														  : (Span){-last_position, -first_position};

	if (span.last < finder->first_rank || span.first > finder->last_rank ||
		(spans->count > 0 && join(spans, &spans->spans[spans->count - 1], span)))
		return;
	if (spans->count == spans->room)
		make_room(spans);
	spans->spans[spans->count++] = span;
}

Candidates *
spans_finish(Spans *spans)
{
	put_in_order(spans);
	return &spans->base;
}

/* What a list has yet to reach, and so cannot rule out. */
Candidates *
positions_beyond(Finder *finder, int64 position)
{
	Spans *spans = spans_new(finder);

	if (position < MAX_POSITION)
		spans_add(spans, position + 1, MAX_POSITION);
	return spans_finish(spans);
}

void
spans_free(Spans *spans)
{
	pfree(spans->spans);
	pfree(spans);
}
