/*
 * copy_hook.h
 *		What only the COPY command knows about the file that is being loaded.
 */
#ifndef TRANSFER_COPY_HOOK_H
#define TRANSFER_COPY_HOOK_H

extern void copy_hook_install(void);

/* True for the first call during a COPY whose options do not say whether the file has a header. */
extern bool copy_row_may_be_header(void);

#endif
