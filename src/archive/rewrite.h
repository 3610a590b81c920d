/*
 * rewrite.h
 *		Taking events out of the archive, and redacting those that are in it.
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

/* Archived events, each added once, that are to get the nulls which redaction_record has listed. */
typedef struct ArchivedPlaces ArchivedPlaces;

extern ArchivedPlaces *archived_places_start(void);
extern void archived_places_add(ArchivedPlaces *set, const Event *event);
extern void archived_places_redact(ArchivedPlaces *set);

#endif
