/*
 * restored_grants.h
 *		Fitting the grants in an older version's dump to this version's objects.
 */
#ifndef ADMIN_RESTORED_GRANTS_H
#define ADMIN_RESTORED_GRANTS_H

#include "nodes/parsenodes.h"

extern bool grant_is_restored(const GrantStmt *statement);
extern bool restored_grant_prepare(GrantStmt *statement);
extern void restored_grant_finish(const GrantStmt *statement);

#endif
