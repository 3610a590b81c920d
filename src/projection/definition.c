/*
 * definition.c
 *		A projection's definition, with its names resolved.
 *
 * Names are resolved, and what they stand for is checked, each time that a projection is about to
 * run: any of it may have been dropped or replaced since.  lifecycle/binding.c follows renamings.
 */
#include "postgres.h"

#include "catalog/pg_proc.h"
#include "utils/lsyscache.h"
#include "utils/regproc.h"

#include "core/memo.h"
#include "core/owner.h"
#include "core/query.h"
#include "core/text.h"
#include "projection/definition.h"

const char *const mode_names[3] = {
	[MODE_ASYNC] = "async",
	[MODE_INLINE] = "inline",
	[MODE_LIVE] = "live",
};

enum
{
	COLUMN_CONSUMER,
	COLUMN_REVISION,
	COLUMN_MODE,
	COLUMN_ON_ERROR,
	COLUMN_SNAPSHOT_EVERY,
	COLUMN_OWNER,
	COLUMN_SETTINGS,
	COLUMN_CATEGORIES,
	COLUMN_FOLLOWS,
	COLUMN_FIRST_SIGNATURE,
	COLUMN_READ_MODEL = COLUMN_FIRST_SIGNATURE + FUNCTION_ROLE_COUNT,
	COLUMN_FINGERPRINT,
	COLUMN_TRUSTED_OWNERS,
	COLUMN_COUNT
};

static TableSpec projection_definitions = {
	.name = "projection_definitions",
	.column_count = COLUMN_COUNT,
	.index_names = {"projection_definitions_by_consumer"},
};

/* What look_up_names finds, after the functions. */
enum
{
	FOUND_TABLE = FUNCTION_ROLE_COUNT,
	FOUND_OWNER,
	FOUND_READER, /* the owner again, if it may read events */
	FOUND_COUNT
};

static char *
optional_cstring(Datum value)
{
	return value != (Datum) 0 ? TextDatumGetCString(value) : NULL;
}

Projection *
projection_read(Consumer *consumer)
{
	Projection *projection = palloc(sizeof(Projection));
	RowCopy row = store_table_fetch(&projection_definitions, 0, LATEST_ROWS, ForwardScanDirection,
									BOUND_EQUAL(0, Int32GetDatum(consumer->id)));

	/* Its caller may hold no lock. */
	if (!row.exists)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("%s does not exist", consumer_label(consumer)),
				errhint("It has just been dropped."));
	*projection = (Projection){
		.consumer = consumer,
		.revision = DatumGetInt32(row.values[COLUMN_REVISION]),
		.parks = strcmp(TextDatumGetCString(row.values[COLUMN_ON_ERROR]), "park") == 0,
		.snapshot_every = DatumGetInt32(row.values[COLUMN_SNAPSHOT_EVERY]),
		.settings = ROW_POINTER(row, COLUMN_SETTINGS),
		.category_names = ROW_POINTER(row, COLUMN_CATEGORIES),
		.follow_names = ROW_POINTER(row, COLUMN_FOLLOWS),
		.owner_name = TextDatumGetCString(row.values[COLUMN_OWNER]),
		.trusted_owners = ROW_POINTER(row, COLUMN_TRUSTED_OWNERS),
		.table_name = optional_cstring(row.values[COLUMN_READ_MODEL]),
	};
	for (size_t mode = 0; mode < lengthof(mode_names); mode++)
		if (strcmp(TextDatumGetCString(row.values[COLUMN_MODE]), mode_names[mode]) == 0)
			projection->mode = mode;
	for (int role = 0; role < FUNCTION_ROLE_COUNT; role++)
		projection->signatures[role] = optional_cstring(row.values[COLUMN_FIRST_SIGNATURE + role]);
	return projection;
}

/* In order of id.  A query would cost a new session more than the rest of its first append. */
List *
projections_read_inline(void)
{
	text *wanted = cstring_to_text(mode_names[MODE_INLINE]);
	List *found = NIL;
	TableScan scan;
	Table table;

	store_table_open(&table, &projection_definitions, AccessShareLock);
	scan = table_scan_open_with(&table, 0, LATEST_ROWS, ForwardScanDirection, 0, NULL);
	while (table_scan_next(&scan))
		if (text_equal(DatumGetTextPP(scan.row->tts_values[COLUMN_MODE]), wanted))
			found = lappend(found, projection_read(consumer_with_id(
									   DatumGetInt32(scan.row->tts_values[COLUMN_CONSUMER]))));
	table_scan_close(&scan);
	store_table_close(&table);
	return found;
}

/* This needs no other table of the store's, which a restore may not have loaded yet. */
void
projections_each_read_model(void (*visit)(int32 consumer, const text *table_name))
{
	text *live = cstring_to_text(mode_names[MODE_LIVE]);
	TableScan scan;
	Table table;

	store_table_open(&table, &projection_definitions, AccessShareLock);
	scan = table_scan_open_with(&table, 0, LATEST_ROWS, ForwardScanDirection, 0, NULL);
	while (table_scan_next(&scan))
		if (!scan.row->tts_isnull[COLUMN_READ_MODEL] &&
			!text_equal(DatumGetTextPP(scan.row->tts_values[COLUMN_MODE]), live))
			visit(DatumGetInt32(scan.row->tts_values[COLUMN_CONSUMER]),
				  DatumGetTextPP(scan.row->tts_values[COLUMN_READ_MODEL]));
	table_scan_close(&scan);
	store_table_close(&table);
}

/* Stored names are compared as text, so the caller's quote_all_identifiers must have no say. */
static char *
name_to_store(Oid catalog, Oid object)
{
	bool quotes_all = quote_all_identifiers;
	char *name;

	quote_all_identifiers = false;
	PG_TRY();
	{
		name = catalog == ProcedureRelationId
				   ? format_procedure_qualified(object)
				   : quote_qualified_identifier(get_namespace_name(get_rel_namespace(object)),
												get_rel_name(object));
	}
	PG_FINALLY();
	{
		quote_all_identifiers = quotes_all;
	}
	PG_END_TRY();
	return name;
}

char *
table_name_to_store(Oid table)
{
	return name_to_store(RelationRelationId, table);
}

char *
signature_to_store(Oid function)
{
	return name_to_store(ProcedureRelationId, function);
}

/* Returns a list of OIDs. */
static void *
look_up_names(const void *arg)
{
	const Projection *projection = arg;
	char *const *signatures = projection->signatures;
	QueryResult found = store_query(
		"SELECT event_store.find_function($1), event_store.find_function($2),"
		" event_store.find_function($3), event_store.find_function($4), to_regclass($5)::oid, r,"
		" CASE WHEN has_table_privilege(r, 'event_store.events'::regclass, 'SELECT') THEN r END"
		" FROM CAST(to_regrole(quote_ident($6)) AS oid) r",
		ARG_CSTRING(signatures[FUNCTION_REDUCER]), ARG_CSTRING(signatures[FUNCTION_HANDLER]),
		ARG_CSTRING(signatures[FUNCTION_KEY]), ARG_CSTRING(signatures[FUNCTION_RESET]),
		ARG_CSTRING(projection->table_name), ARG_CSTRING(projection->owner_name));
	List *oids = NIL;

	for (int column = 0; column < FOUND_COUNT; column++)
		oids = lappend_oid(oids, DatumGetObjectId(query_value(found, 0, column)));
	return oids;
}

static void
add_name(StringInfo key, const char *name)
{
	appendStringInfoString(key, name != NULL ? name : "");
	appendStringInfoChar(key, '\0');
}

static const List *
oids_of_names(const Projection *projection)
{
	StringInfoData key;

	initStringInfo(&key);
	add_name(&key, "names");
	add_name(&key, projection->owner_name);
	add_name(&key, projection->table_name);
	for (int role = 0; role < FUNCTION_ROLE_COUNT; role++)
		add_name(&key, projection->signatures[role]);
	return memo_get(&key, look_up_names, projection);
}

static Oid
resolved(Oid found, int code, const char *kind, const char *name)
{
	if (name != NULL && !OidIsValid(found))
		ereport(ERROR, errcode(code), errmsg("%s %s does not exist", kind, name),
				errhint("Bring it back under that name and call resume, or create the projection "
						"again with a higher revision."));
	return found;
}

/* A role that has lost its access to the events must not go on being handed them. */
static void
resolve_owner(Projection *projection, const List *found)
{
	projection->owner = resolved(list_nth_oid(found, FOUND_OWNER), ERRCODE_UNDEFINED_OBJECT, "role",
								 quote_identifier(projection->owner_name));
	if (!OidIsValid(list_nth_oid(found, FOUND_READER)))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("role \"%s\" may not read events", projection->owner_name),
				errhint("It owns the projection. Call grant_access for it, and then resume."));
}

/* Column is a FunctionRole or FOUND_TABLE. */
static const char *
name_in(const Projection *projection, int column)
{
	return column == FOUND_TABLE ? projection->table_name : projection->signatures[column];
}

static Oid
author_in(const List *found, int column)
{
	Oid object = list_nth_oid(found, column);

	return column == FOUND_TABLE ? table_author(object) : function_author(object);
}

/* The first of its functions and its table that is missing or is not trusted, or -1. */
static int
first_unusable(const Projection *projection, const List *found)
{
	Oid owner = list_nth_oid(found, FOUND_OWNER);

	for (int column = 0; column <= FOUND_TABLE; column++)
		if (name_in(projection, column) != NULL &&
			(!OidIsValid(owner) || !OidIsValid(list_nth_oid(found, column)) ||
			 !owner_trusts(owner, projection->trusted_owners, author_in(found, column))))
			return column;
	return -1;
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
	for (int role = 0; role < FUNCTION_ROLE_COUNT; role++)
		if (projection_has(projection, role))
			projection->signatures[role] = stored->signatures[role];
}

void
projection_resolve(Projection *projection)
{
	char **signatures = projection->signatures;
	const List *found = oids_of_names(projection);
	int unusable = first_unusable(projection, found);

	if (unusable >= 0)
	{
		read_names_again(projection);
		found = oids_of_names(projection);
		unusable = first_unusable(projection, found);
	}
	resolve_owner(projection, found);
	projection->table = resolved(list_nth_oid(found, FOUND_TABLE), ERRCODE_UNDEFINED_TABLE, "table",
								 projection->table_name);
	for (int role = 0; role < FUNCTION_ROLE_COUNT; role++)
	{
		projection->functions[role] = resolved(
			list_nth_oid(found, role), ERRCODE_UNDEFINED_FUNCTION, "function", signatures[role]);
		if (signatures[role] != NULL)
			check_function(projection->functions[role], role);
	}
	if (unusable >= 0)
		owner_require_trust(projection->owner, projection->trusted_owners,
							author_in(found, unusable), name_in(projection, unusable));

	projection->is_document = projection_has(projection, FUNCTION_REDUCER) &&
							  !OidIsValid(reducer_table(projection->functions[FUNCTION_REDUCER]));
	projection->categories = category_set(projection->category_names, "categories");
	projection->follows = category_set(projection->follow_names, "follows");
}

void
projection_save(const Projection *projection)
{
	char *const *signatures = projection->signatures;

	store_query(
		"INSERT INTO event_store.projection_definitions"
		" VALUES ($1, $2, $3, $4, nullif($5, 0), $6, $7, $8, $9, $10, $11, $12, $13, $14,"
		"  NULL, $15)"
		" ON CONFLICT (consumer) DO UPDATE SET (revision, mode, on_error, snapshot_every, owner,"
		" settings, categories, follows, reducer, handler, key, reset, read_model, trusted_owners)"
		" = ($2, $3, $4, nullif($5, 0), $6, $7, $8, $9, $10, $11, $12, $13, $14, $15)",
		ARG_INT4(projection->consumer->id), ARG_INT4(projection->revision),
		ARG_CSTRING(mode_names[projection->mode]), ARG_CSTRING(projection->parks ? "park" : "stop"),
		ARG_INT4(projection->snapshot_every), ARG_CSTRING(projection->owner_name),
		ARG_POINTER(TEXTARRAYOID, projection->settings),
		ARG_POINTER(TEXTARRAYOID, projection->category_names),
		ARG_POINTER(TEXTARRAYOID, projection->follow_names),
		ARG_CSTRING(signatures[FUNCTION_REDUCER]), ARG_CSTRING(signatures[FUNCTION_HANDLER]),
		ARG_CSTRING(signatures[FUNCTION_KEY]), ARG_CSTRING(signatures[FUNCTION_RESET]),
		ARG_CSTRING(projection->table_name), ARG_POINTER(NAMEARRAYOID, projection->trusted_owners));
}

/* For when a replay begins.  The projection is stale once its functions differ from these. */
void
projection_note_functions(const Projection *projection)
{
	store_query("UPDATE event_store.projection_definitions"
				" SET fingerprint = event_store.fingerprint(ARRAY[reducer, handler, key])"
				" WHERE consumer = $1",
				ARG_INT4(projection->consumer->id));
}

/* Has its code changed?  A write to its table from outside does not count here. */
bool
projection_is_stale(const Projection *projection)
{
	return store_query("SELECT FROM event_store.projection_staleness"
					   " WHERE consumer = $1 AND code_changed",
					   ARG_INT4(projection->consumer->id))
			   .count > 0;
}

/* No functions have this fingerprint, so it stays stale until the next replay. */
void
projection_mark_stale(int32 consumer)
{
	store_query(
		"UPDATE event_store.projection_definitions SET fingerprint = '' WHERE consumer = $1",
		ARG_INT4(consumer));
}
