/*
 * scope.c
 *		The streams that a call may touch.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/builtins.h"

#include "access/scope.h"
#include "access/tenant.h"
#include "access/tenant_function.h"
#include "core/extension.h"
#include "core/text.h"

static const char *const level_names[LEVEL_COUNT] = {"read", "write"};

/* Returns false if the grant gives no stream now. */
static bool
resolve_limit(const AccessLimit *limit, ScopePart *part)
{
	ListCell *cell;

	*part = (ScopePart){};
	if (limit->is_lost)
		return false;
	if (limit->function_name != NULL)
	{
		if (!OidIsValid(limit->function) ||
			(part->tenant = call_tenant_function(limit->function)) == NULL)
			return false;
	}
	else if (limit->tenant != NULL)
		part->tenant = text_copy(limit->tenant);
	foreach(cell, limit->categories)
		part->categories = lappend(part->categories, text_copy(lfirst(cell)));
	return true;
}

static Scope *
new_scope(Level level, int room)
{
	Scope *scope = palloc(offsetof(Scope, parts) + room * sizeof(ScopePart));

	scope->level = level;
	scope->count = 0;
	return scope;
}

static Scope *
resolve_limits(const Rights *rights, Level level)
{
	Scope *scope = new_scope(level, list_length(rights->limits[level]));
	ListCell *cell;

	foreach(cell, rights->limits[level])
		if (resolve_limit(lfirst(cell), &scope->parts[scope->count]))
			scope->count++;
	return scope;
}

static void
refuse_all(const Rights *rights, Level level)
{
	const AccessLimit *limit =
		rights->limits[level] != NIL ? linitial(rights->limits[level]) : NULL;
	char *role = GetUserNameFromId(limit != NULL ? limit->role : rights->role, false);

	if (limit == NULL)
		ereport(
			ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			errmsg("permission denied to %s events", level_names[level]),
			errdetail("Role \"%s\" does not have that level, and in a store that has had limits "
					  "no view or cursor lends one.",
					  role),
			errhint("Call grant_access for it, or use a SECURITY DEFINER function."));
	if (limit->is_lost)
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("role \"%s\" is limited, and the store does not know to what", role),
				errdetail("A dump of only the schema carries a role's level and not its limits."),
				errhint("Call limit_access for it again."));
	if (!OidIsValid(limit->function))
		ereport(
			ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			errmsg("function %s(), which gives role \"%s\" its tenant, is missing, unfit or has "
				   "another owner",
				   limit->function_name, role),
			errhint("Create it again as its former owner, or call limit_access again."));
	ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			errmsg("role \"%s\" has no tenant now", role),
			errdetail("Function %s() returned null or an empty string.", limit->function_name),
			errhint("Set what it reads first, in the same transaction."));
}

const Scope *
caller_scope(Level level)
{
	const Rights *rights = caller_rights();
	const Scope *scope;

	if (rights == NULL || rights->is_unlimited[level])
		return NULL;
	scope = resolve_limits(rights, level);
	if (scope->count == 0)
		refuse_all(rights, level);
	return scope;
}

/* For what is shown to monitors too, but for the parts that may quote any event. */
bool
caller_reads_all(void)
{
	return !caller_is_limited() &&
		   pg_class_aclcheck(extension_relation("events"), GetUserId(), ACL_SELECT) == ACLCHECK_OK;
}

static bool
is_in_any_category(const text *stream, const List *categories)
{
	Size length = category_length(stream);
	ListCell *cell;

	foreach(cell, categories)
		if (VARSIZE_ANY_EXHDR(lfirst(cell)) == length &&
			memcmp(VARDATA_ANY(lfirst(cell)), VARDATA_ANY(stream), length) == 0)
			return true;
	return false;
}

bool
scope_parts_have(const Scope *scope, const text *stream)
{
	for (const ScopePart *part = scope->parts; part < scope->parts + scope->count; part++)
		if ((part->categories == NIL || is_in_any_category(stream, part->categories)) &&
			(part->tenant == NULL || stream_has_tenant(stream, part->tenant)))
			return true;
	return false;
}

static char *
describe_scope(const Scope *scope)
{
	StringInfoData words;
	ListCell *cell;

	initStringInfo(&words);
	for (const ScopePart *part = scope->parts; part < scope->parts + scope->count; part++)
	{
		if (part > scope->parts)
			appendStringInfoString(&words, "; and to ");
		if (part->categories != NIL)
			appendStringInfoString(&words,
								   list_length(part->categories) > 1 ? "categories" : "category");
		foreach(cell, part->categories)
			appendStringInfo(&words, "%s \"%s\"", foreach_current_index(cell) > 0 ? "," : "",
							 text_to_cstring(lfirst(cell)));
		if (part->tenant != NULL)
			appendStringInfo(&words, "%stenant \"%s\"", part->categories != NIL ? " of " : "",
							 text_to_cstring(part->tenant));
	}
	return words.data;
}

/* The answer depends on the name alone, so it does not tell whether the stream exists. */
void
scope_refuse(const Scope *scope, const text *stream)
{
	ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			errmsg("permission denied to %s stream \"%s\"", level_names[scope->level],
				   text_to_cstring(stream)),
			errdetail("The role is limited to %s.", describe_scope(scope)),
			errhint("Use the stream's whole name, which has its category and its tenant."));
}

List *
scope_categories(const Scope *scope)
{
	List *categories = NIL;

	for (int i = 0; scope != NULL && i < scope->count; i++)
	{
		if (scope->parts[i].categories == NIL)
			return NIL;
		categories = list_concat(categories, scope->parts[i].categories);
	}
	return categories;
}

List *
scope_tenants(const Scope *scope)
{
	List *tenants = NIL;

	for (int i = 0; scope != NULL && i < scope->count; i++)
	{
		if (scope->parts[i].tenant == NULL)
			return NIL;
		tenants = lappend(tenants, scope->parts[i].tenant);
	}
	return tenants;
}

const Scope *
scope_of_whole_tenants(const Scope *scope)
{
	List *tenants = scope_tenants(scope);
	Scope *whole;
	ListCell *cell;

	if (tenants == NIL)
		return NULL;
	whole = new_scope(scope->level, list_length(tenants));
	foreach(cell, tenants)
		whole->parts[whole->count++] = (ScopePart){.tenant = lfirst(cell)};
	return whole;
}

void
require_subscription_right(int32 consumer)
{
	const Rights *rights = caller_rights();

	if (rights != NULL && !rights->has_all_subscriptions &&
		!list_member_int(rights->subscriptions, consumer))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied for this subscription"),
				errhint("Call grant_subscription, which gives the role all of its events."));
}

PG_FUNCTION_INFO_V1(es_current_tenant);
Datum
es_current_tenant(PG_FUNCTION_ARGS)
{
	const Rights *rights = caller_rights();
	const Scope *scope;
	text *only = NULL;

	if (rights == NULL || rights->is_unlimited[LEVEL_READ])
		PG_RETURN_NULL();
	scope = resolve_limits(rights, LEVEL_READ);
	for (const ScopePart *part = scope->parts; part < scope->parts + scope->count; part++)
		if (only == NULL)
			only = part->tenant;
		else if (part->tenant != NULL && !text_equal(part->tenant, only))
			PG_RETURN_NULL();
	if (only == NULL)
		PG_RETURN_NULL();
	PG_RETURN_TEXT_P(only);
}

/* A view's condition is called for each row, and keeps the scope that it started with. */
static const Scope *
scope_of_query(FmgrInfo *call)
{
	if (call->fn_extra == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(call->fn_mcxt);
		const Scope **kept = palloc(sizeof(Scope *));

		*kept = caller_scope(LEVEL_READ);
		call->fn_extra = kept;
		MemoryContextSwitchTo(caller);
	}
	return *(const Scope **) call->fn_extra;
}

PG_FUNCTION_INFO_V1(es_is_unlimited);
Datum
es_is_unlimited(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(scope_of_query(fcinfo->flinfo) == NULL);
}

PG_FUNCTION_INFO_V1(es_in_scope);
Datum
es_in_scope(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(scope_has(scope_of_query(fcinfo->flinfo), PG_GETARG_TEXT_PP(0)));
}

PG_FUNCTION_INFO_V1(es_if_in_scope);
Datum
es_if_in_scope(PG_FUNCTION_ARGS)
{
	text *stream = PG_GETARG_TEXT_PP(0);

	if (!scope_has(scope_of_query(fcinfo->flinfo), stream))
		PG_RETURN_NULL();
	PG_RETURN_TEXT_P(stream);
}

PG_FUNCTION_INFO_V1(es_reads_all);
Datum
es_reads_all(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(caller_reads_all());
}
