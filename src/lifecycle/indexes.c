/*
 * indexes.c
 *		Creating and dropping indexes on fields.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/inval.h"
#include "utils/snapmgr.h"

#include "core/arguments.h"
#include "core/extension.h"
#include "core/query.h"
#include "index/list.h"
#include "lifecycle/indexes.h"
#include "log/names.h"
#include "log/tables.h"
#include "core/fields.h"

/* A worker collects entries for all of them at once. */
#define MAX_INDEXES 32

#define AS_SET(array) \
	"CASE WHEN " array " IS NOT NULL THEN" \
	" ARRAY(SELECT DISTINCT unnest(" array ") COLLATE \"C\" ORDER BY 1) END"

/* The path, categories and types, from create_index's arguments. */
#define DEFINITION "string_to_array($2, '.'), " AS_SET("$3") ", " AS_SET("$4")

/* The first lock waits for protect, so that one of the two calls sees the other's row. */
static void
begin_change(const char *command)
{
	PreventCommandIfReadOnly(command);
	log_lock_for_writing();
	LockRelationOid(extension_relation("stored_indexes"), ShareRowExclusiveLock);
}

static void
announce_change(void)
{
	CacheInvalidateRelcacheByRelid(extension_relation("event_scan"));
	topic_signal_at_end(TOPIC_DEFINITIONS);
}

/* A list has the hashes of what is in the log, where a protected value never is. */
void
require_no_protected_index(void)
{
	QueryResult clash = store_query_plain(
		"SELECT i.name, f.field, p.field, p.type"
		" FROM event_store.stored_indexes i, array_to_string(i.path, '.') f (field),"
		"  event_store.stored_protections p"
		" WHERE (i.types IS NULL OR p.type = ANY (i.types))"
		"  AND (starts_with(f.field || '.', 'data.' || p.field || '.')"
		"   OR starts_with('data.' || p.field, f.field || '.'))"
		" ORDER BY 1, 4, 3 LIMIT 1");

	if (clash.count > 0)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("a field cannot be both indexed and protected"),
				errdetail("Index \"%s\" is on %s, and type \"%s\" protects %s.",
						  TextDatumGetCString(query_value(clash, 0, 0)),
						  TextDatumGetCString(query_value(clash, 0, 1)),
						  TextDatumGetCString(query_value(clash, 0, 3)),
						  TextDatumGetCString(query_value(clash, 0, 2))),
				errhint("Index the subject's id instead, or limit the index to other types."));
}

/* The advice that path_keys would give is for protect, which reaches into every element. */
static void
require_one_value(const text *field)
{
	char *written = text_to_cstring(field);

	if (strchr(written, '[') != NULL || strstr(psprintf("%s.", written), ".*.") != NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("field \"%s\" is not a dotted path", written),
				errhint("An index has one value of each event. Pick an element as in data.items.0, "
						"or give the event a tag for each."));
}

static void
require_field(const text *field)
{
	List *keys;
	char *column;

	require_one_value(field);
	keys = path_keys(field, "field");
	column = text_to_cstring(linitial(keys));
	if (list_length(keys) < 2 || (strcmp(column, "data") != 0 && strcmp(column, "metadata") != 0))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("field \"%s\" is not within data or metadata", text_to_cstring(field)),
				errhint("Write a path such as data.customer.id or metadata.correlation_id. An "
						"event's own columns need no index."));
}

static void
require_some(const NameSet *set, const char *argument)
{
	if (set != NULL && set->count == 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%s must not be empty", argument), errhint("Use NULL for all."));
}

PG_FUNCTION_INFO_V1(es_create_index);
Datum
es_create_index(PG_FUNCTION_ARGS)
{
	text *name = REQUIRED_NAME(0, "name");
	text *field = REQUIRED_TEXT(1, "field");
	ArrayType *categories = OPTIONAL_ARRAY(2);
	ArrayType *types = OPTIONAL_ARRAY(3);
	QueryArgument definition[] = {
		ARG_TEXT(name), ARG_TEXT(field), ARG_POINTER(TEXTARRAYOID, categories),
		ARG_POINTER(TEXTARRAYOID, types), ARG_INT4(FIRST_LIST_OF_AN_INDEX)};
	QueryResult existing;

	require_field(field);
	require_some(category_set(categories, "categories"), "categories");
	require_some(type_set(types), "types");
	begin_change("create_index()");

	existing = store_query_with("SELECT (path, categories, types) IS NOT DISTINCT FROM"
								" (" DEFINITION ")"
								" FROM event_store.stored_indexes WHERE name = $1",
								lengthof(definition), definition);
	if (existing.count > 0 && DatumGetBool(query_value(existing, 0, 0)))
		PG_RETURN_VOID();
	if (existing.count > 0)
		ereport(
			ERROR, errcode(ERRCODE_DUPLICATE_OBJECT),
			errmsg("index \"%s\" already exists with another definition", text_to_cstring(name)),
			errhint("Call drop_index first, or choose another name."));
	if (store_query_plain("SELECT FROM event_store.stored_indexes").count >= MAX_INDEXES)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("store has %d indexes already", MAX_INDEXES),
				errhint("Drop one, or keep the fields in a projection's table."));

	store_query_with("INSERT INTO event_store.stored_indexes"
					 " SELECT greatest($5, (SELECT max(list) + 1 FROM event_store.stored_indexes),"
					 "   (SELECT max(list) + 1 FROM event_store.position_lists)),"
					 "  $1, " DEFINITION,
					 lengthof(definition), definition);
	require_no_protected_index();
	announce_change();
	PG_RETURN_VOID();
}

/* Otherwise the transaction would go on seeing the list's older row, without its entries. */
static void
require_seen(PositionList *list)
{
	if (IsolationUsesXactSnapshot() && memcmp(&list_read(list->id, GetTransactionSnapshot())->row,
											  &list->row, sizeof(ItemPointerData)) != 0)
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				errmsg("could not serialize access due to a concurrent change to the index"),
				errhint("The transaction might succeed if retried."));
}

PG_FUNCTION_INFO_V1(es_drop_index);
Datum
es_drop_index(PG_FUNCTION_ARGS)
{
	text *name = REQUIRED_NAME(0, "name");
	bool missing_ok = REQUIRED_BOOL(1, "missing_ok");
	QueryResult dropped;
	PositionList *list;

	begin_change("drop_index()");
	dropped = store_query("DELETE FROM event_store.stored_indexes WHERE name = $1 RETURNING list",
						  ARG_TEXT(name));
	if (dropped.count == 0 && missing_ok)
		PG_RETURN_VOID();
	if (dropped.count == 0)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("index \"%s\" does not exist", text_to_cstring(name)),
				errhint("View event_store.indexes lists them."));

	lists_lock();
	list = list_read(DatumGetInt32(query_value(dropped, 0, 0)), SnapshotSelf);
	require_seen(list);
	list_clear(list);
	announce_change();
	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(es_rebuild_indexes);
Datum
es_rebuild_indexes(PG_FUNCTION_ARGS)
{
	QueryResult lists;

	begin_change("rebuild_indexes()");
	lists_lock();
	lists = store_query_plain("SELECT list FROM event_store.position_lists");
	for (uint64 i = 0; i < lists.count; i++)
	{
		PositionList *list = list_read(DatumGetInt32(query_value(lists, i, 0)), SnapshotSelf);

		if (list_is_archived(list))
			continue;
		require_seen(list);
		list_clear(list);
	}
	announce_change();
	PG_RETURN_VOID();
}
