/*
 * copy_guard.h
 *		Keeping a store's own writers apart from a restore, and from logical replication.
 */
#ifndef APPEND_COPY_GUARD_H
#define APPEND_COPY_GUARD_H

extern void copy_guard_install(void);
extern void restores_lock_out(void);
extern void restores_let_in(void);

#endif
