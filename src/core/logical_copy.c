/*
 * logical_copy.c
 *		Knowing that logical replication writes this store's tables.
 *
 * A store is "fed" while one of its tables belongs to a subscription of PostgreSQL's, even a disabled
 * one, which may be enabled again.  It then behaves as a standby does: it can be read, and nobody
 * but the subscription writes to it.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/pg_subscription_rel.h"
#include "commands/extension.h"
#include "commands/trigger.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "core/extension.h"
#include "core/logical_copy.h"

static bool is_known;
static bool is_fed;
static bool is_filling;

static void
forget_state(Datum arg, int cache, uint32 hash)
{
	is_known = false;
}

static void
look_at_subscriptions(void)
{
	Oid schema = get_namespace_oid(EXTENSION_NAME, true);
	Relation catalog = table_open(SubscriptionRelRelationId, AccessShareLock);
	SysScanDesc scan = systable_beginscan(catalog, InvalidOid, false, NULL, 0, NULL);
	HeapTuple tuple;

	is_fed = is_filling = false;
	while (HeapTupleIsValid(tuple = systable_getnext(scan)))
	{
		Form_pg_subscription_rel table = (Form_pg_subscription_rel) GETSTRUCT(tuple);

		if (get_rel_namespace(table->srrelid) != schema)
			continue;
		is_fed = true;
		is_filling = is_filling || table->srsubstate != SUBREL_STATE_READY;
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);

	/* Change data capture subscribes plain tables, in a schema of the same name. */
	is_fed = is_fed && extension_is_installed();
}

bool
logical_copy_is_fed(void)
{
	static bool is_registered;

	if (likely(is_known))
		return is_fed;
	if (!is_registered)
		CacheRegisterSyscacheCallback(SUBSCRIPTIONRELMAP, forget_state, (Datum) 0);
	is_registered = true;

	/* A change that arrives from here on clears this again. */
	is_known = true;
	PG_TRY();
	{
		look_at_subscriptions();
	}
	PG_CATCH();
	{
		is_known = false;
		PG_RE_THROW();
	}
	PG_END_TRY();
	return is_fed;
}

/* Tables are first copied one by one, and do not agree with each other until all are done. */
bool
logical_copy_is_filling(void)
{
	return logical_copy_is_fed() && is_filling;
}

/* A DBA who resolves a replication conflict by hand does so in the role of a replica. */
void
logical_copy_refuse_writes(void)
{
	if (logical_copy_is_fed() && !creating_extension &&
		SessionReplicationRole != SESSION_REPLICATION_ROLE_REPLICA)
		ereport(ERROR, errcode(ERRCODE_READ_ONLY_SQL_TRANSACTION),
				errmsg("cannot write to a store that logical replication is copying into"),
				errhint("Write to the publisher. To cut over, stop its writers, let this copy "
						"catch up, and run DROP SUBSCRIPTION here."));
}
