/*
 * definition.c
 *		Reading and storing a projection's definition.
 */
#include "postgres.h"

#include "catalog/pg_proc.h"
#include "utils/lsyscache.h"
#include "utils/regproc.h"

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
	COLUMN_CHILDREN,
	COLUMN_CHILD_TABLES,
	COLUMN_COUNT
};

static TableSpec projection_definitions = {
	.name = "projection_definitions",
	.column_count = COLUMN_COUNT,
	.index_names = {"projection_definitions_by_consumer"},
};

/* From an array that may be NULL. */
static List *
cstrings_in(Datum array)
{
	List *strings = NIL;
	Datum *elements;
	int count = 0;

	if (array != (Datum) 0)
		deconstruct_array(DatumGetArrayTypeP(array), TEXTOID, -1, false, TYPALIGN_INT, &elements,
						  NULL, &count);
	for (int i = 0; i < count; i++)
		strings = lappend(strings, TextDatumGetCString(elements[i]));
	return strings;
}

static List *
children_from(Datum signatures, Datum table_names)
{
	List *children = NIL;
	ListCell *signature;
	ListCell *table_name;

	forboth(signature, cstrings_in(signatures), table_name, cstrings_in(table_names))
	{
		ChildDefinition *child = palloc(sizeof(ChildDefinition));

		*child = (ChildDefinition){lfirst(signature), lfirst(table_name)};
		children = lappend(children, child);
	}
	return children;
}

Projection *
projection_read_if_any(Consumer *consumer)
{
	Projection *projection = palloc(sizeof(Projection));
	RowCopy row = store_table_fetch(&projection_definitions, 0, LATEST_ROWS, ForwardScanDirection,
									BOUND_EQUAL(0, Int32GetDatum(consumer->id)));

	if (!row.exists)
		return NULL;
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
		.children = children_from(row.values[COLUMN_CHILDREN], row.values[COLUMN_CHILD_TABLES]),
	};
	for (size_t mode = 0; mode < lengthof(mode_names); mode++)
		if (strcmp(TextDatumGetCString(row.values[COLUMN_MODE]), mode_names[mode]) == 0)
			projection->mode = mode;
	for (int role = 0; role < FUNCTION_ROLE_COUNT; role++)
		projection->signatures[role] = optional_cstring(row.values[COLUMN_FIRST_SIGNATURE + role]);
	return projection;
}

Projection *
projection_read(Consumer *consumer)
{
	Projection *projection = projection_read_if_any(consumer);

	/* Its caller may hold no lock. */
	if (projection == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("%s does not exist", consumer_label(consumer)),
				errhint("It has just been dropped."));
	return projection;
}

/* The caller need hold no lock, although a successor can take over or go at any moment. */
Projection *
projection_read_newest(Consumer *serving)
{
	Consumer *successor = consumer_successor(serving);
	Projection *projection = successor != NULL ? projection_read_if_any(successor) : NULL;

	return projection != NULL
			   ? projection
			   : projection_read(consumer_named(serving->name, PROJECTION, NoLock, false));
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
	{
		const Datum *values = scan.row->tts_values;
		Consumer *consumer = text_equal(DatumGetTextPP(values[COLUMN_MODE]), wanted)
								 ? consumer_with_id(DatumGetInt32(values[COLUMN_CONSUMER]))
								 : NULL;

		/* A successor can come and go while appends run. */
		if (consumer != NULL && consumer->replaces == 0)
			found = lappend(found, projection_read(consumer));
	}
	table_scan_close(&scan);
	store_table_close(&table);
	return found;
}

/* This needs no other table of the store's, which a restore may not have loaded yet. */
void
projections_each_read_model(void (*visit)(int32 consumer, const char *table_name))
{
	text *live = cstring_to_text(mode_names[MODE_LIVE]);
	TableScan scan;
	Table table;

	store_table_open(&table, &projection_definitions, AccessShareLock);
	scan = table_scan_open_with(&table, 0, LATEST_ROWS, ForwardScanDirection, 0, NULL);
	while (table_scan_next(&scan))
	{
		RowCopy row = table_scan_copy_row(&scan);
		ListCell *cell;

		if (row.values[COLUMN_READ_MODEL] == (Datum) 0 ||
			text_equal(ROW_POINTER(row, COLUMN_MODE), live))
			continue;
		foreach(cell, lcons(TextDatumGetCString(row.values[COLUMN_READ_MODEL]),
							cstrings_in(row.values[COLUMN_CHILD_TABLES])))
			visit(DatumGetInt32(row.values[COLUMN_CONSUMER]), lfirst(cell));
	}
	table_scan_close(&scan);
	store_table_close(&table);
}

static char *
qualified_table_name(Oid table)
{
	char *name = get_rel_name(table);
	char *schema = get_namespace_name(get_rel_namespace(table));

	return name != NULL && schema != NULL ? quote_qualified_identifier(schema, name) : NULL;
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
		name = catalog == ProcedureRelationId ? format_procedure_qualified(object)
											  : qualified_table_name(object);
	}
	PG_FINALLY();
	{
		quote_all_identifiers = quotes_all;
	}
	PG_END_TRY();
	return name;
}

/* NULL if it is gone, which a caller with no lock on it must expect. */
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

/* A text[] of each child's signature, or else of its table's name.  NULL if there are none. */
static ArrayType *
child_names(const Projection *projection, bool of_tables)
{
	ArrayBuildState *names = NULL;
	ListCell *cell;

	foreach(cell, projection->children)
	{
		const ChildDefinition *child = lfirst(cell);

		names = accumArrayResult(
			names, CStringGetTextDatum(of_tables ? child->table_name : child->signature), false,
			TEXTOID, CurrentMemoryContext);
	}
	return names != NULL ? DatumGetArrayTypeP(makeArrayResult(names, CurrentMemoryContext)) : NULL;
}

void
projection_save(const Projection *projection)
{
	char *const *signatures = projection->signatures;

	store_query(
		"INSERT INTO event_store.projection_definitions"
		" VALUES ($1, $2, $3, $4, nullif($5, 0), $6, $7, $8, $9, $10, $11, $12, $13, $14,"
		"  NULL, $15, $16, $17)"
		" ON CONFLICT (consumer) DO UPDATE SET (revision, mode, on_error, snapshot_every, owner,"
		" settings, categories, follows, reducer, handler, key, reset, read_model, trusted_owners,"
		" children, child_tables)"
		" = ($2, $3, $4, nullif($5, 0), $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17)",
		ARG_INT4(projection->consumer->id), ARG_INT4(projection->revision),
		ARG_CSTRING(mode_names[projection->mode]), ARG_CSTRING(projection->parks ? "park" : "stop"),
		ARG_INT4(projection->snapshot_every), ARG_CSTRING(projection->owner_name),
		ARG_POINTER(TEXTARRAYOID, projection->settings),
		ARG_POINTER(TEXTARRAYOID, projection->category_names),
		ARG_POINTER(TEXTARRAYOID, projection->follow_names),
		ARG_CSTRING(signatures[FUNCTION_REDUCER]), ARG_CSTRING(signatures[FUNCTION_HANDLER]),
		ARG_CSTRING(signatures[FUNCTION_KEY]), ARG_CSTRING(signatures[FUNCTION_RESET]),
		ARG_CSTRING(projection->table_name), ARG_POINTER(NAMEARRAYOID, projection->trusted_owners),
		ARG_POINTER(TEXTARRAYOID, child_names(projection, false)),
		ARG_POINTER(TEXTARRAYOID, child_names(projection, true)));
}

void
projection_remove_definition(int32 consumer)
{
	store_query("DELETE FROM event_store.projection_definitions WHERE consumer = $1",
				ARG_INT4(consumer));
}

/* The names of the tables whose rows it keeps. */
List *
projection_table_names(const Projection *projection)
{
	List *names = projection_stores_rows(projection) ? list_make1(projection->table_name) : NIL;
	ListCell *cell;

	if (names != NIL)
		foreach(cell, projection->children)
			names = lappend(names, ((ChildDefinition *) lfirst(cell))->table_name);
	return names;
}

/* For when a replay begins.  The projection is stale once its functions differ from these. */
void
projection_note_functions(const Projection *projection)
{
	store_query("UPDATE event_store.projection_definitions d"
				" SET fingerprint = " PROJECTION_FINGERPRINT " WHERE consumer = $1",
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
