/*
 * obstacles.h
 *		What a DBA can add to the store that does not go together with archiving.
 */
#ifndef ARCHIVE_OBSTACLES_H
#define ARCHIVE_OBSTACLES_H

/* The caller has locked the events table for writing. */
extern void archive_require_no_obstacle(void);

/* After a publication has changed, and before a unique index on events or tags is made. */
extern void archive_refuse_new_publication(void);
extern void archive_refuse_new_unique_index(void);

#endif
