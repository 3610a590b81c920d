/*
 * personal.c
 *		Keeping protected values outside the log.
 *
 * The event is stored with nulls in their place, and its position finds them again.  Nothing in the
 * data refers to them, so no data can pose as a reference.  Forgetting deletes the rows here and
 * changes no event.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "access/tenant.h"
#include "core/arguments.h"
#include "core/lock.h"
#include "core/text.h"
#include "log/names.h"
#include "core/fields.h"
#include "types/personal.h"
#include "log/redaction.h"

enum
{
	COLUMN_POSITION,
	COLUMN_VERSION,
	COLUMN_STREAM,
	COLUMN_SUBJECT,
	COLUMN_TAKEN,
	COLUMN_COUNT
};

#define VALUES_BY_POSITION 0

/* Subjects share 16 locks, so that writing about many of them cannot fill the lock table. */
#define SUBJECT_LOCK_KEY(subject) (name_key(subject) % 16)

static TableSpec protected_values = {
	.name = "protected_values",
	.column_count = COLUMN_COUNT,
	.index_names = {"protected_values_by_position", "protected_values_by_subject"},
};

/* One subject's part of one event. */
typedef struct Share
{
	text *subject;
	JsonbParseState *taken; /* NULL if the event has nothing of theirs */
} Share;

typedef struct Withheld
{
	Event *event;
	struct varlena *whole_data;
	text *subject;
	Jsonb *taken;
} Withheld;

static text *
subject_of(const Event *event, JsonbValue *tree, const Protection *protection, bool may_lack)
{
	const JsonbValue *value;
	text *subject = NULL;

	if (protection->subject_path == NULL)
		return event->stream;
	value = tree_find(tree, protection->subject_keys);
	if (value != NULL && value->type == jbvString)
		subject = cstring_to_text_with_len(value->val.string.val, value->val.string.len);
	else if (value != NULL && value->type == jbvNumeric)
		subject = cstring_to_text(numeric_normalize(value->val.numeric));
	if (may_lack)
		return subject != NULL ? subject : event->stream;
	if (subject != NULL)
		return checked_name(subject, "subject");
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("event of type \"%s\" has no subject at \"%s\"", text_to_cstring(event->type),
				   text_to_cstring(protection->subject_path)),
			errhint("The type has protected fields. Put a string or a number there that says "
					"whose they are."));
}

static Share *
share_of(List *shares, text *subject)
{
	ListCell *cell;
	Share *share;

	foreach(cell, shares)
		if (text_equal(((Share *) lfirst(cell))->subject, subject))
			return lfirst(cell);
	share = palloc0(sizeof(Share));
	share->subject = subject;
	return share;
}

/* Takes the values out of the tree.  Subjects are found first, as one may be protected itself. */
static List *
take_shares(const Event *event, JsonbValue *tree, const List *protections, bool may_lack_subject)
{
	List *by_protection = NIL;
	ListCell *protection;
	ListCell *share;

	foreach(protection, protections)
		by_protection = lappend(
			by_protection,
			share_of(by_protection, subject_of(event, tree, lfirst(protection), may_lack_subject)));
	forboth(protection, protections, share, by_protection)
		tree_take(tree, ((Protection *) lfirst(protection))->field,
				  &((Share *) lfirst(share))->taken);
	return list_concat_unique_ptr(NIL, by_protection);
}

/*
 * Takes the protected values out of the event and adds them to the list.  The tree is several times
 * the size of the data, so it is built in a context of its own and freed.
 */
static List *
withhold_event(List *all, Event *event, const List *protections, bool may_lack_subject)
{
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext scratch = AllocSetContextCreate(caller, "event tree", ALLOCSET_DEFAULT_SIZES);
	JsonbValue *tree;
	List *shares;
	ListCell *cell;

	MemoryContextSwitchTo(scratch);
	tree = json_tree((Jsonb *) event->data);
	shares = take_shares(event, tree, protections, may_lack_subject);
	MemoryContextSwitchTo(caller);

	foreach(cell, shares)
	{
		Share *share = lfirst(cell);
		Withheld *withheld;

		if (share->taken == NULL)
			continue;
		withheld = palloc(sizeof(Withheld));
		*withheld =
			(Withheld){event, event->data, text_copy(share->subject), taken_finish(&share->taken)};
		all = lappend(all, withheld);
		event->flags |= EVENT_HAS_PROTECTED;
	}
	if (event->flags & EVENT_HAS_PROTECTED)
		event->data = (struct varlena *) JsonbValueToJsonb(tree);
	MemoryContextDelete(scratch);
	return all;
}

List *
personal_withhold(const Catalog *catalog, Event *events, int count, bool may_lack_subject)
{
	List *withheld = NIL;

	for (int i = 0; catalog->protections.types != NIL && i < count; i++)
	{
		const List *protections = rules_of(&catalog->protections, events[i].type);

		if (protections != NIL)
			withheld = withhold_event(withheld, &events[i], protections, may_lack_subject);
	}
	return withheld;
}

void
personal_store(List *withheld)
{
	ListCell *cell;
	Table table;

	if (withheld == NIL)
		return;
	store_table_open(&table, &protected_values, RowExclusiveLock);
	foreach(cell, withheld)
	{
		Withheld *next = lfirst(cell);
		Datum values[COLUMN_COUNT] = {
			[COLUMN_POSITION] = Int64GetDatum(next->event->position),
			[COLUMN_VERSION] = Int64GetDatum(next->event->version),
			[COLUMN_STREAM] = PointerGetDatum(next->event->stream),
			[COLUMN_SUBJECT] = PointerGetDatum(next->subject),
			[COLUMN_TAKEN] = PointerGetDatum(next->taken),
		};

		CHECK_FOR_INTERRUPTS();
		store_lock(STORE_LOCK_SUBJECT, SUBJECT_LOCK_KEY(next->subject), RowExclusiveLock);
		store_table_insert(&table, values);
		next->event->data = next->whole_data;
	}
	store_table_close(&table);
	CommandCounterIncrement();
}

static TableScan
scan_values(Table *table, int64 position, const text *subject, Snapshot snapshot)
{
	IndexBound bounds[] = {BOUND_EQUAL(0, Int64GetDatum(position)),
						   BOUND_EQUAL(1, PointerGetDatum(subject))};

	return table_scan_open_with(table, VALUES_BY_POSITION, snapshot, ForwardScanDirection,
								subject != NULL ? 2 : 1, bounds);
}

bool
personal_values_exist(int64 position)
{
	return store_table_fetch(&protected_values, VALUES_BY_POSITION, LATEST_ROWS,
							 ForwardScanDirection, BOUND_EQUAL(0, Int64GetDatum(position)))
		.exists;
}

text *
personal_subject_in(const Event *event, JsonbValue *tree, const Protection *protection)
{
	return subject_of(event, tree, protection, true);
}

Jsonb *
personal_restore(const Event *stored, Snapshot snapshot)
{
	return personal_restore_subject(stored, NULL, snapshot);
}

Jsonb *
personal_restore_subject(const Event *stored, const text *subject, Snapshot snapshot)
{
	JsonbValue *tree = json_tree(DatumGetJsonbP(PointerGetDatum(stored->data)));
	TableScan scan;
	Table table;

	store_table_open(&table, &protected_values, AccessShareLock);
	scan = scan_values(&table, stored->position, subject, snapshot);
	while (table_scan_next(&scan))
		tree_put_back(tree, row_copy_of(scan.row, COLUMN_TAKEN));
	table_scan_close(&scan);
	store_table_close(&table);
	return JsonbValueToJsonb(tree);
}

Jsonb *
personal_as_remembered(const Event *sent, int64 position, Snapshot snapshot)
{
	JsonbValue *tree = json_tree((Jsonb *) sent->data);
	List *shares =
		take_shares(sent, tree, rules_of(&catalog_get()->protections, sent->type), false);
	ListCell *cell;
	Table table;

	store_table_open(&table, &protected_values, AccessShareLock);
	foreach(cell, shares)
	{
		Share *share = lfirst(cell);

		if (share->taken != NULL &&
			table_scan_finds_row(scan_values(&table, position, share->subject, snapshot)))
			tree_put_back(tree, taken_finish(&share->taken));
	}
	store_table_close(&table);
	return JsonbValueToJsonb(tree);
}

void
personal_announce(const Catalog *catalog, const Event *event)
{
	Event copy = *event;
	ListCell *cell;

	foreach(cell, personal_withhold(catalog, &copy, 1, false))
		store_lock(STORE_LOCK_SUBJECT, SUBJECT_LOCK_KEY(((Withheld *) lfirst(cell))->subject),
				   RowExclusiveLock);
}

Jsonb *
personal_without(const Catalog *catalog, const Event *event, const Subject *subject)
{
	const List *protections = rules_of(&catalog->protections, event->type);
	JsonbParseState *taken = NULL;
	List *fields = NIL;
	JsonbValue *tree;
	ListCell *cell;

	if (protections == NIL ||
		(subject->tenant != NULL && !stream_has_tenant(event->stream, subject->tenant)))
		return NULL;
	tree = json_tree(DatumGetJsonbP(PointerGetDatum(event->data)));
	foreach(cell, protections)
		if (protection_is_under(lfirst(cell), subject->path) &&
			text_equal(subject_of(event, tree, lfirst(cell), true), subject->name))
			fields = lappend(fields, ((Protection *) lfirst(cell))->field);
	foreach(cell, fields)
		tree_take(tree, lfirst(cell), &taken);
	return taken != NULL ? JsonbValueToJsonb(tree) : NULL;
}

void
personal_wait_for_writers(const text *subject)
{
	store_wait_for_holders(STORE_LOCK_SUBJECT, SUBJECT_LOCK_KEY(subject), ShareLock);
}

/* What is left of one subject's values is what stands where the redacted event has its nulls. */
static void
redact_share(Table *table, RowCopy row, const Event *stored, List *paths)
{
	JsonbValue *tree = json_tree(DatumGetJsonbP(PointerGetDatum(stored->data)));
	JsonbParseState *taken = NULL;
	Event whole = *stored;

	tree_put_back(tree, ROW_POINTER(row, COLUMN_TAKEN));
	whole.data = (struct varlena *) JsonbValueToJsonb(tree);
	tree_take_where_null(
		json_tree((Jsonb *) event_with_nulls(&whole, paths)->data),
		json_tree(DatumGetJsonbP(PointerGetDatum(event_with_nulls(stored, paths)->data))), &taken);
	if (taken == NULL)
	{
		store_table_delete(table, &row.tid);
		return;
	}
	row.values[COLUMN_TAKEN] = PointerGetDatum(taken_finish(&taken));
	store_table_write(table, &row.tid, row.values);
}

void
personal_redact(const Event *stored, const text *subject, List *paths)
{
	TableScan scan;
	Table table;

	store_table_open(&table, &protected_values, RowExclusiveLock);
	scan = scan_values(&table, stored->position, subject, LATEST_ROWS);
	while (table_scan_next(&scan))
		redact_share(&table, table_scan_copy_row(&scan), stored, paths);
	table_scan_close(&scan);
	store_table_close(&table);
	CommandCounterIncrement();
}

void
personal_erase(int64 position, const text *subject)
{
	TableScan scan;
	Table table;

	store_table_open(&table, &protected_values, RowExclusiveLock);
	scan = scan_values(&table, position, subject, SnapshotSelf);
	while (table_scan_next(&scan))
		store_table_delete(&table, &scan.row->tts_tid);
	table_scan_close(&scan);
	store_table_close(&table);
}
