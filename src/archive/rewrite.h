/*
 * rewrite.h
 *		Taking events out of the archive, and changing one that is in it.
 */
#ifndef ARCHIVE_REWRITE_H
#define ARCHIVE_REWRITE_H

#include "log/event.h"

/* All of this needs the archive lock. */
typedef struct ArchiveRemoval ArchiveRemoval;

extern ArchiveRemoval *archive_removal_start(void);

/* Takes every event that goes, live ones too.  The stream's runs are the caller's to change. */
extern void archive_removal_add(ArchiveRemoval *removal, const Event *event, bool is_archived);
extern void archive_removal_finish(ArchiveRemoval *removal);

/* Only its data and metadata may differ from what is stored. */
extern void archived_event_rewrite(const Event *event);

#endif
