/*
 * logical_copy.h
 *		Knowing that logical replication writes this store's tables.
 */
#ifndef CORE_LOGICAL_COPY_H
#define CORE_LOGICAL_COPY_H

extern bool logical_copy_is_fed(void);
extern bool logical_copy_is_filling(void);
extern void logical_copy_refuse_writes(void);

#endif
