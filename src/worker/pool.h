/*
 * pool.h
 *		The launcher and its workers.
 */
#ifndef WORKER_POOL_H
#define WORKER_POOL_H

#include "datatype/timestamp.h"
#include "storage/latch.h"

typedef enum WorkerState
{
	WORKER_NONE,
	WORKER_STARTING,
	WORKER_IDLE,
	WORKER_BUSY,
} WorkerState;

typedef struct WorkerEntry
{
	WorkerState state;
	Oid database;
	uint32 generation; /* tells a worker that was given up on that the entry is no longer its own */
	TimestampTz started_at;
	int pid; /* 0 until it runs */
	Latch *latch;
	bool asked_to_leave;
	TimestampTz leave_by; /* if not 0, it may be terminated from then on */
} WorkerEntry;

extern void pool_install(void);
extern WorkerEntry *pool_copy(void);
extern void pool_announce_databases(void);

/* For the launcher. */
extern bool pool_start_worker(Oid database);
extern void pool_ask_to_leave(int entry);
extern void pool_evict_workers(Oid database);
extern bool pool_take_announcement(void);

/* For a worker. */
extern Oid pool_join(Datum argument);
extern bool pool_set_state(WorkerState state);
extern bool pool_wake_idle_sibling(void);
extern void pool_leave(void);

extern PGDLLEXPORT void es_launcher_main(Datum argument);
extern PGDLLEXPORT void es_worker_main(Datum argument);

#endif
