/*
 * barrier.h
 *		Planning the views that hide rows from a limited role.
 */
#ifndef ACCESS_BARRIER_H
#define ACCESS_BARRIER_H

extern void barrier_install(void);

#endif
