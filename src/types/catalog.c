/*
 * catalog.c
 *		Each backend's copy of what is registered about event types.
 *
 * A change waits out all appends and invalidates the events table.  An append locks that table
 * first, so it cannot miss a new rule.  A read may, until the change has committed.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "commands/trigger.h"
#include "utils/datum.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "core/extension.h"
#include "core/text.h"
#include "log/event.h"
#include "types/catalog.h"
#include "core/fields.h"

/* The columns of stored_event_types, and of stored_protections. */
enum
{
	COLUMN_TYPE,
	COLUMN_SCHEMA_VERSION,
	COLUMN_VALIDATE,
	COLUMN_UPCAST_SCHEMA,
	COLUMN_UPCAST_NAME,
	COLUMN_UPCAST_OWNER,
	COLUMN_UPCAST_SETTINGS,
	COLUMN_UPCAST_DIGEST,
	COLUMN_TRUSTED_OWNERS,
	COLUMN_UPCAST_SOURCE,
	COLUMN_UPCAST_CHANGED_AT,

	COLUMN_FIELD = COLUMN_TYPE + 1,
	COLUMN_SUBJECT_PATH,
};

static Catalog *cached;
static bool is_current;
static Oid cached_for;

/* A copy of a column that is passed by reference, or NULL. */
static void *
column_copy(HeapTuple row, TupleDesc columns, int column)
{
	int length = TupleDescAttr(columns, column)->attlen;
	bool isnull;
	Datum value = heap_getattr(row, column + 1, columns, &isnull);

	if (isnull)
		return NULL;
	if (length == -1)
		return PG_DETOAST_DATUM_COPY(value);
	return DatumGetPointer(datumCopy(value, false, length));
}

static void
add_rule(RuleIndex *index, text *type, void *rule)
{
	TypeRules *last = index->types != NIL ? llast(index->types) : NULL;
	uint32 bit = type_filter_bit(type);

	if (last == NULL || !text_equal(last->type, type))
	{
		last = palloc0(sizeof(TypeRules));
		last->type = type;
		index->types = lappend(index->types, last);
	}
	last->rules = lappend(last->rules, rule);
	index->filter[bit / 64] |= UINT64CONST(1) << (bit % 64);
}

static void
load_version(Catalog *catalog, HeapTuple row, TupleDesc columns)
{
	text *type = column_copy(row, columns, COLUMN_TYPE);
	TypeVersion *version = palloc(sizeof(TypeVersion));
	bool never_changed;
	Datum changed_at = heap_getattr(row, COLUMN_UPCAST_CHANGED_AT + 1, columns, &never_changed);
	bool isnull;

	*version = (TypeVersion){
		.number = DatumGetInt32(heap_getattr(row, COLUMN_SCHEMA_VERSION + 1, columns, &isnull)),
		.validate = column_copy(row, columns, COLUMN_VALIDATE),
		.upcast_schema = column_copy(row, columns, COLUMN_UPCAST_SCHEMA),
		.upcast_name = column_copy(row, columns, COLUMN_UPCAST_NAME),
		.upcast_owner = column_copy(row, columns, COLUMN_UPCAST_OWNER),
		.upcast_settings = column_copy(row, columns, COLUMN_UPCAST_SETTINGS),
		.trusted_owners = column_copy(row, columns, COLUMN_TRUSTED_OWNERS),
		.upcast_changed_at = never_changed ? 0 : DatumGetTimestampTz(changed_at),
	};
	add_rule(&catalog->versions, type, version);
	if (version->upcast_schema && version->upcast_name && version->upcast_owner)
		add_rule(&catalog->upcasters, type, version);
}

static void
load_protection(Catalog *catalog, HeapTuple row, TupleDesc columns)
{
	Protection *protection = palloc0(sizeof(Protection));

	protection->field = path_keys(column_copy(row, columns, COLUMN_FIELD), "field");
	protection->subject_path = column_copy(row, columns, COLUMN_SUBJECT_PATH);
	if (protection->subject_path != NULL)
		protection->subject_keys = path_keys(protection->subject_path, "subject_path");
	add_rule(&catalog->protections, column_copy(row, columns, COLUMN_TYPE), protection);
}

/* Read as a system catalog is, since a query in parallel mode may take no other new snapshot. */
static void
load_table(Catalog *catalog, const char *table_name, const char *index_name,
		   void (*load_row)(Catalog *, HeapTuple, TupleDesc))
{
	Relation table = table_open(extension_relation(table_name), AccessShareLock);
	Relation index = index_open(extension_relation(index_name), AccessShareLock);
	SysScanDesc scan = systable_beginscan_ordered(table, index, NULL, 0, NULL);
	HeapTuple row;

	while (HeapTupleIsValid(row = systable_getnext_ordered(scan, ForwardScanDirection)))
		load_row(catalog, row, RelationGetDescr(table));
	systable_endscan_ordered(scan);
	index_close(index, AccessShareLock);
	table_close(table, AccessShareLock);
}

static void
on_relation_change(Datum arg, Oid relation)
{
	if (!OidIsValid(relation) || relation == cached_for)
		is_current = false;
}

static void
load_catalog(void)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "event types", ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	Catalog *catalog = palloc0(sizeof(Catalog));
	Oid events = extension_relation(stored_events.name);

	if (!OidIsValid(cached_for))
		CacheRegisterRelcacheCallback(on_relation_change, (Datum) 0);
	cached_for = events;

	/* An open cursor may still be using the old copy. */
	if (cached != NULL)
		MemoryContextSetParent(GetMemoryChunkContext(cached), TopTransactionContext);
	cached = NULL;

	/* A change that arrives from here on clears this again. */
	is_current = true;
	load_table(catalog, "stored_event_types", "stored_event_types_by_type", load_version);
	load_table(catalog, "stored_protections", "stored_protections_by_type", load_protection);
	MemoryContextSwitchTo(caller);
	MemoryContextSetParent(context, CacheMemoryContext);
	cached = catalog;
}

const Catalog *
catalog_get(void)
{
	/* A transaction that held its lock already would not otherwise hear of a change. */
	AcceptInvalidationMessages();
	if (unlikely(!is_current || cached == NULL))
		load_catalog();
	return cached;
}

static int
compare_to_rules(const void *type, const void *cell)
{
	return text_compare(type, ((const TypeRules *) lfirst((const ListCell *) cell))->type);
}

List *
rules_search(const RuleIndex *index, const text *type)
{
	const ListCell *found = bsearch(type, list_head(index->types), list_length(index->types),
									sizeof(ListCell), compare_to_rules);

	return found != NULL ? ((TypeRules *) lfirst(found))->rules : NIL;
}

/* Does the test hold for the rules of any one type? */
bool
rules_any(const RuleIndex *index, bool (*test)(const List *rules))
{
	ListCell *cell;

	foreach(cell, index->types)
		if (test(((TypeRules *) lfirst(cell))->rules))
			return true;
	return false;
}

PG_FUNCTION_INFO_V1(es_announce_type_change);
Datum
es_announce_type_change(PG_FUNCTION_ARGS)
{
	CacheInvalidateRelcacheByRelid(extension_relation(stored_events.name));
	return PointerGetDatum(NULL);
}
