/*
 * create.c
 *		create_projection and drop_projection.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_trigger.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "utils/lsyscache.h"

#include "consumer/checkpoint.h"
#include "core/arguments.h"
#include "core/extension.h"
#include "core/owner.h"
#include "core/query.h"
#include "model/code.h"
#include "projection/erased_rows.h"
#include "projection/inline.h"
#include "projection/outside_writes.h"
#include "projection/pass.h"
#include "projection/rebuild.h"
#include "projection/snapshot_table.h"

static bool
same_cstring(const char *a, const char *b)
{
	return a == NULL || b == NULL ? a == b : strcmp(a, b) == 0;
}

static bool
gives_same_rows(const Projection *a, const Projection *b)
{
	for (int role = 0; role < FUNCTION_ROLE_COUNT; role++)
		if (!same_cstring(a->signatures[role], b->signatures[role]))
			return false;
	return a->mode == b->mode && a->consumer->start_after == b->consumer->start_after &&
		   same_names(a->category_names, b->category_names) &&
		   same_names(a->follow_names, b->follow_names) &&
		   same_names(a->consumer->type_names, b->consumer->type_names);
}

/* For the same revision: changes what may change freely. */
static void
adjust(Projection *existing, const Projection *wanted)
{
	if (!gives_same_rows(existing, wanted))
		ereport(
			ERROR, errcode(ERRCODE_DUPLICATE_OBJECT),
			errmsg("%s already exists with another definition", consumer_label(existing->consumer)),
			errhint("Pass revision => %lld to replace it and rebuild its rows.",
					(long long) existing->revision + 1));
	if (existing->parks == wanted->parks && existing->snapshot_every == wanted->snapshot_every &&
		existing->consumer->partitions == wanted->consumer->partitions)
		return;

	existing->consumer = consumer_named(existing->consumer->name, PROJECTION, ExclusiveLock, false);
	if (existing->snapshot_every != wanted->snapshot_every)
		state_snapshots_remove_all(existing->consumer->id);
	existing->parks = wanted->parks;
	existing->snapshot_every = wanted->snapshot_every;
	projection_save(existing);
	checkpoints_repartition(existing->consumer, wanted->consumer->partitions);
}

/* In the caller's current schema, and as the caller.  There may be a table of that name already. */
static char *
document_table(const Projection *projection)
{
	char *name = text_to_cstring(projection->consumer->name);
	Oid schema = RangeVarGetCreationNamespace(makeRangeVar(NULL, name, -1));

	if (strlen(name) >= NAMEDATALEN)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("name is too long for a table: %zu bytes", strlen(name)),
				errhint("A document projection's name may have at most %d.", NAMEDATALEN - 1));
	if (!OidIsValid(get_relname_relid(name, schema)))
	{
		SPI_connect();
		if (SPI_execute(psprintf("CREATE TABLE %s (key pg_catalog.text PRIMARY KEY,"
								 " state pg_catalog.jsonb NOT NULL, version bigint NOT NULL,"
								 " position bigint NOT NULL)",
								 quote_qualified_identifier(get_namespace_name(schema), name)),
						false, 0) != SPI_OK_UTILITY)
			elog(ERROR, "could not create table \"%s\"", name);
		SPI_finish();
	}
	return table_name_to_store(get_relname_relid(name, schema));
}

static char *
choose_table(const Projection *projection, const Projection *existing)
{
	Oid table;

	if (!projection_has(projection, FUNCTION_REDUCER))
		return NULL;
	table = reducer_table(projection->functions[FUNCTION_REDUCER]);
	if (OidIsValid(table))
		return table_name_to_store(table);
	if (projection->mode == MODE_LIVE)
		return EXTENSION_NAME ".live_documents";

	/* The next revision may be run with another search path. */
	if (existing != NULL && existing->mode != MODE_LIVE && existing->table_name != NULL &&
		strstr(existing->signatures[FUNCTION_REDUCER], "(pg_catalog.jsonb,") != NULL &&
		store_query("SELECT WHERE to_regclass($1) IS NOT NULL", ARG_CSTRING(existing->table_name))
			.count)
		return existing->table_name;
	return document_table(projection);
}

/*
 * The caller has named its functions, and through its reducer's type a table of rows, and so trusts
 * their owners.  A table of documents is only found by its name, which anybody may have taken.
 */
static ArrayType *
owners_to_trust(const Projection *projection, const Projection *existing)
{
	List *authors = NIL;
	Oid author = table_author(projection->table);

	for (int role = 0; role < FUNCTION_ROLE_COUNT; role++)
		if (projection_has(projection, role))
			authors = list_append_unique_oid(authors, function_author(projection->functions[role]));
	if (projection->is_document)
		owner_require_trust(projection->owner,
							existing != NULL ? existing->trusted_owners : trusted_owners_of(NIL),
							author, projection->table_name);
	if (projection->table_name != NULL)
		authors = list_append_unique_oid(authors, author);
	return trusted_owners_of(authors);
}

/* Its rows can be worked out again, so a later projection of the same name may take it over. */
static void
leave_table(const Projection *projection)
{
	erasures_abandon(projection);
	if (projection_stores_rows(projection))
		store_query("INSERT INTO event_store.former_read_models"
					" SELECT $1 WHERE to_regclass($1) IS NOT NULL ON CONFLICT DO NOTHING",
					ARG_CSTRING(projection->table_name));
}

/* Returns whether a projection had left it. */
static bool
take_table(const Projection *projection)
{
	return store_query("DELETE FROM event_store.former_read_models WHERE name = $1",
					   ARG_CSTRING(projection->table_name))
			   .count > 0;
}

static void
refuse_shared_table(const Projection *projection)
{
	QueryResult other =
		store_query("SELECT c.name FROM event_store.projection_definitions d"
					" JOIN event_store.consumers c ON c.id = d.consumer"
					" WHERE d.read_model = $1 AND d.mode <> 'live' AND c.name <> $2",
					ARG_CSTRING(projection->table_name), ARG_TEXT(projection->consumer->name));

	if (other.count > 0)
		ereport(ERROR, errcode(ERRCODE_DUPLICATE_OBJECT),
				errmsg("table %s is already kept by projection \"%s\"", projection->table_name,
					   TextDatumGetCString(query_value(other, 0, 0))),
				errhint("Give each projection a table of its own."));
}

/* The appender's commit would run the check, with the appender's rights. */
static void
refuse_deferred_constraints(Relation table)
{
	for (int i = 0; table->trigdesc != NULL && i < table->trigdesc->numtriggers; i++)
		if (table->trigdesc->triggers[i].tginitdeferred)
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("the table of an inline projection cannot have deferred constraints"),
					errhint("Make them INITIALLY IMMEDIATE, or use mode 'async'."));
}

/* Tries the definition out as its owner.  Returns whether there are rows for a rebuild to replace. */
static bool
check_fit(const Projection *projection, const Projection *existing)
{
	bool stores_rows = projection_stores_rows(projection);
	Code *code = code_enter(projection, stores_rows ? ShareUpdateExclusiveLock : AccessShareLock);
	bool has_rows = stores_rows && !model_is_empty(code->model);
	bool was_left;

	if (stores_rows && projection->mode == MODE_INLINE)
		refuse_deferred_constraints(code->model->table);
	code_leave(code);
	if (stores_rows)
		refuse_shared_table(projection);

	/* Only a projection's table of documents holds nothing but what can be worked out again. */
	was_left = stores_rows && take_table(projection);
	if (has_rows && !(projection->is_document && was_left) &&
		(existing == NULL || !same_cstring(existing->table_name, projection->table_name)))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("table %s is not empty", projection->table_name),
				errhint("A projection's table holds only what its events give. Empty it first."));
	return has_rows;
}

/* The log cannot grow meanwhile, so this is like CREATE INDEX: done when the call returns. */
static void
build_inline(Projection *projection, bool replaces_rows)
{
	Pass pass = {projection, consumer_filter(projection->consumer)};

	if (replaces_rows)
	{
		rebuild_do_work(projection);
		return;
	}
	pass_run_on_latest(&pass);
}

static void
define(Projection *projection, const Projection *existing)
{
	Consumer *consumer = projection->consumer;
	bool handles = projection_has(projection, FUNCTION_HANDLER);
	bool replaces_rows;

	if (projection->mode == MODE_INLINE || (existing != NULL && existing->mode == MODE_INLINE))
		inline_announce_change();
	erasure_wait_out();
	if (existing != NULL)
		consumer->id = consumer_named(consumer->name, PROJECTION, ExclusiveLock, false)->id;

	projection->table_name = choose_table(projection, existing);
	if (existing != NULL && (projection->mode == MODE_LIVE ||
							 !same_cstring(existing->table_name, projection->table_name)))
		leave_table(existing);
	projection_resolve(projection);
	projection->trusted_owners = owners_to_trust(projection, existing);
	owner_record(projection->owner);
	replaces_rows = check_fit(projection, existing) || (existing != NULL && handles);
	consumer_save(consumer);
	projection_save(projection);
	projection_note_functions(projection);
	outside_writes_forget(projection->consumer->id);
	if (projection->mode != MODE_ASYNC)
		consumer_set_paused(consumer->id, false);

	/* A handler's rebuild reads from the checkpoints how far it has to replay. */
	if (existing != NULL && handles && projection_has(existing, FUNCTION_HANDLER) &&
		existing->mode == MODE_ASYNC && projection->mode == MODE_ASYNC)
		checkpoints_repartition(consumer, consumer->partitions);
	else if (existing != NULL)
		rebuild_discard(consumer);
	if (replaces_rows)
		rebuild_start(projection);
	else if (projection->mode == MODE_ASYNC)
		checkpoints_reset(consumer, consumer->start_after);
	if (projection->mode == MODE_INLINE)
		build_inline(projection, replaces_rows);
}

PG_FUNCTION_INFO_V1(es_create_projection);
Datum
es_create_projection(PG_FUNCTION_ARGS)
{
	Consumer *consumer = consumer_claim_name(REQUIRED_NAME(0, "name"), PROJECTION);
	Projection *existing = consumer != NULL ? projection_read(consumer) : NULL;
	Projection *wanted;

	/* Before looking at the rest: an old migration may name functions that are long gone. */
	if (existing != NULL && projection_revision_argument(fcinfo) < existing->revision)
		PG_RETURN_VOID();

	wanted = projection_from_arguments(fcinfo);
	if (existing != NULL && existing->revision == wanted->revision)
	{
		adjust(existing, wanted);

		/* A migration that has dropped the table gets it filled again, as it was defined. */
		if (!outside_write_is_noted(consumer->id, CAUSE_DROPPED))
			PG_RETURN_VOID();
		wanted->settings = existing->settings;
		wanted->consumer->start_after = consumer->start_after;
	}
	define(wanted, existing);
	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(es_drop_projection);
Datum
es_drop_projection(PG_FUNCTION_ARGS)
{
	text *name = REQUIRED_NAME(0, "name");
	Consumer *consumer;

	consumer_lock_name(name);
	consumer = consumer_named(name, PROJECTION, NoLock, REQUIRED_BOOL(1, "missing_ok"));
	if (consumer == NULL)
		PG_RETURN_VOID();

	if (projection_read(consumer)->mode == MODE_INLINE)
		inline_announce_change();
	consumer_lock(consumer->id, ExclusiveLock);
	leave_table(projection_read(consumer));
	outside_writes_forget(consumer->id);
	rebuild_discard(consumer);
	store_query("DELETE FROM event_store.projection_definitions WHERE consumer = $1",
				ARG_INT4(consumer->id));
	consumer_remove(consumer);
	PG_RETURN_VOID();
}
