/*
 * table_guard.h
 *		Refusing changes to the store's own tables that it could not work with.
 */
#ifndef ADMIN_TABLE_GUARD_H
#define ADMIN_TABLE_GUARD_H

#include "nodes/nodes.h"

extern void table_guard_before(Node *statement);
extern void table_guard_after(Node *statement);

#endif
