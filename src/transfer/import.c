/*
 * import.c
 *		What import.sql cannot do in SQL.
 */
#include "postgres.h"

#include "utils/snapmgr.h"

#include "append/activation.h"
#include "append/append.h"
#include "core/query.h"
#include "log/position_counter.h"

/* A source's positions must not use up those that are left for new events. */
#define MAX_KEPT_POSITION (MAX_POSITION / 2)

PG_FUNCTION_INFO_V1(es_id_is_used);
Datum
es_id_is_used(PG_FUNCTION_ARGS)
{
	bool used;
	Log log;

	log_open(&log, AccessShareLock);
	used = event_with_id(&log, PG_GETARG_UUID_P(0), GetActiveSnapshot()) != NULL;
	log_close(&log);
	PG_RETURN_BOOL(used);
}

/* Makes the next event get this position, unless the counter has reached it already. */
PG_FUNCTION_INFO_V1(es_skip_to_position);
Datum
es_skip_to_position(PG_FUNCTION_ARGS)
{
	int64 position = PG_GETARG_INT64(0);
	Log log;

	append_require_writable();
	log_open(&log, RowExclusiveLock);
	store_prepare_to_append(&log);
	if (position <= MAX_KEPT_POSITION && position > counter_last_drawn() + 1)
	{
		/* With others drawing, setval could set the sequence back. */
		log_lock_out_appends();
		store_query("SELECT setval(s, greatest($1, pg_sequence_last_value(s)))"
					" FROM CAST('event_store.position_counter' AS regclass) s",
					ARG_INT8(position - 1));
	}
	log_close(&log);
	PG_RETURN_VOID();
}
