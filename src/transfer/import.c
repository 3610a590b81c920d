/*
 * import.c
 *		Appending a batch of another store's rows.
 *
 * open_import, in import.sql, has declared the cursor that they come from.  Most rows become events
 * as they are.  The others are mended by the functions there, which also leave a note.
 */
#include "postgres.h"

#include "executor/spi.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/typcache.h"

#include "append/activation.h"
#include "append/append.h"
#include "append/rows.h"
#include "core/errors.h"
#include "core/extension.h"
#include "core/query.h"
#include "core/result.h"
#include "log/position_counter.h"
#include "transfer/ids.h"

#define CURSOR_NAME "event_store_import"
#define ROWS_PER_FETCH 32

/* A source's positions must not use up those that are left for new events. */
#define MAX_KEPT_POSITION (MAX_POSITION / 2)

/* The columns of type source_row.  Up to the schema version, they are those of an event. */
enum
{
	SOURCE_IS_EVENT = FIELD_SCHEMA_VERSION + 1,
	SOURCE_IS_CHECKPOINT,
	SOURCE_NOTE,
	SOURCE_REUSES_NAME,
	SOURCE_TRANSACTION,
	SOURCE_COLUMN_COUNT
};

typedef struct SourceRow
{
	QueryArgument whole;
	Datum values[SOURCE_COLUMN_COUNT]; /* zero where NULL */
	bool nulls[SOURCE_COLUMN_COUNT];
} SourceRow;

/* Rows with consecutive positions both there and here. */
typedef struct Run
{
	int64 count;
	int64 first_source_position;
	int64 first_position; /* 0 for rows that were left out */
} Run;

typedef struct Import
{
	text *source;
	bool renumber;
	TupleDesc columns;
	Loader *loader;
	SourceRow row;
	bool is_at_row;
	Run run;
	ArrayBuildState *source_positions; /* of the rows that have a transaction */
	ArrayBuildState *transactions;
	int64 imported;
	int64 moved;
	QueryArgument reached;
} Import;

static void
set_row(Import *import, Datum whole)
{
	HeapTupleHeader header = DatumGetHeapTupleHeader(whole);
	HeapTupleData tuple = {.t_len = HeapTupleHeaderGetDatumLength(header), .t_data = header};

	import->row.whole = ARG_POINTER(import->columns->tdtypeid, header);
	heap_deform_tuple(&tuple, import->columns, import->row.values, import->row.nulls);
}

static int64
source_position(const Import *import)
{
	return DatumGetInt64(import->row.values[FIELD_POSITION]);
}

static void
save_run(Import *import)
{
	Run *run = &import->run;

	if (run->count > 0)
		store_query("INSERT INTO event_store.imported_runs VALUES ($1, $2, $3, nullif($4, 0))",
					ARG_TEXT(import->source), ARG_INT8(run->first_source_position),
					ARG_INT8(run->first_source_position + run->count - 1),
					ARG_INT8(run->first_position));
	run->count = 0;
}

static void
add_to_run(Import *import, int64 position)
{
	Run *run = &import->run;

	if (source_position(import) != run->first_source_position + run->count ||
		position != (run->first_position != 0 ? run->first_position + run->count : 0))
		save_run(import);
	if (run->count == 0)
		*run = (Run){0, source_position(import), position};
	run->count++;
}

static void
mend_version(Import *import)
{
	const SourceRow *row = &import->row;

	if (!row->nulls[FIELD_STREAM] && !row->nulls[FIELD_VERSION] &&
		DatumGetInt64(row->values[FIELD_VERSION]) !=
			loader_stream_version(import->loader, DatumGetTextPP(row->values[FIELD_STREAM])) + 1)
	{
		QueryResult mended =
			store_query("SELECT event_store.renumbered($1, $2, $3)", ARG_TEXT(import->source),
						row->whole, ARG_BOOL(import->renumber));

		set_row(import, query_value(mended, 0, 0));
	}
}

static bool
id_is_used(const pg_uuid_t *id)
{
	bool used;
	Log log;

	log_open(&log, AccessShareLock);
	used = event_with_id(&log, id, GetActiveSnapshot()) != NULL;
	log_close(&log);
	return used;
}

static pg_uuid_t *
usable_id(Import *import)
{
	const SourceRow *row = &import->row;
	pg_uuid_t *id =
		row->nulls[FIELD_ID] ? NULL : uuid_or_null(DatumGetTextPP(row->values[FIELD_ID]));
	QueryResult mended;

	if (id != NULL && !id_is_used(id))
		return id;
	id = derived_id(import->source,
					cstring_to_text(psprintf(INT64_FORMAT, source_position(import))));
	mended = store_query("SELECT event_store.with_new_id($1, $2, $3)", ARG_TEXT(import->source),
						 row->whole, ARG_POINTER(UUIDOID, id));
	set_row(import, query_value(mended, 0, 0));
	return id;
}

/* A consumer's checkpoint is a position in the source, which may be in the run that is under way. */
static void
mend_checkpoint(Import *import)
{
	SourceRow *row = &import->row;
	QueryResult mended;

	save_run(import);
	mended =
		store_query("SELECT ($2).data || jsonb_build_object('position', coalesce("
					"  event_store.imported_position($1, p), event_store.imported_cursor($1, p)))"
					" FROM CAST(($2).data->'position' AS bigint) p",
					ARG_TEXT(import->source), row->whole);
	row->values[FIELD_DATA] = query_value(mended, 0, 0);
}

/* Makes the next event get this position, unless the counter has reached it already. */
static void
skip_to_position(int64 position)
{
	if (position > MAX_KEPT_POSITION || position <= counter_last_drawn() + 1)
		return;

	/* With others drawing, setval could set the sequence back. */
	log_lock_out_appends();
	store_query("SELECT setval(s, greatest($1, pg_sequence_last_value(s)))"
				" FROM CAST('event_store.position_counter' AS regclass) s",
				ARG_INT8(position - 1));
}

/* Returns the position that the event gets. */
static int64
append_source_row(Import *import)
{
	Datum values[EVENT_FIELD_COUNT] = {};
	bool nulls[EVENT_FIELD_COUNT] = {[FIELD_POSITION] = true, [FIELD_TAGS] = true};
	const pg_uuid_t *id;
	Event event;

	mend_version(import);
	id = usable_id(import);
	if (DatumGetBool(import->row.values[SOURCE_IS_CHECKPOINT]))
		mend_checkpoint(import);
	for (int field = FIELD_STREAM; field <= FIELD_SCHEMA_VERSION; field++)
	{
		values[field] = import->row.values[field];
		nulls[field] = import->row.nulls[field];
	}
	values[FIELD_ID] = UUIDPGetDatum(id);

	append_require_writable();
	if (import->imported == 0)
		store_wake();
	skip_to_position(source_position(import));
	(void) loader_append(import->loader, values, nulls, &event);
	import->imported++;
	import->moved += event.position != source_position(import);
	return event.position;
}

static void
import_row(Import *import, Datum whole)
{
	const SourceRow *row = &import->row;

	set_row(import, whole);
	if (row->nulls[FIELD_POSITION])
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("a row of \"%s\" has no position", text_to_cstring(import->source)),
				errhint("A view of the source can mend or omit such rows."));
	import->is_at_row = true;
	import->reached = ARG_INT8(source_position(import));
	if (!row->nulls[SOURCE_TRANSACTION])
	{
		(void) accumArrayResult(import->source_positions, row->values[FIELD_POSITION], false,
								INT8OID, NULL);
		(void) accumArrayResult(import->transactions, row->values[SOURCE_TRANSACTION], false,
								INT8OID, NULL);
	}
	if (!row->nulls[SOURCE_NOTE])
		store_query("SELECT event_store.note_import($1, $2, ($2).note)", ARG_TEXT(import->source),
					row->whole);
	add_to_run(import, DatumGetBool(row->values[SOURCE_IS_EVENT]) ? append_source_row(import) : 0);
	import->is_at_row = false;
}

/* Anybody can declare a cursor of that name, so its rows are not taken on trust. */
static Portal
pending_rows(Oid row_type)
{
	Portal cursor = SPI_cursor_find(CURSOR_NAME);

	if (cursor == NULL || cursor->tupDesc == NULL || cursor->tupDesc->natts != 1 ||
		TupleDescAttr(cursor->tupDesc, 0)->atttypid != row_type)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_CURSOR), errmsg("no import is under way"),
				errhint("Call import_message_db, import_marten or import_emmett."));
	return cursor;
}

/* Returns whether the source has no more. */
static bool
import_rows(Import *import, int count)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "source row", ALLOCSET_DEFAULT_SIZES);

	for (; count > 0; count -= ROWS_PER_FETCH)
	{
		int wanted = Min(count, ROWS_PER_FETCH);
		SPITupleTable *fetched;
		MemoryContext caller;
		bool is_last;

		SPI_cursor_fetch(pending_rows(import->columns->tdtypeid), true, wanted);
		fetched = SPI_tuptable;
		is_last = fetched->numvals < (uint64) wanted;
		caller = MemoryContextSwitchTo(scratch);
		for (uint64 i = 0; i < fetched->numvals; i++)
		{
			bool isnull;
			Datum row = heap_getattr(fetched->vals[i], 1, fetched->tupdesc, &isnull);

			CHECK_FOR_INTERRUPTS();
			PushActiveSnapshot(GetTransactionSnapshot());
			if (!isnull)
				import_row(import, row);
			PopActiveSnapshot();
			MemoryContextReset(scratch);
		}
		MemoryContextSwitchTo(caller);
		SPI_freetuptable(fetched);
		if (is_last)
			return true;
	}
	return false;
}

static char *
followed_by(const char *first, const char *second)
{
	return first != NULL ? psprintf("%s %s", first, second) : pstrdup(second);
}

/* If the current error is the fault of a row, raises it again, and says which row that is. */
static void
blame_row(const Import *import)
{
	int class = ERRCODE_TO_CATEGORY(geterrcode());
	const SourceRow *row = &import->row;
	ErrorData *error;

	if (!import->is_at_row ||
		(class != ERRCODE_DATA_EXCEPTION && class != ERRCODE_PROGRAM_LIMIT_EXCEEDED &&
		 class != ERRCODE_TO_CATEGORY(ERRCODE_WRONG_EXPECTED_VERSION)))
		return;
	error = CopyErrorData();
	FlushErrorState();
	error->message =
		psprintf("cannot import position " INT64_FORMAT " of \"%s\": %s", source_position(import),
				 text_to_cstring(import->source), error->message);
	error->detail = followed_by(
		error->detail,
		psprintf("Its stream is \"%s\". Earlier batches are kept.",
				 row->nulls[FIELD_STREAM] ? "" : TextDatumGetCString(row->values[FIELD_STREAM])));
	error->hint = followed_by(error->hint, "A view of the source can mend or omit such rows.");
	ReThrowError(error);
}

static void
save_transactions(const Import *import)
{
	if (import->transactions->nelems > 0)
		store_query("INSERT INTO event_store.imported_transactions VALUES ($1, $2, $3, $4)",
					ARG_TEXT(import->source), import->reached,
					(QueryArgument){INT8ARRAYOID, makeArrayResult(import->source_positions,
																  CurrentMemoryContext)},
					(QueryArgument){INT8ARRAYOID,
									makeArrayResult(import->transactions, CurrentMemoryContext)});
}

PG_FUNCTION_INFO_V1(es_import_batch);
Datum
es_import_batch(PG_FUNCTION_ARGS)
{
	MemoryContext caller = CurrentMemoryContext;
	Import *import = palloc(sizeof(Import));
	volatile bool is_done = false;

	*import = (Import){
		.source = PG_GETARG_TEXT_PP(0),
		.renumber = PG_GETARG_BOOL(1),
		.columns =
			lookup_rowtype_tupdesc_copy(get_rel_type_id(extension_relation("source_row")), -1),
		.loader = loader_create(caller),
		.source_positions = initArrayResult(INT8OID, caller, true),
		.transactions = initArrayResult(INT8OID, caller, true),
		.reached = {INT8OID, .isnull = true},
	};
	if (import->columns->natts != SOURCE_COLUMN_COUNT)
		elog(ERROR, "type source_row has been altered");
	if (pg_class_aclcheck(extension_relation("events"), GetUserId(), ACL_INSERT) != ACLCHECK_OK)
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_VIEW, "events");

	SPI_connect();
	PG_TRY();
	{
		is_done = import_rows(import, PG_GETARG_INT32(2));
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(caller);
		blame_row(import);
		PG_RE_THROW();
	}
	PG_END_TRY();
	save_run(import);
	save_transactions(import);
	if (is_done)
		SPI_cursor_close(pending_rows(import->columns->tdtypeid));
	SPI_finish();

	return result_row(fcinfo,
					  (Datum[]){Int64GetDatum(import->imported), Int64GetDatum(import->moved),
								import->reached.value, BoolGetDatum(is_done)},
					  (bool[]){false, false, import->reached.isnull, false});
}
