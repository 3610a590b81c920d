/*
 * rights.h
 *		Which grants the current role has, and the limits on each.
 */
#ifndef ACCESS_RIGHTS_H
#define ACCESS_RIGHTS_H

#include "nodes/pg_list.h"

typedef enum Level
{
	LEVEL_READ,
	LEVEL_WRITE,
	LEVEL_COUNT
} Level;

/* What limit_access was given for one role. */
typedef struct AccessLimit
{
	Oid role;
	bool is_lost;	  /* the role is marked as limited, and nothing says to what */
	List *categories; /* of text; NIL for all */
	text *tenant;

	/* The tenant_from, if there is one.  The function is invalid if it is gone or not trusted. */
	char *function_name;
	Oid function;
} AccessLimit;

typedef struct Rights
{
	Oid role;
	bool is_unlimited[LEVEL_COUNT];
	List *limits[LEVEL_COUNT]; /* otherwise those of its grants, which may be none */
	bool has_all_subscriptions;
	List *subscriptions; /* otherwise the ids of those that it has */
} Rights;

/*
 * NULL if only the privileges on functions and views count, which PostgreSQL has checked.  The
 * result lasts for the transaction.
 */
extern const Rights *caller_rights(void);

/* Is it kept from reading some streams, or all? */
extern bool caller_is_limited(void);

/* Has all cached plans made again as soon as anybody's rights may have changed. */
extern void rights_watch_plans(void);

#endif
