/*
 * compat.h
 *		Every difference between the supported PostgreSQL versions.
 *
 * Each section is about one release.  What that release added under a new name is supplied to the
 * older ones under that name; what it changed is hidden behind a name that starts with compat_.
 */
#ifndef CORE_COMPAT_H
#define CORE_COMPAT_H

#include "access/heapam.h"
#include "access/xact.h"
#include "catalog/pg_extension.h"
#include "catalog/pg_proc.h"
#include "executor/executor.h"
#include "nodes/nodeFuncs.h"
#include "replication/walsender_private.h"
#include "storage/proc.h"
#include "utils/acl.h"
#include "utils/guc_tables.h"

#if __STDC_VERSION__ < 202311L || (!defined(__clang__) && __GNUC__ < 16)
#error "event_store is written in C23, and needs GCC 16 or later"
#endif
#if PG_VERSION_NUM < 150000 || PG_VERSION_NUM >= 190000
#error "event_store needs PostgreSQL 15, 16, 17 or 18"
#endif

/*
 * PostgreSQL 16.  An update may stay heap-only although it changes a column of a BRIN index, and
 * then needs entries in those indexes alone.
 */
#if PG_VERSION_NUM >= 160000

#include "varatt.h"

#define compat_function_aclcheck(function, role) \
	object_aclcheck(ProcedureRelationId, function, role, ACL_EXECUTE)
#define compat_owns_extension(extension, role) \
	object_ownercheck(ExtensionRelationId, extension, role)
#define compat_insert_index_tuples(result, slot, estate, which) \
	ExecInsertIndexTuples(result, slot, estate, false, false, NULL, NIL, (which) == TU_Summarizing)

#define COMPAT_PERMISSIONS_PARAMETERS List *tables, List *permissions, bool raise
#define COMPAT_PERMISSIONS_ARGUMENTS tables, permissions, raise

typedef TU_UpdateIndexes CompatIndexReport;
#define compat_indexes_reported(report) (report)

static inline TU_UpdateIndexes
compat_heap_update(Relation relation, ItemPointer old, HeapTuple replacement)
{
	TU_UpdateIndexes which;

	simple_heap_update(relation, old, replacement, &which);
	return which;
}

#else

typedef enum TU_UpdateIndexes
{
	TU_None,
	TU_All,
	TU_Summarizing
} TU_UpdateIndexes;

#define COMPAT_PERMISSIONS_PARAMETERS List *tables, bool raise
#define COMPAT_PERMISSIONS_ARGUMENTS tables, raise

#define compat_function_aclcheck(function, role) pg_proc_aclcheck(function, role, ACL_EXECUTE)
#define compat_owns_extension(extension, role) pg_extension_ownercheck(extension, role)
#define compat_insert_index_tuples(result, slot, estate, which) \
	ExecInsertIndexTuples(result, slot, estate, false, false, NULL, NIL)

typedef bool CompatIndexReport;
#define compat_indexes_reported(report) ((report) ? TU_All : TU_None)

static inline TU_UpdateIndexes
compat_heap_update(Relation relation, ItemPointer old, HeapTuple replacement)
{
	simple_heap_update(relation, old, replacement);
	return HeapTupleIsHeapOnly(replacement) ? TU_None : TU_All;
}

#endif

/* Replaces a row version, and says which indexes need an entry for the new one. */
static inline TM_Result
compat_update_tuple(Relation relation, ItemPointer old, TupleTableSlot *slot,
					TU_UpdateIndexes *which)
{
	TM_FailureData failure;
	LockTupleMode mode;
	CompatIndexReport report;
	TM_Result result =
		table_tuple_update(relation, old, slot, GetCurrentCommandId(true), InvalidSnapshot,
						   InvalidSnapshot, true, &failure, &mode, &report);

	*which = compat_indexes_reported(report);
	return result;
}

/* PostgreSQL 16 also has a look-up of settings by name, and an allocator for their values. */
#if PG_VERSION_NUM >= 160000
#define compat_find_setting(name) find_option(name, false, false, ERROR)
#else
#define guc_strdup(level, value) strdup(value)
#define guc_free(value) free(value)

static inline struct config_generic *
compat_find_setting(const char *name)
{
	for (int i = 0; i < GetNumConfigOptions(); i++)
		if (strcmp(get_guc_variables()[i]->name, name) == 0)
			return get_guc_variables()[i];
	elog(ERROR, "there is no setting \"%s\"", name);
}
#endif

/* Before 16, a callback is declared with empty parentheses, which in C23 mean no parameters. */
#if PG_VERSION_NUM < 160000
#define COMPAT_CALLBACK(type, function) ((type (*)(void))(pg_funcptr_t) (function))
#define expression_tree_walker(node, walker, context) \
	expression_tree_walker(node, COMPAT_CALLBACK(bool, walker), context)
#define expression_tree_mutator(node, mutator, context) \
	expression_tree_mutator(node, COMPAT_CALLBACK(Node *, mutator), context)
#define query_tree_walker(query, walker, context, flags) \
	query_tree_walker(query, COMPAT_CALLBACK(bool, walker), context, flags)
#endif

/* PostgreSQL 17.  Its transaction_timeout, unlike the older timeouts, ends background workers too. */
#if PG_VERSION_NUM >= 170000
#define COMPAT_HAS_TRANSACTION_TIMEOUT true
#define compat_proc_number() MyProcNumber
#define compat_lock_held(tag, mode) LockHeldByMe(tag, mode, false)
#define compat_array_length(root, array) estimate_array_length(root, array)
#else
#define COMPAT_HAS_TRANSACTION_TIMEOUT false
#define compat_proc_number() (MyProc->pgprocno)
#define compat_lock_held(tag, mode) LockHeldByMe(tag, mode)
#define compat_array_length(root, array) estimate_array_length(array)
#endif

/* PostgreSQL 18.  A virtual generated column is stored as NULL, and computed by whoever reads it. */
#if PG_VERSION_NUM >= 180000

#include "commands/explain_format.h"
#include "commands/explain_state.h"

#define compat_generation_expression(relation, number) build_generation_expression(relation, number)
#define compat_index_beginscan(heap, index, snapshot, nkeys) \
	index_beginscan(heap, index, snapshot, NULL, nkeys, 0)
#define compat_pathkey_is_descending(key) ((key)->pk_cmptype == COMPARE_GT)

#define COMPAT_RUN_PARAMETERS QueryDesc *query, ScanDirection direction, uint64 count
#define COMPAT_RUN_ARGUMENTS query, direction, count

#else

#define ATTRIBUTE_GENERATED_VIRTUAL 'v'
#define compat_generation_expression(relation, number) build_column_default(relation, number)
#define compat_index_beginscan(heap, index, snapshot, nkeys) \
	index_beginscan(heap, index, snapshot, nkeys, 0)
#define compat_pathkey_is_descending(key) ((key)->pk_strategy == BTGreaterStrategyNumber)

#define COMPAT_RUN_PARAMETERS QueryDesc *query, ScanDirection direction, uint64 count, bool once
#define COMPAT_RUN_ARGUMENTS query, direction, count, once

#endif

/* Changed by the minor releases of May 2025, which tell "not known yet" from "none". */
#ifdef SYNC_STANDBY_INIT
#define compat_sync_standbys_are_cleared(control) \
	((control)->sync_standbys_status == SYNC_STANDBY_INIT)
#else
#define compat_sync_standbys_are_cleared(control) (!(control)->sync_standbys_defined)
#endif

/* Changed by both 17 and 18. */
#if PG_VERSION_NUM >= 180000
#define compat_foreign_path(root, relation, rows, startup, total, order, outer, private) \
	create_foreignscan_path(root, relation, NULL, rows, 0, startup, total, order, outer, NULL, \
							NIL, private)
#elif PG_VERSION_NUM >= 170000
#define compat_foreign_path(root, relation, rows, startup, total, order, outer, private) \
	create_foreignscan_path(root, relation, NULL, rows, startup, total, order, outer, NULL, NIL, \
							private)
#else
#define compat_foreign_path(root, relation, rows, startup, total, order, outer, private) \
	create_foreignscan_path(root, relation, NULL, rows, startup, total, order, outer, NULL, private)
#endif

#endif
