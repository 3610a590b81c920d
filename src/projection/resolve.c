/*
 * resolve.c
 *		Finding what the names in a projection's definition stand for.
 *
 * Names are resolved, and what they stand for is checked, each time that a projection is about to
 * run: any of it may have been dropped or replaced since.  lifecycle/binding.c follows renamings.
 */
#include "postgres.h"

#include "core/memo.h"
#include "core/owner.h"
#include "core/query.h"
#include "projection/definition.h"

/* A function or a table that the definition names. */
typedef struct Named
{
	const char *name;
	Oid *found;
	bool is_table;
	FunctionRole role; /* of a function */
} Named;

typedef struct Names
{
	const char *owner;
	int count;
	Named items[FUNCTION_ROLE_COUNT + 1 + 2 * MAX_CHILDREN];
} Names;

static void
add_name(Names *names, Named named)
{
	if (named.name != NULL)
		names->items[names->count++] = named;
}

static void
list_names(Projection *projection, Names *names)
{
	ListCell *cell;

	names->owner = projection->owner_name;
	names->count = 0;
	add_name(names, (Named){projection->table_name, &projection->table, true});
	for (int role = 0; role < FUNCTION_ROLE_COUNT; role++)
	{
		projection->functions[role] = InvalidOid;
		add_name(names,
				 (Named){projection->signatures[role], &projection->functions[role], false, role});
	}

	/* Another child would not fit, and can only have come from a damaged definition. */
	if (list_length(projection->children) > MAX_CHILDREN)
		elog(ERROR, "%s has too many children", consumer_label(projection->consumer));
	foreach(cell, projection->children)
	{
		ChildDefinition *child = lfirst(cell);

		add_name(names, (Named){child->table_name, &child->table, true});
		add_name(names, (Named){child->signature, &child->function, false, FUNCTION_CHILD});
	}
}

/* Returns a list of OIDs: one for each name, the owner's, and that again if it may read events. */
static void *
look_up_names(const void *arg)
{
	const Names *names = arg;
	List *oids = NIL;
	QueryResult found;

	for (const Named *named = names->items; named < names->items + names->count; named++)
	{
		found = store_query(
			"SELECT CASE WHEN $2 THEN to_regclass($1)::oid ELSE event_store.find_function($1) END",
			ARG_CSTRING(named->name), ARG_BOOL(named->is_table));
		oids = lappend_oid(oids, DatumGetObjectId(query_value(found, 0, 0)));
	}
	found = store_query(
		"SELECT r, CASE WHEN has_table_privilege(r, 'event_store.events'::regclass, 'SELECT')"
		" THEN r END FROM CAST(to_regrole(quote_ident($1)) AS oid) r",
		ARG_CSTRING(names->owner));
	return lappend_oid(lappend_oid(oids, DatumGetObjectId(query_value(found, 0, 0))),
					   DatumGetObjectId(query_value(found, 0, 1)));
}

static Oid
author_of(const Named *named)
{
	return named->is_table ? table_author(*named->found) : function_author(*named->found);
}

static bool
is_usable(const Projection *projection, const Named *named)
{
	return OidIsValid(*named->found) &&
		   owner_trusts(projection->owner, projection->trusted_owners, author_of(named));
}

/* Sets every OID, or makes it invalid.  Returns whether the owner exists and may read events. */
static bool
find_all(Projection *projection, Names *names)
{
	const List *found;
	StringInfoData key;

	list_names(projection, names);
	initStringInfo(&key);
	appendStringInfo(&key, "names of %s", names->owner);
	for (int i = 0; i < names->count; i++)
	{
		appendStringInfoChar(&key, '\0');
		appendStringInfoString(&key, names->items[i].name);
	}

	found = memo_get(&key, look_up_names, names);
	for (int i = 0; i < names->count; i++)
		*names->items[i].found = list_nth_oid(found, i);
	projection->owner = list_nth_oid(found, names->count);
	return OidIsValid(llast_oid(found));
}

static bool
find_all_usable(Projection *projection, Names *names)
{
	bool usable = find_all(projection, names);

	for (int i = 0; usable && i < names->count; i++)
		usable = is_usable(projection, &names->items[i]);
	return usable;
}

/* A renaming waits for no batch and no append, and so may have committed since our reading. */
static void
read_names_again(Projection *projection)
{
	Projection *stored;

	if (store_query("SELECT FROM event_store.projection_definitions"
					" WHERE consumer = $1 AND revision = $2",
					ARG_INT4(projection->consumer->id), ARG_INT4(projection->revision))
			.count == 0)
		return;
	stored = projection_read(projection->consumer);
	projection->owner_name = stored->owner_name;
	projection->trusted_owners = stored->trusted_owners;
	projection->settings = stored->settings;
	projection->table_name = stored->table_name;
	if (projection_has(projection, FUNCTION_REDUCER))
		projection->children = stored->children;
	for (int role = 0; role < FUNCTION_ROLE_COUNT; role++)
		if (projection_has(projection, role))
			projection->signatures[role] = stored->signatures[role];
}

static void
require_found(Oid found, int code, const char *kind, const char *name)
{
	if (!OidIsValid(found))
		ereport(ERROR, errcode(code), errmsg("%s %s does not exist", kind, name),
				errhint("Bring it back under that name and call resume, or create the projection "
						"again with a higher revision."));
}

/* Raises for the first thing that is amiss, if any still is. */
static void
explain_unusable(Projection *projection, Names *names)
{
	bool may_read = find_all(projection, names);
	const Named *end = names->items + names->count;

	require_found(projection->owner, ERRCODE_UNDEFINED_OBJECT, "role",
				  quote_identifier(projection->owner_name));

	/* A role that has lost its access to the events must not go on being handed them. */
	if (!may_read)
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("role \"%s\" may not read events", projection->owner_name),
				errhint("It owns the projection. Call grant_access for it, and then resume."));
	for (const Named *named = names->items; named < end; named++)
		require_found(*named->found,
					  named->is_table ? ERRCODE_UNDEFINED_TABLE : ERRCODE_UNDEFINED_FUNCTION,
					  named->is_table ? "table" : "function", named->name);
	for (const Named *named = names->items; named < end; named++)
		owner_require_trust(projection->owner, projection->trusted_owners, author_of(named),
							named->name);
}

void
projection_resolve(Projection *projection)
{
	Names names;

	if (!find_all_usable(projection, &names))
	{
		read_names_again(projection);
		explain_unusable(projection, &names);
	}
	for (const Named *named = names.items; named < names.items + names.count; named++)
		if (!named->is_table)
			check_function(*named->found, named->role);

	projection->is_document = projection_has(projection, FUNCTION_REDUCER) &&
							  !OidIsValid(function_table(projection->functions[FUNCTION_REDUCER]));
	projection->categories = category_set(projection->category_names, "categories");
	projection->follows = category_set(projection->follow_names, "follows");
}

/* Is all that it names there, and trusted? */
bool
projection_can_resolve(Projection *projection)
{
	Names names;

	return find_all_usable(projection, &names);
}

/*
 * Returns a resolved copy that names no function, for work on the tables that must go on even if the
 * functions are broken.  A child table that is gone is left out.
 */
Projection *
projection_without_code(const Projection *projection)
{
	Projection *bare = palloc(sizeof(Projection));
	ListCell *cell;

	*bare = *projection;
	(void) projection_can_resolve(bare);
	memset(bare->signatures, 0, sizeof(bare->signatures));
	bare->children = NIL;
	foreach(cell, projection->children)
	{
		const ChildDefinition *child = lfirst(cell);
		ChildDefinition *table = palloc(sizeof(ChildDefinition));

		*table = (ChildDefinition){.table_name = child->table_name};
		if (OidIsValid(child->table))
			bare->children = lappend(bare->children, table);
	}
	projection_resolve(bare);
	return bare;
}

/* The owners of all that a resolved projection names. */
List *
projection_authors(Projection *projection)
{
	List *authors = NIL;
	Names names;

	(void) find_all(projection, &names);
	for (int i = 0; i < names.count; i++)
		authors = list_append_unique_oid(authors, author_of(&names.items[i]));
	return authors;
}
