/*
 * tenant_function.h
 *		Calling the function that gives a role its tenant.
 */
#ifndef ACCESS_TENANT_FUNCTION_H
#define ACCESS_TENANT_FUNCTION_H

extern bool is_tenant_function(Oid function);

/* NULL if it gives null or an empty string. */
extern text *call_tenant_function(Oid function);

#endif
