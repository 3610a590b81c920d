/*
 * indexes.h
 *		Creating and dropping indexes on fields.
 */
#ifndef LIFECYCLE_INDEXES_H
#define LIFECYCLE_INDEXES_H

extern void require_no_protected_index(void);

#endif
