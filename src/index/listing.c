/*
 * listing.c
 *		The lists that workers build, and what each event puts into them.
 *
 * An event's entries depend on nothing but the event as it is stored, so whoever removes it can work
 * them out again.  A new kind of list needs a number in list.h, and a function and a row here.
 */
#include "postgres.h"

#include "commands/extension.h"
#include "nodes/value.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"

#include "access/tenant.h"
#include "index/keys.h"
#include "index/listing.h"

static inline void
add_key(const Listing *listing, const Event *event, int64 key)
{
	list_change_add(listing->change, (ListEntry){key, event->position});
}

/* Puts the result in the event, so that a large value is fetched once for all lists. */
static Jsonb *
detoasted(struct varlena **json)
{
	*json = pg_detoast_datum(*json);
	return (Jsonb *) *json;
}

static void
add_type(const Listing *listing, Event *event)
{
	add_key(listing, event, key_of_text(listing->change->list, event->type));
}

static void
add_time(const Listing *listing, Event *event)
{
	add_key(listing, event, key_of_time(event->recorded_at));
}

static void
add_tenant(const Listing *listing, Event *event)
{
	const text *tenant = tenant_of(event->stream);

	if (tenant != NULL)
		add_key(listing, event, key_of_text(listing->change->list, tenant));
}

static void
add_schema_version(const Listing *listing, Event *event)
{
	add_key(listing, event,
			key_of_schema_version(listing->change->list, event->type, event->schema_version));
}

static void
add_correlation_in(const Listing *listing, const Event *event, JsonbContainer *metadata)
{
	static const char name[] = "correlationStreamName";
	JsonbValue value;

	if (getKeyJsonValueFromContainer(metadata, name, sizeof(name) - 1, &value) == NULL ||
		value.type == jbvNull)
		return;
	add_key(listing, event,
			value.type != jbvString
				? KEY_OF_UNKNOWN
				: key_of_correlation(
					  listing->change->list, event->stream,
					  cstring_to_text_with_len(value.val.string.val, value.val.string.len)));
}

/* Message DB's functions unwrap metadata before they look at it: see core/wrap.c. */
static void
add_correlation(const Listing *listing, Event *event)
{
	static const char wrapper[] = "$value";
	JsonbContainer *metadata;
	JsonbValue wrapped;

	if (event->metadata == NULL)
		return;
	metadata = &detoasted(&event->metadata)->root;
	if (!JsonContainerIsObject(metadata))
		return;
	add_correlation_in(listing, event, metadata);
	if (getKeyJsonValueFromContainer(metadata, wrapper, sizeof(wrapper) - 1, &wrapped) != NULL &&
		wrapped.type == jbvBinary && JsonContainerIsObject(wrapped.val.binary.data))
		add_correlation_in(listing, event, wrapped.val.binary.data);
}

/* A protected value is a null in the log, even if its field has ceased to be protected since. */
static void
add_field(const Listing *listing, Event *event)
{
	const FieldIndex *index = listing->index;
	struct varlena **document = index->column == FIELD_DATA ? &event->data : &event->metadata;
	JsonbValue value;

	if (*document == NULL || !set_has_name(index->types, event->type) ||
		!set_has_category_of(index->categories, event->stream) ||
		!json_find(detoasted(document), index->keys, &value))
		return;
	if (value.type != jbvNull)
		add_key(listing, event, key_of_json(listing->change->list, &value));
	else if (index->column == FIELD_DATA && (event->flags & EVENT_HAS_PROTECTED))
		add_key(listing, event, KEY_OF_UNKNOWN);
}

static bool
any_is_on_data(const List *indexes)
{
	ListCell *cell;

	foreach(cell, indexes)
		if (((FieldIndex *) lfirst(cell))->column == FIELD_DATA)
			return true;
	return false;
}

static Listing *
start_listing(int32 list, ChangeKind kind, void (*add_entries)(const Listing *, Event *),
			  const FieldIndex *index)
{
	Listing *listing = palloc(sizeof(Listing));

	*listing = (Listing){list_change_start(list, kind), add_entries, index};
	return listing;
}

static List *
start_own_listings(ChangeKind kind, const List *indexes)
{
	const struct
	{
		int32 list;
		void (*add_entries)(const Listing *, Event *);
		bool is_in_use;
	} own[] = {
		{LIST_TYPES, add_type, true},
		{LIST_TIMES, add_time, true},
		{LIST_SCHEMA_VERSIONS, add_schema_version, any_is_on_data(indexes)},
		{LIST_CORRELATIONS, add_correlation,
		 OidIsValid(get_extension_oid("event_store_message_db", true))},
		{LIST_TENANTS, add_tenant, store_has_tenants()},
	};
	List *listings = NIL;

	for (size_t i = 0; i < lengthof(own); i++)
		if (own[i].is_in_use || kind == REMOVE_ENTRIES)
			listings =
				lappend(listings, start_listing(own[i].list, kind, own[i].add_entries, NULL));
	return listings;
}

List *
listings_start(ChangeKind kind)
{
	List *indexes;
	List *listings;
	ListCell *cell;

	lists_lock();
	indexes = field_indexes(LATEST_ROWS);
	listings = start_own_listings(kind, indexes);
	foreach(cell, indexes)
	{
		const FieldIndex *index = lfirst(cell);

		listings = lappend(listings, start_listing(index->list, kind, add_field, index));
	}
	return listings;
}

void
listings_add_event(List *listings, const Event *event)
{
	Event copy = *event;
	ListCell *cell;

	foreach(cell, listings)
	{
		const Listing *listing = lfirst(cell);
		bool is_listed = event->position <= listing->change->saved_position;

		if (is_listed == (listing->change->kind == REMOVE_ENTRIES))
			listing->add_entries(listing, &copy);
	}
}

/* The second event is the first with nulls in place of some values.  The listings remove entries. */
void
listings_redact_event(List *listings, const Event *before, const Event *after)
{
	ListCell *cell;

	Assert(before->position == after->position);
	foreach(cell, listings)
	{
		ListChange *change = ((Listing *) lfirst(cell))->change;
		int count = change->count;
		int old_end;

		/* The caller has one event, so that no entry is applied before the end. */
		Assert(count == 0);
		listings_add_event(list_make1(lfirst(cell)), before);
		old_end = change->count;
		listings_add_event(list_make1(lfirst(cell)), after);
		for (int old = 0; old < old_end; old++)
		{
			bool stays = false;

			for (int new = old_end; new < change->count; new++)
				stays |= change->entries[new].key == change->entries[old].key;
			if (!stays)
				change->entries[count++] = change->entries[old];
		}
		change->count = count;
	}
}

void
listings_finish(List *listings)
{
	ListCell *cell;

	foreach(cell, listings)
		list_change_finish(((Listing *) lfirst(cell))->change);
}
