/*
 * obstacles.c
 *		What a DBA can add to the store that does not go together with archiving.
 *
 * Archiving deletes rows of the events table.  A unique index would then no longer cover them, and a
 * publication would delete them at its subscriber.  Whichever of the two comes second is refused.
 */
#include "postgres.h"

#include "archive/obstacles.h"
#include "core/query.h"

static void
refuse_obstacle(const char *message, QueryResult obstacles)
{
	if (obstacles.count > 0)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg_internal("%s", message),
				errdetail_internal("%s", TextDatumGetCString(query_value(obstacles, 0, 0))),
				errhint("%s", TextDatumGetCString(query_value(obstacles, 0, 1))));
}

void
archive_require_no_obstacle(void)
{
	refuse_obstacle("cannot archive events",
					store_query_plain("SELECT problem, advice FROM event_store.archive_obstacles"));
}

/* A publication is refused even while nothing is archived, since it has a form that always works. */
void
archive_refuse_new_publication(void)
{
	refuse_obstacle(
		"cannot publish deletes from the events table alone",
		store_query_plain(
			"SELECT problem, advice FROM event_store.archive_obstacles WHERE is_publication"));
}

void
archive_refuse_new_unique_index(void)
{
	refuse_obstacle(
		"cannot add a unique index to a store that archives",
		store_query_plain(
			"SELECT 'It would not hold for archived events.', 'Keep a value unique with a tag and append_if, or in an inline projection.'"
			" WHERE EXISTS (TABLE event_store.archived_segments) OR EXISTS (TABLE event_store.stored_archive_policies)"));
}
