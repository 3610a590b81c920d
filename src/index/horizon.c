/*
 * horizon.c
 *		Knowing how far the matches of a query can be read without skipping one.
 *
 * The feed stops at any open append.  A query stops only at an open append that matches it, which
 * it finds by looking at uncommitted rows.  README.md explains the order of the steps.
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "utils/snapmgr.h"

#include "index/indexing_floor.h"
#include "index/tag_query.h"
#include "log/feed.h"
#include "log/marker.h"
#include "log/position_counter.h"
#include "log/scan.h"

static void
stop_at_unseen_of_types(Horizon *horizon, Table *events, const NameSet *types, const Scope *scope,
						int64 after, int64 through)
{
	UnseenEvent unseen =
		log_first_unseen(events, NULL, types, scope, after, through, horizon->snapshot);

	if (unseen.position > 0)
	{
		horizon->bound = unseen.position - 1;
		horizon->blocker = unseen.inserter;
	}
}

static void
stop_at_unseen_match(Horizon *horizon, Table *events, const TagQuery *query, int64 after)
{
	Candidates *candidates;
	Finder *finder;
	int64 position;

	if (after < horizon->bound && !query->needs_tags)
		stop_at_unseen_of_types(horizon, events, query->bare_types, query->scope, after,
								horizon->bound);
	if (after >= horizon->bound || query->count == 0)
		return;

	finder = finder_open(after, horizon->bound, ForwardScanDirection, horizon->snapshot);
	candidates = tag_query_candidates(finder, query, true);
	while ((position = candidates_next(candidates)) != 0 && position <= horizon->bound)
		stop_at_unseen_of_types(horizon, events, NULL, query->scope, position - 1, position);
	finder_close(finder);
}

/* An event that matches an item has the item's first tag. */
static void
wait_for_writers(const TagQuery *query, int64 through)
{
	TagMask tags = {};

	for (int i = 0; query->needs_tags && i < query->count; i++)
		tag_mask_add(&tags, query->items[i].tags[0]);
	indexing_wait(through, query->needs_tags ? &tags : NULL);
}

/* All that the snapshot lacks lies beyond the feed's bound, so only that stretch is searched. */
static Horizon
find_horizon(Table *events, const TagQuery *query, int64 after, int64 through, FeedMode mode)
{
	Horizon horizon = {.bound = through};
	Feed feed;

	wait_for_writers(query, through);
	feed = feed_open(NULL, after, mode == FEED_FOR_CALLER ? FEED_LATEST : mode);
	if (mode == FEED_FOR_CALLER && IsolationUsesXactSnapshot())
	{
		feed_close(&feed);
		feed.snapshot = RegisterSnapshot(GetTransactionSnapshot());
		feed.bound = marker_read(feed.snapshot).settled_position;
	}
	horizon.snapshot = feed.snapshot;
	stop_at_unseen_match(&horizon, events, query, Max(after, feed.bound));
	Assert(TransactionIdIsValid(horizon.blocker) == (horizon.bound < through));
	return horizon;
}

/* Within the caller's isolation level.  It holds for positions beyond "after". */
Horizon
horizon_for_reading(const TagQuery *query, int64 after)
{
	Horizon horizon;
	Table events;

	store_table_open(&events, &stored_events, AccessShareLock);
	if (!RecoveryInProgress() && counter_is_ready(&events))
	{
		horizon = find_horizon(&events, query, after, counter_last_drawn(), FEED_FOR_CALLER);
		feed_wait_for_commits_in(horizon.snapshot);
	}
	else
	{
		Feed feed = feed_open(NULL, after, FEED_FOR_CALLER);

		horizon = (Horizon){.bound = feed.bound, .snapshot = feed.snapshot};
	}
	store_table_close(&events);
	return horizon;
}

/* Whatever the isolation level.  "through" is a position that the caller has drawn. */
Horizon
horizon_for_checking(const TagQuery *query, int64 after, int64 through)
{
	Horizon horizon;
	Table events;

	store_table_open(&events, &stored_events, AccessShareLock);
	horizon = find_horizon(&events, query, after, through, FEED_LATEST_WITH_OWN);
	store_table_close(&events);
	return horizon;
}

void
horizon_close(Horizon *horizon)
{
	UnregisterSnapshot(horizon->snapshot);
}
