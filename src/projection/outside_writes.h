/*
 * outside_writes.h
 *		Noticing that something other than its projection has changed a read model.
 */
#ifndef PROJECTION_OUTSIDE_WRITES_H
#define PROJECTION_OUTSIDE_WRITES_H

/* The causes that table outside_writes holds. */
#define CAUSE_WRITTEN "written"
#define CAUSE_ALTERED "altered"
#define CAUSE_DROPPED "dropped"
#define CAUSE_NOT_RESTORED "not restored"

/* The projection that keeps its rows in this table or partition, or 0. */
extern int32 read_model_consumer(Oid table);

/* The projection is stale from the caller's commit until a rebuild begins. */
extern void outside_write_note(int32 consumer, const char *cause);
extern bool outside_write_is_noted(int32 consumer, const char *cause);
extern void outside_writes_forget(int32 consumer);

/* For writes that do not go through the executor.  A restore only loads. */
extern void table_was_written(Oid table, bool only_loads);

extern void outside_writes_install(void);

#endif
