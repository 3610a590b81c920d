/*
 * definition.h
 *		Reading and storing a projection's definition.
 */
#ifndef PROJECTION_DEFINITION_H
#define PROJECTION_DEFINITION_H

#include "model/projection.h"

extern Projection *projection_read(Consumer *consumer);
/* In SQL: that of the functions which row d of projection_definitions names, as they are now. */
#define PROJECTION_FINGERPRINT \
	"event_store.fingerprint(ARRAY[d.reducer, d.handler, d.key] || d.children)"

extern Projection *projection_read_if_any(Consumer *consumer);
extern Projection *projection_read_newest(Consumer *serving);
extern List *projections_read_inline(void);
extern void projections_each_read_model(void (*visit)(int32 consumer, const char *table_name));
extern char *table_name_to_store(Oid table);
extern char *signature_to_store(Oid function);
extern List *projection_table_names(const Projection *projection);
extern void projection_save(const Projection *projection);
extern void projection_remove_definition(int32 consumer);
extern void projection_note_functions(const Projection *projection);
extern bool projection_is_stale(const Projection *projection);
extern void projection_mark_stale(int32 consumer);

/* resolve.c */
extern void projection_resolve(Projection *projection);
extern bool projection_can_resolve(Projection *projection);
extern Projection *projection_without_code(const Projection *projection);
extern List *projection_authors(Projection *projection);

/* claim_tables.c */
extern bool projection_claim_tables(Projection *projection, const Projection *existing);

/* arguments.c */
extern int32 projection_revision_argument(FunctionCallInfo fcinfo);
extern bool projection_replay_argument(FunctionCallInfo fcinfo, const Projection *projection);
extern Projection *projection_from_arguments(FunctionCallInfo fcinfo);

#endif
