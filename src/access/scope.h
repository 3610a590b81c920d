/*
 * scope.h
 *		The streams that a call may touch.
 *
 * Each SQL function asks for its caller's scope once, and passes it down.  Work that the store does
 * on its own behalf passes none.
 */
#ifndef ACCESS_SCOPE_H
#define ACCESS_SCOPE_H

#include "access/rights.h"

/* The streams that are in one of the categories and have the tenant. */
typedef struct ScopePart
{
	List *categories; /* of text; NIL for any */
	text *tenant;	  /* NULL for any, or none */
} ScopePart;

/* The union of its parts.  Wherever one is expected, a NULL pointer has every stream. */
typedef struct Scope
{
	Level level;
	int count;
	ScopePart parts[FLEXIBLE_ARRAY_MEMBER];
} Scope;

/* Raises if the caller has no stream at all.  It may run users' code, so it comes before locks. */
extern const Scope *caller_scope(Level level);
extern bool caller_reads_all(void);

extern bool scope_parts_have(const Scope *scope, const text *stream);
extern void scope_refuse(const Scope *scope, const text *stream);

static inline bool
scope_has(const Scope *scope, const text *stream)
{
	return scope == NULL || scope_parts_have(scope, stream);
}

/* Returns the stream. */
static inline text *
scope_require(const Scope *scope, text *stream)
{
	if (!scope_has(scope, stream))
		scope_refuse(scope, stream);
	return stream;
}

/* For an argument that names a stream. */
#define STREAM_TO_READ(number, name) \
	scope_require(caller_scope(LEVEL_READ), REQUIRED_NAME(number, name))
#define STREAM_TO_WRITE(number, name) \
	scope_require(caller_scope(LEVEL_WRITE), REQUIRED_NAME(number, name))

/* Lists of text that all of its streams are within, or NIL if there is no such list. */
extern List *scope_categories(const Scope *scope);
extern List *scope_tenants(const Scope *scope);

/* The same tenants, in every category. */
extern const Scope *scope_of_whole_tenants(const Scope *scope);

extern void require_subscription_right(int32 consumer);

#endif
