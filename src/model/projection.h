/*
 * projection.h
 *		A projection as its code needs it: its functions, its table and its owner.
 */
#ifndef MODEL_PROJECTION_H
#define MODEL_PROJECTION_H

#include "consumer/consumer.h"

typedef enum ProjectionMode
{
	MODE_ASYNC,
	MODE_INLINE,
	MODE_LIVE,
} ProjectionMode;

extern const char *const mode_names[3];

/* A document projection's table starts with these. */
enum
{
	DOCUMENT_KEY,
	DOCUMENT_STATE,
	DOCUMENT_VERSION,
	DOCUMENT_POSITION,
};

typedef enum FunctionRole
{
	FUNCTION_REDUCER,
	FUNCTION_HANDLER,
	FUNCTION_KEY,
	FUNCTION_RESET,
	FUNCTION_ROLE_COUNT,
	FUNCTION_CHILD = FUNCTION_ROLE_COUNT /* of which there can be several */
} FunctionRole;

#define MAX_CHILDREN 16

/* A table whose rows are worked out from those of the reducer's.  The OIDs come with the others. */
typedef struct ChildDefinition
{
	char *signature;
	char *table_name;
	Oid function;
	Oid table;
} ChildDefinition;

typedef struct Projection
{
	Consumer *consumer;
	int revision;
	ProjectionMode mode;
	bool parks;			/* or else stops, at an event that fails */
	int snapshot_every; /* or 0 */
	ArrayType *settings;
	ArrayType *category_names; /* its own, without those that it may follow */
	ArrayType *follow_names;

	/* As stored; NULL where there is none. */
	char *owner_name;
	ArrayType *trusted_owners; /* see core/owner.c */
	char *signatures[FUNCTION_ROLE_COUNT];
	char *table_name;
	List *children; /* of ChildDefinition */

	/* Set by projection_resolve. */
	Oid owner;
	Oid functions[FUNCTION_ROLE_COUNT];
	Oid table;
	bool is_document;
	NameSet *categories;
	NameSet *follows; /* NULL for none, not for all */
} Projection;

static inline bool
projection_has(const Projection *projection, FunctionRole role)
{
	return projection->signatures[role] != NULL;
}

/* Do a key's events all come from the stream of that name? */
static inline bool
projection_is_by_stream(const Projection *projection)
{
	return !projection_has(projection, FUNCTION_KEY) && projection->follow_names == NULL;
}

static inline bool
projection_stores_rows(const Projection *projection)
{
	return projection != NULL && projection->table_name != NULL && projection->mode != MODE_LIVE;
}

/* signature.c */
extern Oid function_named(const text *name, FunctionRole role);
extern void check_function(Oid function, FunctionRole role);
extern Oid function_table(Oid function);

#endif
