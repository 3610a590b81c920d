/*
 * stream_lock.h
 *		Taking a stream without appending to it.
 */
#ifndef APPEND_STREAM_LOCK_H
#define APPEND_STREAM_LOCK_H

#include "log/stream.h"

/* Makes the stream this transaction's, as an append would, and returns it as it really is. */
extern Stream lock_stream(text *name);

/* The same without waiting.  Returns false if the stream is another transaction's. */
extern bool try_lock_stream(text *name, Stream *stream);

#endif
