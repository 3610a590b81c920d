/*
 * result.h
 *		Returning rows from SQL-callable functions.
 */
#ifndef CORE_RESULT_H
#define CORE_RESULT_H

#include "access/htup_details.h"
#include "funcapi.h"

/* For a function with OUT parameters. */
static inline Datum
result_row(FunctionCallInfo fcinfo, Datum *values, bool *nulls)
{
	TupleDesc columns;

	if (get_call_result_type(fcinfo, NULL, &columns) != TYPEFUNC_COMPOSITE)
		elog(ERROR, "return type must be a row type");
	return HeapTupleGetDatum(heap_form_tuple(BlessTupleDesc(columns), values, nulls));
}

/* For one that returns a set, and has called InitMaterializedSRF. */
static inline void
result_add(FunctionCallInfo fcinfo, Datum *values, bool *nulls)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;

	tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
}

/*
 * The same, for results that can be long, except that the row may leave for the client at once.  So
 * it must be fit to be seen, and the caller able to wait.
 */
extern void result_send(FunctionCallInfo fcinfo, Datum *values, bool *nulls);

extern void result_install(void);

#endif
