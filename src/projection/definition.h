/*
 * definition.h
 *		Reading and storing a projection's definition.
 */
#ifndef PROJECTION_DEFINITION_H
#define PROJECTION_DEFINITION_H

#include "model/projection.h"

extern Projection *projection_read(Consumer *consumer);
extern List *projections_read_inline(void);
extern void projections_each_read_model(void (*visit)(int32 consumer, const text *table_name));
extern char *table_name_to_store(Oid table);
extern char *signature_to_store(Oid function);
extern void projection_resolve(Projection *projection);
extern void projection_save(const Projection *projection);
extern void projection_note_functions(const Projection *projection);
extern bool projection_is_stale(const Projection *projection);
extern void projection_mark_stale(int32 consumer);

/* arguments.c */
extern int32 projection_revision_argument(FunctionCallInfo fcinfo);
extern Projection *projection_from_arguments(FunctionCallInfo fcinfo);

#endif
