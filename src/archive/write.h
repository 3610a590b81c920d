/*
 * write.h
 *		Putting events into the archive.
 */
#ifndef ARCHIVE_WRITE_H
#define ARCHIVE_WRITE_H

#include "log/stream.h"

/* All of this needs the archive lock. */
typedef struct ArchiveWriter ArchiveWriter;

extern ArchiveWriter *archive_writer_start(void);

/* Positions must rise, and each event be its stream's first that is not archived.  Returns its size. */
extern Size archive_writer_add(ArchiveWriter *writer, const Event *event);
extern void archive_writer_finish(ArchiveWriter *writer);

#endif
