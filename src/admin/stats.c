/*
 * stats.c
 *		The part of the statistics that not every monitor may see.
 */
#include "postgres.h"

#include "access/scope.h"
#include "core/append_stats.h"

/* A stream's name is event data, and its hash would let a guess be checked. */
PG_FUNCTION_INFO_V1(es_list_hot_streams);
Datum
es_list_hot_streams(PG_FUNCTION_ARGS)
{
	list_hot_streams(fcinfo, !caller_reads_all());
	return (Datum) 0;
}
