/*
 * role.h
 *		Running code as another role.
 */
#ifndef CORE_ROLE_H
#define CORE_ROLE_H

#include "utils/array.h"

typedef struct RoleSwitch
{
	Oid previous_role;
	int previous_context;
	int settings_level;
} RoleSwitch;

/* An error needs no role_restore: aborting the (sub)transaction undoes the switch. */
extern RoleSwitch role_become(Oid role, ArrayType *settings);
extern RoleSwitch role_become_store_owner(void);
extern void role_restore(RoleSwitch previous);

extern ArrayType *role_capture_settings(void);
extern void role_install(void);

#endif
