/*
 * removal.h
 *		Taking streams' events out of the log, and out of all that is kept beside it.
 */
#ifndef LIFECYCLE_REMOVAL_H
#define LIFECYCLE_REMOVAL_H

#include "log/stream.h"

typedef struct Removal Removal;

extern void require_stream(const Stream *stream);

/* The caller holds the archive lock, and sees to the consumers. */
extern Removal *removal_start(Log *log, bool is_by_policy);

/* Returns how many events went.  With PG_INT64_MAX nothing is left, not even the stream's version. */
extern int64 removal_add(Removal *removal, text *stream, int64 before_version);
extern void removal_finish(Removal *removal);

#endif
