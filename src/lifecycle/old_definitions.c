/*
 * old_definitions.c
 *		Filling in what release 0.1.0 did not record of projections and upcasters.
 *
 * A restored dump runs no update script, so the library does this when it first has the chance.
 */
#include "postgres.h"

#include "core/query.h"
#include "core/role.h"
#include "lifecycle/old_definitions.h"
#include "projection/definition.h"

/*
 * A definition from 0.1.0 trusts the owners that it finds, once a restore has brought all that it
 * names.  Its fingerprint, if it still holds, gains the part that 0.1.0 did not have.
 */
void
complete_old_definitions(void)
{
	if (store_query_plain("SELECT FROM event_store.bindings WHERE trusted_owners IS NULL LIMIT 1")
			.count == 0)
		return;
	store_query_plain(
		"UPDATE event_store.projection_definitions d SET trusted_owners = b.owners, fingerprint ="
		"  CASE WHEN s.code_changed THEN d.fingerprint ELSE " PROJECTION_FINGERPRINT " END"
		" FROM (SELECT consumer, array_agg(DISTINCT owner) AS owners FROM event_store.bindings"
		"  GROUP BY 1 HAVING every(object IS NOT NULL)) b"
		" JOIN event_store.projection_staleness s USING (consumer)"
		" WHERE d.consumer = b.consumer AND d.trusted_owners IS NULL");
	store_query_plain(
		"UPDATE event_store.stored_event_types t SET trusted_owners = ARRAY[b.owner],"
		"  upcast_digest = event_store.fingerprint(ARRAY[b.name]),"
		"  upcast_source = pg_get_functiondef(b.object)"
		" FROM event_store.bindings b WHERE t.type = b.type AND t.schema_version = b.schema_version"
		"  AND b.object IS NOT NULL AND t.trusted_owners IS NULL");
}

/* Release 0.1.0 recorded fewer settings.  A worker has the database's defaults for the others. */
void
complete_old_settings(void)
{
	ArrayType *defaults = role_capture_settings();

	/* Even an UPDATE of no rows would make every backend read the definitions again. */
	if (store_query("SELECT FROM event_store.projection_definitions"
					" WHERE cardinality(settings) < cardinality($1)"
					" UNION ALL SELECT FROM event_store.stored_event_types"
					" WHERE cardinality(upcast_settings) < cardinality($1)",
					ARG_POINTER(TEXTARRAYOID, defaults))
			.count == 0)
		return;
	store_query("WITH projections AS (UPDATE event_store.projection_definitions"
				"  SET settings = settings || $1[cardinality(settings) + 1:]"
				"  WHERE cardinality(settings) < cardinality($1))"
				" UPDATE event_store.stored_event_types"
				" SET upcast_settings = upcast_settings || $1[cardinality(upcast_settings) + 1:]"
				" WHERE cardinality(upcast_settings) < cardinality($1)",
				ARG_POINTER(TEXTARRAYOID, defaults));
}
