/*
 * binding.c
 *		Keeping definitions tied to the functions and tables that they name.
 *
 * Definitions hold names, since OIDs do not survive a dump, and so PostgreSQL knows of no
 * dependency on them.  Nor would one do: a migration must be able to drop a function and create it
 * again.  Instead view bindings, which says what each name stands for, is read before and after
 * any command that could change that.  So it does not matter how the command reached the object,
 * whether by its name, by its schema, by its owner or by a cascade.
 *
 * - An object that has another name or owner is followed.
 * - Other code under the same name is refused, unless its author has the rights that it would run
 *   with.  A projection's fingerprint then shows the change; an upcaster is registered again.
 * - A read model that has been dropped, or has lost columns or partitions, makes its projection stale.
 * - A name that stands for nothing is a finding of health().
 *
 * A command may wait long for a lock, so a difference may be another session's work.  That session
 * has dealt with it, and may have rebuilt since, so each step looks only at what can be ours.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "utils/jsonb.h"
#include "utils/syscache.h"

#include "access/limits.h"
#include "core/compat.h"
#include "core/extension.h"
#include "core/owner.h"
#include "core/query.h"
#include "lifecycle/binding.h"
#include "lifecycle/old_definitions.h"
#include "projection/definition.h"
#include "projection/outside_writes.h"
#include "projection/rebuild.h"

struct BindingsBefore
{
	Jsonb *rows;
	ArrayType *current_code; /* before a renaming: the fingerprints that are up to date */
	List *served_otherwise;	 /* the projections that other code than their own may have served */
};

/* The first parameter's rows, as b, each with the same definition's row of now, as a. */
#define BEFORE "jsonb_populate_recordset(NULL::event_store.bindings, $1) b"
#define BEFORE_AND_AFTER BEFORE " JOIN event_store.bindings a USING (id)"

/* NULL if there are none. */
static Jsonb *
read_bindings(void)
{
	Datum rows = query_value(
		store_query_plain("SELECT jsonb_agg(b ORDER BY id, name) FROM event_store.bindings b"), 0,
		0);

	return rows != (Datum) 0 ? DatumGetJsonbP(rows) : NULL;
}

void
bindings_complete(void)
{
	QueryResult runners = store_query_plain(
		"SELECT DISTINCT runner FROM event_store.bindings WHERE runner IS NOT NULL");

	complete_old_definitions();
	if (MyBackendType == B_BG_WORKER)
		complete_old_settings();
	for (uint64 i = 0; i < runners.count; i++)
		owner_record(DatumGetObjectId(query_value(runners, i, 0)));
	limits_record_roles();
}

static bool
may_rename(const Node *command)
{
	return IsA(command, RenameStmt) || IsA(command, AlterObjectSchemaStmt) ||
		   (IsA(command, AlterEnumStmt) && ((const AlterEnumStmt *) command)->oldVal != NULL);
}

static bool
may_change_code(const Node *command)
{
	return IsA(command, CreateFunctionStmt) || IsA(command, AlterFunctionStmt) ||
		   may_rename(command);
}

static bool
may_change_bindings(Node *command)
{
	if (command_is_on_temporary_tables(command))
		return false;
	if (IsA(command, DropStmt))
		return ((DropStmt *) command)->removeType != OBJECT_INDEX &&
			   !list_member(((DropStmt *) command)->objects, makeString(EXTENSION_NAME));
	return may_change_code(command) || IsA(command, AlterTableStmt) ||
		   IsA(command, AlterOwnerStmt) || IsA(command, ReassignOwnedStmt) ||
		   IsA(command, DropOwnedStmt);
}

static bool
function_was_written_by_us(Oid function)
{
	HeapTuple row = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
	bool is_ours;

	if (!HeapTupleIsValid(row))
		return false;
	is_ours = TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(row->t_data));
	ReleaseSysCache(row);
	return is_ours;
}

static bool
may_replace_function(const Node *command)
{
	if (IsA(command, DropStmt))
		return ((const DropStmt *) command)->removeType == OBJECT_FUNCTION ||
			   ((const DropStmt *) command)->removeType == OBJECT_ROUTINE;
	return may_change_code(command);
}

/* Code that this transaction has written is a step of a migration, which nobody else has seen. */
static List *
projections_with_other_code(void)
{
	QueryResult functions = store_query_plain(
		"SELECT consumer, object FROM event_store.bindings WHERE NOT is_table AND consumer IN"
		" (SELECT consumer FROM event_store.projection_staleness WHERE code_changed)");
	List *changed = NIL;
	List *unfinished = NIL;

	for (uint64 i = 0; i < functions.count; i++)
	{
		int32 consumer = DatumGetInt32(query_value(functions, i, 0));
		Oid function = DatumGetObjectId(query_value(functions, i, 1));

		changed = list_append_unique_int(changed, consumer);
		if (!OidIsValid(function) || function_was_written_by_us(function))
			unfinished = lappend_int(unfinished, consumer);
	}
	return list_difference_int(changed, unfinished);
}

BindingsBefore *
bindings_before_command(Node *command)
{
	BindingsBefore *before;
	Jsonb *rows;

	if (XactReadOnly)
		return NULL;
	owners_before_command(command);
	tables_before_command(command);
	if (!may_change_bindings(command) || !extension_is_usable())
		return NULL;
	complete_old_definitions();
	if ((rows = read_bindings()) == NULL)
		return NULL;

	before = palloc0(sizeof(BindingsBefore));
	before->rows = rows;
	if (may_replace_function(command))
		before->served_otherwise = projections_with_other_code();
	if (may_rename(command))
		before->current_code =
			query_array(store_query_plain("SELECT ARRAY(SELECT " PROJECTION_FINGERPRINT
										  "  FROM event_store.projection_definitions d UNION"
										  " SELECT event_store.fingerprint(ARRAY[name])"
										  "  FROM event_store.bindings WHERE kind = 'upcaster')"),
						0, 0);
	return before;
}

/* A signature holds the names of types, so renaming a table renames its reducer too. */
static void
follow_names(QueryArgument before)
{
	store_query(
		"WITH moved AS (SELECT b.name, b.object, i.identity FROM " BEFORE ","
		"  pg_identify_object(CASE WHEN b.is_table THEN 'pg_class' ELSE 'pg_proc' END::regclass,"
		"   b.object, 0) i WHERE i.identity <> b.name"
		"  AND b.name IN (SELECT name FROM event_store.bindings WHERE object IS NULL)),"
		" former AS (UPDATE event_store.former_read_models f SET name = m.identity"
		"  FROM moved m WHERE f.name = m.name),"
		" upcasters AS (UPDATE event_store.stored_event_types t"
		"  SET upcast_schema = n.nspname, upcast_name = p.proname"
		"  FROM moved m JOIN pg_proc p ON p.oid = m.object"
		"  JOIN pg_namespace n ON n.oid = p.pronamespace"
		"  WHERE t.upcast_name IS NOT NULL AND m.name ="
		"   quote_ident(t.upcast_schema) || '.' || quote_ident(t.upcast_name) ||"
		"   '(pg_catalog.jsonb)')"
		" UPDATE event_store.projection_definitions"
		" SET reducer = coalesce(names->>reducer, reducer), key = coalesce(names->>key, key),"
		"  handler = coalesce(names->>handler, handler), reset = coalesce(names->>reset, reset),"
		"  read_model = coalesce(names->>read_model, read_model),"
		"  children = (SELECT array_agg(coalesce(names->>c, c)) FROM unnest(children) c),"
		"  child_tables = (SELECT array_agg(coalesce(names->>c, c)) FROM unnest(child_tables) c)"
		" FROM (SELECT jsonb_object_agg(name, identity) FROM moved) m (names)"
		" WHERE names ?| (ARRAY[reducer, key, handler, reset, read_model] || children || child_tables)",
		before);
}

/* The search path is the second of a definition's settings, and always ends in pg_temp. */
static void
follow_schema(const RenameStmt *command)
{
	store_query("WITH names (old, new) AS (SELECT format(', %I, ', $1), format(', %I, ', $2)),"
				" projections AS (UPDATE event_store.projection_definitions"
				"  SET settings[2] = substr(replace(', ' || settings[2], old, new), 3)"
				"  FROM names WHERE strpos(', ' || settings[2], old) > 0)"
				" UPDATE event_store.stored_event_types"
				" SET upcast_settings[2] = substr(replace(', ' || upcast_settings[2], old, new), 3)"
				" FROM names WHERE strpos(', ' || upcast_settings[2], old) > 0",
				ARG_CSTRING(command->subname), ARG_CSTRING(command->newname));
}

/* A body in SQL is printed with the present names of what it uses, and has not changed by that. */
static void
follow_fingerprints(QueryArgument before, ArrayType *current_code)
{
	store_query("WITH projections AS (UPDATE event_store.projection_definitions d"
				"  SET fingerprint = " PROJECTION_FINGERPRINT
				"  WHERE fingerprint = ANY ($2) AND fingerprint <> " PROJECTION_FINGERPRINT
				"  AND NOT EXISTS (SELECT FROM " BEFORE_AND_AFTER
				"   WHERE a.consumer = d.consumer AND a.code <> b.code))"
				" UPDATE event_store.stored_event_types t"
				" SET upcast_digest = event_store.fingerprint(ARRAY[b.name]),"
				"  upcast_source = pg_get_functiondef(b.object)"
				" FROM event_store.bindings b"
				" WHERE t.type = b.type AND t.schema_version = b.schema_version"
				"  AND t.upcast_digest = ANY ($2)"
				"  AND t.upcast_source <> pg_get_functiondef(b.object)",
				before, ARG_POINTER(BYTEAARRAYOID, current_code));
}

/* Only a trusted owner, or a superuser, can have given an object to its new owner. */
static void
follow_owners(QueryArgument before)
{
	store_query(
		"WITH trusted AS (SELECT a.consumer, a.type, a.schema_version,"
		"  coalesce(array_agg(DISTINCT a.owner) FILTER (WHERE a.object IS NOT NULL AND"
		"   (a.is_trusted OR (b.is_trusted AND a.object = b.object))), '{}') AS owners"
		"  FROM " BEFORE_AND_AFTER " GROUP BY 1, 2, 3"
		"  HAVING bool_or(a.object = b.object AND a.owner <> b.owner)),"
		" projections AS (UPDATE event_store.projection_definitions d SET trusted_owners = owners"
		"  FROM trusted n WHERE d.consumer = n.consumer AND d.trusted_owners <> owners)"
		" UPDATE event_store.stored_event_types t SET trusted_owners = owners FROM trusted n"
		" WHERE t.type = n.type AND t.schema_version = n.schema_version"
		"  AND t.trusted_owners <> owners",
		before);
}

/* Renaming a schema or a type can give a function a vacant name without touching it. */
static void
check_changed_code(QueryArgument before, bool renames)
{
	QueryResult changed = store_query(
		"SELECT a.runner, a.kind || ' ' || a.name, a.type, a.schema_version, a.object,"
		" b.object IS NULL FROM " BEFORE_AND_AFTER " WHERE NOT a.is_table AND a.object IS NOT NULL"
		" AND (a.object, a.code) IS DISTINCT FROM (b.object, b.code) ORDER BY id",
		before);

	for (uint64 i = 0; i < changed.count; i++)
		if ((renames && DatumGetBool(query_value(changed, i, 5))) ||
			function_was_written_by_us(DatumGetObjectId(query_value(changed, i, 4))))
			owner_require_rights(DatumGetObjectId(query_value(changed, i, 0)),
								 TextDatumGetCString(query_value(changed, i, 1)));
	for (uint64 i = 0; i < changed.count; i++)
		if (query_value(changed, i, 2) != (Datum) 0)
			upcaster_may_have_changed(DatumGetTextPP(query_value(changed, i, 2)),
									  DatumGetInt32(query_value(changed, i, 3)));
}

/* Putting the old code back restores the fingerprint, but not the rows. */
static void
keep_stale(QueryArgument before, List *consumers)
{
	ListCell *cell;

	foreach(cell, consumers)
		if (store_query("SELECT FROM " BEFORE_AND_AFTER " WHERE a.consumer = $2 AND NOT a.is_table"
						" AND a.name = b.name AND a.code IS DISTINCT FROM b.code",
						before, ARG_INT4(lfirst_int(cell)))
				.count > 0)
			projection_mark_stale(lfirst_int(cell));
}

/* Whoever alters or drops a table has such a lock on it. */
static bool
may_have_altered_any(ArrayType *tables)
{
	const Oid *oids = (const Oid *) ARR_DATA_PTR(tables);
	LOCKTAG tag;

	for (int i = 0; i < ARR_DIMS(tables)[0]; i++)
	{
		SET_LOCKTAG_RELATION(tag, MyDatabaseId, oids[i]);
		if (compat_lock_held(&tag, AccessExclusiveLock) ||
			compat_lock_held(&tag, ShareUpdateExclusiveLock))
			return true;
	}
	return false;
}

/* A staged row has the columns that its table had when it was written. */
static void
restart_staged_rows(QueryArgument before)
{
	QueryResult changed = store_query(
		"SELECT a.consumer, ARRAY[a.object] FROM " BEFORE_AND_AFTER
		" WHERE a.holds_rows AND a.number = 0 AND a.object = b.object AND a.columns <> b.columns"
		" AND EXISTS (SELECT FROM event_store.staged_rows s WHERE s.consumer = a.consumer)",
		before);

	for (uint64 i = 0; i < changed.count; i++)
		if (may_have_altered_any(query_array(changed, i, 1)))
			rebuild_restart_staged(DatumGetInt32(query_value(changed, i, 0)));
}

/* A new column or an empty partition leaves the rows as a replay would give them. */
static void
note_changed_tables(QueryArgument before)
{
	QueryResult changed = store_query(
		"SELECT a.consumer, a.object IS NULL, b.object || b.partitions FROM " BEFORE_AND_AFTER
		" WHERE a.holds_rows AND b.object IS NOT NULL AND a.name = b.name AND"
		" (NOT (a.columns @> b.columns AND a.partitions @> b.partitions) OR EXISTS"
		"  (SELECT FROM unnest(a.partitions) p"
		"   WHERE CASE WHEN p <> ALL (b.partitions) THEN pg_relation_size(p) > 0 END))",
		before);

	for (uint64 i = 0; i < changed.count; i++)
		if (may_have_altered_any(query_array(changed, i, 2)))
			outside_write_note(DatumGetInt32(query_value(changed, i, 0)),
							   DatumGetBool(query_value(changed, i, 1)) ? CAUSE_DROPPED
																		: CAUSE_ALTERED);
	store_query("DELETE FROM event_store.former_read_models f USING " BEFORE
				" WHERE f.name = b.name AND b.object IS NOT NULL AND to_regclass(f.name) IS NULL",
				before);
}

static void
compare_bindings(Node *command, const BindingsBefore *before)
{
	QueryArgument rows = ARG_POINTER(JSONBOID, before->rows);
	Jsonb *after;

	if (may_rename(command))
	{
		follow_names(rows);
		follow_fingerprints(rows, before->current_code);
		if (IsA(command, RenameStmt) && ((RenameStmt *) command)->renameType == OBJECT_SCHEMA)
			follow_schema((RenameStmt *) command);
	}
	after = read_bindings();
	if (after == NULL || compareJsonbContainers(&before->rows->root, &after->root) == 0)
		return;

	complete_old_definitions();
	if (may_change_code(command))
		check_changed_code(rows, may_rename(command));
	keep_stale(rows, before->served_otherwise);
	follow_owners(rows);
	note_changed_tables(rows);
	restart_staged_rows(rows);
}

void
bindings_after_command(Node *command, const BindingsBefore *before)
{
	if (before != NULL)
		CommandCounterIncrement();
	if (before != NULL && extension_is_usable())
	{
		owners_after_command(command);
		compare_bindings(command, before);
	}
	if (IsA(command, AlterExtensionStmt) && extension_is_usable())
		bindings_complete();
	tables_after_command(command);
}
