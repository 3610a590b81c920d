/*
 * sources.h
 *		Which streams have fed which keys.
 */
#ifndef PROJECTION_SOURCES_H
#define PROJECTION_SOURCES_H

#include "projection/definition.h"

typedef struct Sources Sources;

extern Sources *sources_open(const Projection *projection);
extern void sources_record(Sources *sources, const text *key, const text *stream);
extern void sources_note(Sources *sources, const text *key, const text *stream);
extern List *sources_of_key(Sources *sources, const text *key, int max_count);
extern List *sources_keys_fed_by(Sources *sources, const text *stream, bool only_outdated);
extern void sources_outdate_key(Sources *sources, const text *key);
extern bool sources_prune_key(Sources *sources, const text *key);
extern void sources_close(Sources *sources);

extern void sources_take_over_key(Sources *sources, int32 successor, const text *key,
								  bool keeps_old_row);
extern void sources_outdate_all(int32 consumer);
extern void sources_prune_all(int32 consumer);
extern void sources_remove_all(int32 consumer);

#endif
