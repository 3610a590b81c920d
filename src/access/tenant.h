/*
 * tenant.h
 *		Which part of a stream's name is its tenant.
 */
#ifndef ACCESS_TENANT_H
#define ACCESS_TENANT_H

/* Once this is true it stays so, and the pattern never changes. */
extern bool store_has_tenants(void);

/* NULL if the stream has none, as all have in a store without tenants.  A tenant is never empty. */
extern text *tenant_of(const text *stream);
extern bool stream_has_tenant(const text *stream, const text *tenant);

#endif
