/*
 * rights.c
 *		Which grants the current role has, and the limits on each.
 *
 * README.md says how levels and limits are recorded, and why each doubt ends in a refusal.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "commands/trigger.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/hsearch.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/plancache.h"
#include "utils/syscache.h"

#include "access/rights.h"
#include "access/tenant_function.h"
#include "core/arguments.h"
#include "core/extension.h"
#include "core/owner.h"
#include "core/pause.h"
#include "core/text.h"

/* The columns of stored_grants. */
enum
{
	COLUMN_ROLE,
	COLUMN_IS_LIMITED,
	COLUMN_CATEGORIES,
	COLUMN_TENANT,
	COLUMN_FUNCTION_SCHEMA,
	COLUMN_FUNCTION_NAME,
	COLUMN_FUNCTION_OWNER,
	COLUMN_SUBSCRIPTIONS,
	COLUMN_COUNT
};

/* What makes a role count as having a level: either of these. */
static const struct
{
	AclMode on_events;
	const char *function;
} level_signs[LEVEL_COUNT] = {[LEVEL_READ] = {ACL_SELECT, "read_stream"},
							  [LEVEL_WRITE] = {ACL_INSERT, "append"}};

typedef struct Grant
{
	AccessLimit limit; /* starts with the role */
	bool is_limited;
	bool has_subscription_sign;
	List *subscriptions;
} Grant;

typedef struct Cache
{
	MemoryContext memory;
	uint64 version; /* of the rows that it was filled from */
	bool has_rows;
	bool has_limits; /* or has had */
	HTAB *grants;	 /* of Grant, by role */
	HTAB *rights;	 /* of Rights, by role */
} Cache;

static Cache *cache;
static uint64 changes;		/* that this backend has heard of */
static uint64 filled_after; /* that many of them */
static Oid events_view;
static Oid grants_table;
static Oid change_lock;
static bool plans_depend_on_rights;

static void
note_change(void)
{
	changes++;
	if (plans_depend_on_rights)
		ResetPlanCache();
	plans_depend_on_rights = false;
}

static void
on_relation_change(Datum arg, Oid relation)
{
	if (!OidIsValid(relation) || relation == events_view || relation == grants_table)
		note_change();
}

static void
on_catalog_change(Datum arg, int catalog, uint32 hash)
{
	note_change();
}

static void
watch_catalogs(void)
{
	static const int catalogs[] = {AUTHMEMROLEMEM, AUTHOID, DATABASEOID, NAMESPACEOID, PROCOID};
	static bool is_watching;

	if (is_watching)
		return;
	CacheRegisterRelcacheCallback(on_relation_change, (Datum) 0);
	for (size_t i = 0; i < lengthof(catalogs); i++)
		CacheRegisterSyscacheCallback(catalogs[i], on_catalog_change, (Datum) 0);
	is_watching = true;
}

void
rights_watch_plans(void)
{
	watch_catalogs();
	plans_depend_on_rights = true;
}

/* By this time the commit shows, and no other backend has been told of it. */
static void
pause_in_commit(XactEvent event, void *arg)
{
	if (event == XACT_EVENT_COMMIT)
		pause_point("grants_committed");
}

static void
begin_change(void)
{
	static bool is_registered;

	if (!is_registered)
		RegisterXactCallback(pause_in_commit, NULL);
	is_registered = true;
	LockRelationOid(extension_relation("grants_change"), AccessExclusiveLock);
}

/* The trigger on the tables that backends cache: the grants, and the tenants' pattern. */
PG_FUNCTION_INFO_V1(es_announce_change);
Datum
es_announce_change(PG_FUNCTION_ARGS)
{
	Relation table;

	if (!CALLED_AS_TRIGGER(fcinfo))
		ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
				errmsg("announce_change() can only be called as a trigger"));
	table = ((TriggerData *) fcinfo->context)->tg_relation;
	if (RelationGetRelid(table) == extension_relation("stored_grants"))
		begin_change();
	CacheInvalidateRelcache(table);
	return PointerGetDatum(NULL);
}

/* Is another transaction changing the grants?  It may have committed, and not have told us yet. */
static bool
change_is_under_way(void)
{
	if (!ConditionalLockRelationOid(change_lock, AccessShareLock))
		return true;
	UnlockRelationOid(change_lock, AccessShareLock);
	return false;
}

/* The roles that the privileges name, with or without the owner.  PUBLIC is left out. */
static List *
grantees(int catalog, Oid object, AttrNumber acl_column, AclMode privilege, Oid except)
{
	HeapTuple row = SearchSysCache1(catalog, ObjectIdGetDatum(object));
	List *roles = NIL;
	bool isnull;
	Datum stored;

	if (!HeapTupleIsValid(row))
		elog(ERROR, "cache lookup failed for object %u", object);
	stored = SysCacheGetAttr(catalog, row, acl_column, &isnull);
	if (!isnull)
	{
		Acl *acl = DatumGetAclP(stored);

		for (const AclItem *item = ACL_DAT(acl); item < ACL_DAT(acl) + ACL_NUM(acl); item++)
			if ((ACLITEM_GET_PRIVS(*item) & privilege) && item->ai_grantee != ACL_ID_PUBLIC &&
				item->ai_grantee != except)
				roles = lappend_oid(roles, item->ai_grantee);
	}
	ReleaseSysCache(row);
	return roles;
}

static List *
callers_of(const char *name)
{
	Oid function = extension_function(name);

	return grantees(PROCOID, function, Anum_pg_proc_proacl, ACL_EXECUTE, function_author(function));
}

static Grant *
grant_of(Cache *into, Oid role)
{
	bool found;
	Grant *grant = hash_search(into->grants, &role, HASH_ENTER, &found);

	if (!found)
		*grant = (Grant){.limit = {.role = role, .is_lost = true}};
	return grant;
}

static bool
is_admin(Oid role)
{
	return compat_function_aclcheck(extension_function("grant_access"), role) == ACLCHECK_OK;
}

/* Whoever can put a function under that name chooses the tenant, so its owner must be the same. */
static void
find_function(AccessLimit *limit, const char *schema, const char *name, const char *owner)
{
	Oid function = GetSysCacheOid3(PROCNAMEARGSNSP, Anum_pg_proc_oid, CStringGetDatum(name),
								   PointerGetDatum(buildoidvector(NULL, 0)),
								   ObjectIdGetDatum(get_namespace_oid(schema, true)));

	limit->function_name = quote_qualified_identifier(schema, name);
	if (!OidIsValid(function) || !is_tenant_function(function))
		return;
	if (function_author(function) == get_role_oid(owner, true) ||
		is_admin(function_author(function)))
		limit->function = function;
}

static void
read_limit(AccessLimit *limit, const Datum *values, const bool *nulls)
{
	limit->is_lost = false;
	if (!nulls[COLUMN_CATEGORIES])
	{
		int count;
		Datum *names = text_array_elements(DatumGetArrayTypePCopy(values[COLUMN_CATEGORIES]),
										   "categories", &count);

		for (int i = 0; i < count; i++)
			limit->categories = lappend(limit->categories, DatumGetPointer(names[i]));
	}
	if (!nulls[COLUMN_TENANT])
		limit->tenant = DatumGetTextPCopy(values[COLUMN_TENANT]);
	if (!nulls[COLUMN_FUNCTION_NAME])
		find_function(limit, NameStr(*DatumGetName(values[COLUMN_FUNCTION_SCHEMA])),
					  NameStr(*DatumGetName(values[COLUMN_FUNCTION_NAME])),
					  NameStr(*DatumGetName(values[COLUMN_FUNCTION_OWNER])));
}

static void
read_grant(Cache *into, const Datum *values, const bool *nulls)
{
	Oid role = get_role_oid(NameStr(*DatumGetName(values[COLUMN_ROLE])), true);
	ArrayIterator ids;
	Grant *grant;
	Datum id;
	bool isnull;

	into->has_rows = true;
	into->has_limits |= DatumGetBool(values[COLUMN_IS_LIMITED]);
	if (!OidIsValid(role))
		return;
	grant = grant_of(into, role);
	if (DatumGetBool(values[COLUMN_IS_LIMITED]))
	{
		grant->is_limited = true;
		read_limit(&grant->limit, values, nulls);
	}
	ids = array_create_iterator(DatumGetArrayTypeP(values[COLUMN_SUBSCRIPTIONS]), 0, NULL);
	while (array_iterate(ids, &id, &isnull))
		grant->subscriptions = lappend_int(grant->subscriptions, DatumGetInt32(id));
	grant->has_subscription_sign = grant->subscriptions != NIL;
}

/*
 * Read as a system catalog is: like a privilege, a limit holds whatever the caller's snapshot.
 * Returns a number that any change to the rows changes.  With no cache to fill, it does only that.
 */
static uint64
read_grants(Cache *into)
{
	Relation table = table_open(grants_table, AccessShareLock);
	uint64 version = 0;
	SysScanDesc scan;
	HeapTuple row;

	if (RelationGetNumberOfAttributes(table) != COLUMN_COUNT)
		elog(ERROR, "table stored_grants has been altered");
	scan = systable_beginscan(table, InvalidOid, false, NULL, 0, NULL);
	while (HeapTupleIsValid(row = systable_getnext(scan)))
	{
		Datum values[COLUMN_COUNT];
		bool nulls[COLUMN_COUNT];

		version += hash_bytes_extended((const unsigned char *) &row->t_self, sizeof(row->t_self),
									   HeapTupleHeaderGetRawXmin(row->t_data));
		if (into == NULL)
			continue;
		heap_deform_tuple(row, RelationGetDescr(table), values, nulls);
		read_grant(into, values, nulls);
	}
	systable_endscan(scan);
	table_close(table, AccessShareLock);
	return version;
}

/* An admin has a sign only from a grant on all functions, which is not meant as one. */
static void
read_signs(Cache *into)
{
	ListCell *cell;

	foreach(cell, callers_of("sign_of_limits"))
		if (!is_admin(lfirst_oid(cell)))
			into->has_limits = grant_of(into, lfirst_oid(cell))->is_limited = true;
	foreach(cell, callers_of("sign_of_subscriptions"))
		if (!is_admin(lfirst_oid(cell)))
			grant_of(into, lfirst_oid(cell))->has_subscription_sign = true;
}

static HTAB *
table_by_role(Size entry_size)
{
	HASHCTL options = {
		.keysize = sizeof(Oid), .entrysize = entry_size, .hcxt = CurrentMemoryContext};

	return hash_create("event_store rights", 16, &options, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
}

static void
fill_cache(void)
{
	MemoryContext memory =
		AllocSetContextCreate(CurrentMemoryContext, "event_store rights", ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(memory);
	Cache *fresh = palloc0(sizeof(Cache));
	uint64 changes_before;

	watch_catalogs();
	change_lock = extension_relation("grants_change");

	/* The privileges must be no older than the rows, or a revoked level would outlast its limit. */
	if (change_is_under_way())
		InvalidateSystemCaches();
	changes_before = changes;
	events_view = extension_relation("events");
	grants_table = extension_relation("stored_grants");
	*fresh = (Cache){memory, .grants = table_by_role(sizeof(Grant)),
					 .rights = table_by_role(sizeof(Rights))};
	fresh->version = read_grants(fresh);
	read_signs(fresh);
	MemoryContextSwitchTo(caller);

	/* Callers further up may still be using the old one. */
	if (cache != NULL)
		MemoryContextSetParent(cache->memory, TopTransactionContext);
	MemoryContextSetParent(fresh->memory, CacheMemoryContext);
	cache = fresh;
	filled_after = changes_before;
}

static bool
has_sign_of(Level level, Oid role)
{
	return pg_class_aclcheck(events_view, role, level_signs[level].on_events) == ACLCHECK_OK ||
		   compat_function_aclcheck(extension_function(level_signs[level].function), role) ==
			   ACLCHECK_OK;
}

static void
add_level(Rights *rights, Level level)
{
	List *holders = list_concat(grantees(RELOID, events_view, Anum_pg_class_relacl,
										 level_signs[level].on_events, InvalidOid),
								callers_of(level_signs[level].function));
	ListCell *cell;

	foreach(cell, holders)
	{
		Grant *grant = hash_search(cache->grants, &lfirst_oid(cell), HASH_FIND, NULL);

		if (!has_privs_of_role(rights->role, lfirst_oid(cell)))
			continue;
		if (grant != NULL && grant->is_limited)
			rights->limits[level] = list_append_unique_ptr(rights->limits[level], &grant->limit);
		else
			rights->is_unlimited[level] = true;
	}
	list_free(holders);
}

static List *
grants_inherited_by(Oid role)
{
	HASH_SEQ_STATUS all;
	List *inherited = NIL;
	Grant *grant;

	hash_seq_init(&all, cache->grants);
	while ((grant = hash_seq_search(&all)) != NULL)
		if (has_privs_of_role(role, grant->limit.role))
			inherited = lappend(inherited, grant);
	return inherited;
}

static Rights
work_out_rights(Oid role)
{
	Rights rights = {role};
	bool is_limited = false;
	bool has_subscription_sign = false;
	ListCell *cell;

	foreach(cell, grants_inherited_by(role))
	{
		const Grant *grant = lfirst(cell);

		is_limited |= grant->is_limited;
		has_subscription_sign |= grant->has_subscription_sign;
		rights.subscriptions = list_concat(rights.subscriptions, grant->subscriptions);
	}
	for (Level level = 0; level < LEVEL_COUNT; level++)
		if (!cache->has_limits || is_admin(role))
			rights.is_unlimited[level] = true;
		else if (!is_limited)
			rights.is_unlimited[level] = has_sign_of(level, role);
		else
			add_level(&rights, level);

	if (is_limited || has_subscription_sign)
		rights.has_all_subscriptions =
			rights.is_unlimited[LEVEL_WRITE] && has_sign_of(LEVEL_WRITE, role);
	else
		rights.has_all_subscriptions =
			OidIsValid(callable_function("receive")) || OidIsValid(callable_function("ack"));
	return rights;
}

static bool
cache_is_current(void)
{
	bool may_be_untold = cache != NULL && change_is_under_way();

	/* A transaction that holds its locks already would not otherwise hear of a new limit. */
	AcceptInvalidationMessages();
	if (cache == NULL || filled_after != changes)
		return false;
	if (may_be_untold && read_grants(NULL) != cache->version)
		note_change();
	return filled_after == changes;
}

const Rights *
caller_rights(void)
{
	Oid role = GetUserId();
	Rights *rights;

	if (superuser())
		return NULL;

	while (unlikely(!cache_is_current()))
	{
		CHECK_FOR_INTERRUPTS();
		fill_cache();
	}
	if (!cache->has_rows && hash_get_num_entries(cache->grants) == 0)
		return NULL;

	rights = hash_search(cache->rights, &role, HASH_FIND, NULL);
	if (unlikely(rights == NULL))
	{
		MemoryContext caller = MemoryContextSwitchTo(cache->memory);
		Rights worked_out = work_out_rights(role);

		MemoryContextSwitchTo(caller);

		/* Half of it may be from before a change, and half from after. */
		if (filled_after != changes)
			return caller_rights();
		rights = hash_search(cache->rights, &role, HASH_ENTER, NULL);
		*rights = worked_out;
	}
	return rights;
}

bool
caller_is_limited(void)
{
	const Rights *rights = caller_rights();

	return rights != NULL && !rights->is_unlimited[LEVEL_READ];
}
