/*
 * module.c
 *		Where the server enters the library.
 */
#include "postgres.h"

#include "fmgr.h"
#include "miscadmin.h"

#include "access/barrier.h"
#include "admin/ddl.h"
#include "append/copy_guard.h"
#include "archive/damage_notes.h"
#include "audit/findings.h"
#include "core/result.h"
#include "core/settings.h"
#include "core/shared.h"
#include "index/indexing_floor.h"
#include "log/feed.h"
#include "model/statement_rules.h"
#include "projection/inline.h"
#include "projection/key_spelling.h"
#include "read/view_parallel.h"
#include "subscription/commit.h"
#include "subscription/routes.h"
#include "transfer/copy_hook.h"
#include "worker/pool.h"

PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init(void);

void
_PG_init(void)
{
	/* Loading must succeed anyway, for pg_upgrade's checks.  The first use explains what is amiss. */
	if (!process_shared_preload_libraries_in_progress)
		return;

	settings_define();
	shared_memory_install();
	topics_install();
	barrier_install();
	result_install();
	feed_install();
	indexing_install();
	view_parallel_install();
	statement_rules_install();
	damage_notes_install();
	inline_install();
	key_spelling_install();
	routes_install();
	commit_install();
	pool_install();
	copy_hook_install();
	ddl_install();
	copy_guard_install();
	findings_install();
}
