/*
 * indexer.c
 *		Adding settled events to the indexes by type and by time.
 */
#include "postgres.h"

#include "index/time_marks.h"
#include "index/type_blocks.h"
#include "read/cursor.h"
#include "worker/indexer.h"

#define EVENTS_PER_MARK 4096
#define MARKS_PER_CALL 64

/* Returns whether there may be more to do. */
bool
indexes_extend(void)
{
	Feed feed = feed_open(NULL, 0, FEED_LATEST);
	TimeMark mark = time_mark_until(DT_NOEND);
	int count = 0;

	if (feed.bound - mark.position >= EVENTS_PER_MARK)
	{
		EventCursor *cursor = cursor_open_stored_range(mark.position, feed.bound, feed.snapshot);
		TypeBlock types = {0};
		const Event *event;

		while (count < EVENTS_PER_MARK * MARKS_PER_CALL && (event = cursor_next(cursor)) != NULL)
		{
			mark.latest_time = Max(mark.latest_time, event->recorded_at);
			type_block_add(&types, event);
			if (++count % EVENTS_PER_MARK == 0)
			{
				mark.position = event->position;
				type_block_store(&types, mark.position);
				time_mark_store(mark);
			}
		}
		cursor_close(cursor);
	}
	feed_close(&feed);
	return count == EVENTS_PER_MARK * MARKS_PER_CALL;
}
