/*
 * stream_fold.c
 *		Folding one stream in memory, from its nearest snapshot, and state(), which does just that.
 *
 * Unlike a pass, this neither reads nor writes the projection's table, and takes no lock that a
 * standby would refuse.  A saved state is read under the same MVCC snapshot as the events, so it
 * cannot hold data that has been erased from them.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "nodes/makefuncs.h"
#include "utils/datum.h"
#include "utils/fmgroids.h"
#include "utils/snapmgr.h"

#include "core/arguments.h"
#include "core/errors.h"
#include "core/query.h"
#include "model/fingerprint.h"
#include "projection/lost_history.h"
#include "state/stream_fold.h"
#include "projection/generation.h"

static int32
count_skips(const StreamFold *fold)
{
	if (!fold->parking.any_skipped)
		return 0;
	return (int32) store_query("SELECT FROM event_store.skips WHERE consumer = $1 AND key = $2",
							   ARG_INT4(fold->parking.consumer), ARG_TEXT(fold->stream))
		.count;
}

void
stream_fold_resume(StreamFold *fold, int64 after_version, Snapshot snapshot)
{
	EventFilter filter = consumer_filter(fold->code->projection->consumer);

	filter.stream = fold->stream;
	filter.from_version = after_version + 1;
	filter.to_version = fold->at_version;
	fold->cursor = cursor_open(&filter, snapshot);
}

void
stream_fold_suspend(StreamFold *fold)
{
	if (fold->cursor != NULL)
		cursor_close(fold->cursor);
	fold->cursor = NULL;
}

static Row
row_from_snapshot(const StreamFold *fold)
{
	if (fold->start.state == NULL)
		return NULL;
	return DatumGetHeapTupleHeader(OidInputFunctionCall(
		F_RECORD_IN, text_to_cstring(fold->start.state), fold->code->model->columns->tdtypeid, -1));
}

/* Where the stream has been truncated, its state at the cut stands in for what is gone. */
static void
start_from_cut(StreamFold *fold)
{
	const Projection *projection = fold->code->projection;

	if (fold->kept.version <= fold->known_version)
		return;
	fold->known_version = fold->kept.version;
	fold->start.recorded_at = fold->kept.recorded_at;
	fold->row =
		fold->kept.state != NULL ? kept_text_to_row(projection->table, fold->kept.state) : NULL;
}

/* Returns false, with nothing to close, if a cut has left the stream no state to start from. */
bool
stream_fold_try_open(StreamFold *fold, Snapshot snapshot)
{
	const Consumer *consumer = fold->code->projection->consumer;
	StateSnapshot *start = &fold->start;
	RowCache *rows;

	fold->kept = kept_state_find(consumer->id, fold->stream, snapshot);
	if (fold->kept.kind != KEPT_NOTHING && fold->kept.kind != KEPT_STATE)
		return false;
	rows = row_cache_open(fold->code, NULL, HOME_MEMORY);
	fold->fold = (Fold){fold->code, rows, &fold->activity, &fold->parking};
	fold->cached = row_cache_find(rows, fold->stream, key_hash(fold->stream));
	parking_open(&fold->parking, consumer->id);
	*start = (StateSnapshot){consumer->id, fold->stream, fold->series, count_skips(fold),
							 .recorded_at = DT_NOBEGIN};
	if (fold->series != 0 && state_snapshot_find(start, fold->at_version, fold->as_of, snapshot) &&
		start->version > fold->known_version)
	{
		fold->row = row_from_snapshot(fold);
		fold->known_version = start->version;
	}
	start_from_cut(fold);
	cached_row_set(rows, fold->cached, fold->row, 0);
	stream_fold_resume(fold, fold->known_version, snapshot);
	return true;
}

void
stream_fold_open(StreamFold *fold, Snapshot snapshot)
{
	if (!stream_fold_try_open(fold, snapshot))
		refuse_lost_key(fold->code->projection, fold->stream);
}

/*
 * Imported events can be out of order in time.  A state must be that of an unbroken run from the
 * stream's start, so the fold ends at the first event that is too late.
 */
const Event *
stream_fold_next(StreamFold *fold)
{
	const Event *event = cursor_next(fold->cursor);

	return event != NULL && event->recorded_at <= fold->as_of ? event : NULL;
}

static void
describe_event(void *arg)
{
	const Event *event = arg;

	errcontext("applying the event at position %lld, version %lld of stream \"%s\"",
			   (long long) event->position, (long long) event->version,
			   text_to_cstring(event->stream));
}

void
stream_fold_apply(StreamFold *fold, const Event *event)
{
	ErrorContextCallback context = {error_context_stack, describe_event,
									unconstify(Event *, event)};

	if (fold_skips(&fold->fold, fold->stream, event))
		return;
	error_context_stack = &context;
	fold_apply(&fold->fold, fold->cached, event);
	error_context_stack = context.previous;
	fold->row = fold->cached->row;
}

/* The row stays, until the current memory context goes. */
void
stream_fold_close(StreamFold *fold)
{
	stream_fold_suspend(fold);
	parking_close(&fold->parking);
}

TimestampTz
valid_series(const Code *code)
{
	int32 consumer = code->projection->consumer->id;
	Series series;

	if (code->projection->snapshot_every == 0)
		return 0;
	series = series_read(consumer);
	if (series.started_at == 0 || series.fingerprint == state_fingerprint(code))
		return series.started_at;

	/* The snapshots are out of date, which workers would otherwise notice only at the next append. */
	if (!RecoveryInProgress())
		topic_signal_now(TOPIC_REQUEST(consumer));
	return 0;
}

/* This must run as the projection's owner, since a cast to JSON can be anybody's code. */
Datum
stream_fold_json(const StreamFold *fold, bool *isnull)
{
	Model *model = fold->code->model;
	Row row = fold->row;
	Expr *argument = (Expr *) makeNullConst(model->columns->tdtypeid, -1, InvalidOid);
	FmgrInfo convert;

	*isnull = row == NULL;
	if (*isnull)
		return (Datum) 0;
	if (model->is_document)
		return datumCopy(model_deform_row(model, row)->tts_values[DOCUMENT_STATE], false, -1);
	fmgr_info(F_TO_JSONB, &convert);
	fmgr_info_set_expr((Node *) makeFuncExpr(F_TO_JSONB, JSONBOID, list_make1(argument), InvalidOid,
											 InvalidOid, COERCE_EXPLICIT_CALL),
					   &convert);
	return FunctionCall1(&convert, PointerGetDatum(row));
}

Projection *
projection_with_states(text *name)
{
	Projection *projection = generation_that_works(consumer_named(name, PROJECTION, NoLock, false));

	if (!projection_has(projection, FUNCTION_REDUCER) || !projection_is_by_stream(projection))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("%s is not a reducer keyed by stream", consumer_label(projection->consumer)),
				errhint("Call wait_for, and then read its table."));
	projection_resolve(projection);
	return projection;
}

PG_FUNCTION_INFO_V1(es_state);
Datum
es_state(PG_FUNCTION_ARGS)
{
	text *name = REQUIRED_NAME(0, "projection");
	StreamFold fold = {
		.stream = STREAM_TO_READ(1, "key"),
		.at_version = optional_count(fcinfo, 2, "at_version", PG_INT64_MAX),
		.as_of = PG_ARGISNULL(3) ? DT_NOEND : PG_GETARG_TIMESTAMPTZ(3),
	};
	const Event *event;
	Datum state;

	fold.code = code_enter(projection_with_states(name), AccessShareLock);
	fold.series = valid_series(fold.code);
	stream_fold_open(&fold, GetActiveSnapshot());
	if (fold.kept.kind == KEPT_STATE &&
		(fold.at_version < fold.kept.version || fold.as_of < fold.kept.recorded_at))
		ereport(ERROR, errcode(ERRCODE_EVENTS_TRUNCATED),
				errmsg("stream \"%s\" has been truncated beyond that point",
					   text_to_cstring(fold.stream)),
				errhint("The earliest state that is known is at version %lld.",
						(long long) fold.kept.version));
	while ((event = stream_fold_next(&fold)) != NULL)
		stream_fold_apply(&fold, event);
	stream_fold_close(&fold);

	state = stream_fold_json(&fold, &fcinfo->isnull);
	code_leave(fold.code);
	return state;
}
