/*
 * settings.c
 *		The event_store.* configuration parameters.
 */
#include "postgres.h"

#include <limits.h>

#include "utils/guc.h"

#include "core/settings.h"

int setting_max_event_size_kb = 16 * 1024;
int setting_max_workers = 4;
int setting_batch_size = 1000000;
int setting_reducer_timeout_ms = 30 * 1000;
bool setting_disposable = false;
bool setting_pause_points = false;

void
settings_define(void)
{
	/* The ceiling keeps an event's text form, and two copies of it, below what palloc allows. */
	DefineCustomIntVariable("event_store.max_event_size",
							"Largest event that may be appended, data and metadata together.", NULL,
							&setting_max_event_size_kb, setting_max_event_size_kb, 1, 128 * 1024,
							PGC_SUSET, GUC_UNIT_KB, NULL, NULL, NULL);
	DefineCustomIntVariable(
		"event_store.max_workers", "Most background workers that serve stores at one time.",
		"They come out of max_worker_processes, as does their launcher.", &setting_max_workers,
		setting_max_workers, 0, 1024, PGC_SIGHUP, 0, NULL, NULL, NULL);
	DefineCustomIntVariable("event_store.batch_size",
							"Most events that a projection reads in one transaction.",
							"Batches are bounded in time and memory as well.", &setting_batch_size,
							setting_batch_size, 1, INT_MAX, PGC_SUSET, 0, NULL, NULL, NULL);
	DefineCustomIntVariable("event_store.reducer_timeout",
							"Longest time that a worker lets a projection spend on one event.",
							NULL, &setting_reducer_timeout_ms, setting_reducer_timeout_ms, 10,
							INT_MAX, PGC_SUSET, GUC_UNIT_MS, NULL, NULL, NULL);
	DefineCustomBoolVariable("event_store.disposable", "Allows reset_store to remove all events.",
							 NULL, &setting_disposable, setting_disposable, PGC_SUSET, 0, NULL,
							 NULL, NULL);
	DefineCustomBoolVariable("event_store.pause_points",
							 "Lets advisory locks stop processes at named places, for tests.", NULL,
							 &setting_pause_points, setting_pause_points, PGC_SUSET,
							 GUC_NO_SHOW_ALL | GUC_NOT_IN_SAMPLE, NULL, NULL, NULL);
	MarkGUCPrefixReserved("event_store");
}
