/*
 * extension.h
 *		Finding the extension and its objects in the current database.
 */
#ifndef CORE_EXTENSION_H
#define CORE_EXTENSION_H

#include "access/tupdesc.h"

#include "core/name.h"

extern bool extension_is_installed(void);
extern bool extension_is_usable(void);
extern void extension_require(void);
extern Oid extension_owner(void);
extern Oid extension_schema(void);
extern Oid extension_relation(const char *name);
extern Oid extension_relation_if_any(const char *name);
extern Oid extension_function(const char *name);
extern Oid callable_function(const char *name);
extern bool caller_is_admin(void);

#endif
