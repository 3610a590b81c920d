/*
 * view_parallel.h
 *		Keeping upcasters out of parallel mode.
 */
#ifndef READ_VIEW_PARALLEL_H
#define READ_VIEW_PARALLEL_H

extern void view_parallel_install(void);

#endif
