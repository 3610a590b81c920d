/*
 * consumer.h
 *		What projections and subscriptions have in common: a name, a filter and partitions.
 *
 * Whoever moves a partition holds the consumer's lock in ShareLock and the partition's lock.
 * Whoever changes anything else holds the consumer's lock in ExclusiveLock.  All of them read the
 * latest committed rows, whatever their isolation level.
 *
 * A projection that is being rebuilt is two consumers of one name, called its generations: the one
 * that serves, and its successor.  The first is always locked first.
 */
#ifndef CONSUMER_CONSUMER_H
#define CONSUMER_CONSUMER_H

#include "core/query.h"
#include "core/task.h"
#include "read/cursor.h"

#define MAX_PARTITIONS 64

/* Keys of locks that stand for all consumers.  None has such an id. */
#define ALL_CONSUMERS 0
#define ALL_DEFINITIONS (UINT64CONST(1) << 32)

#define PARTITION_LOCK_KEY(id, partition) ((uint64) (id) << 32 | (partition))

/* Other things of a consumer's that are locked like a partition, under numbers that none has. */
enum
{
	SNAPSHOT_PARTITION = MAX_PARTITIONS,
	TURN_PARTITION,
	COMPARISON_PARTITION,
};

typedef struct Consumer
{
	int32 id;
	text *name;
	bool is_subscription;
	ArrayType *category_names; /* NULL for all; so with the next three */
	ArrayType *type_names;
	NameSet *categories;
	NameSet *types;
	int64 start_after;
	int partitions;
	bool paused;
	bool rebuilding; /* its rows are staged, or its handler has yet to be reset */
	TimestampTz rebuild_started_at;
	int64 rebuild_through;
	int64 erasures;
	int32 replaces;		 /* for a successor, the id of the generation that serves; else 0 */
	bool has_older_rows; /* which were built under another filter or key function */
} Consumer;

/* The id that a consumer keeps for all its life. */
static inline int32
consumer_identity(const Consumer *consumer)
{
	return consumer->replaces != 0 ? consumer->replaces : consumer->id;
}

/* Is it being rebuilt with no other generation to keep its table meanwhile? */
static inline bool
consumer_rebuilds_alone(const Consumer *consumer)
{
	return consumer->rebuilding && consumer->replaces == 0;
}

/* May its rows have been built from events that its filter or its key function now leaves out? */
static inline bool
consumer_may_hold_anything(const Consumer *consumer)
{
	return consumer->has_older_rows || consumer_rebuilds_alone(consumer);
}

typedef enum ConsumerKind
{
	ANY_CONSUMER,
	PROJECTION,
	SUBSCRIPTION,
} ConsumerKind;

static inline ConsumerKind
consumer_kind(const Consumer *consumer)
{
	return consumer->is_subscription ? SUBSCRIPTION : PROJECTION;
}

/*
 * Finds the generation that serves.  NoLock only looks.  ExclusiveLock takes both generations, and
 * declares a change, which workers and waiters then hear of.
 */
extern Consumer *consumer_named(text *name, ConsumerKind kind, LOCKMODE lock, bool missing_ok);
extern Consumer *consumer_with_id(int32 id);
extern Consumer *consumer_successor(const Consumer *consumer);
extern Consumer *consumer_newest(Consumer *consumer);
extern List *consumer_generations(Consumer *consumer);
extern bool consumer_erasures_are_seen(const Consumer *consumer, Snapshot snapshot);
extern void consumer_lock(int32 id, LOCKMODE lock);
extern bool consumer_try_lock_partition(int32 id, int partition);
extern char *consumer_label(const Consumer *consumer);
extern List *consumer_tasks(QueryResult rows, bool woken_by_progress);
extern EventFilter consumer_filter(const Consumer *consumer);

/* A caller's key as the consumer writes it, as 100 for 100.0.  Only projections know how. */
extern text *(*consumer_key_hook)(Consumer *consumer, text *key);
extern text *consumer_key(Consumer *consumer, text *key);

/* define.c */
extern void erasure_wait_out(void);
extern void definitions_wait_out(void);
extern void consumer_lock_name(const text *name);
extern Consumer *consumer_claim_name(text *name, ConsumerKind kind);
extern ArrayType *filter_argument(FunctionCallInfo fcinfo, int number, const char *name);
extern int partitions_argument(FunctionCallInfo fcinfo, int number);
extern bool same_names(ArrayType *a, ArrayType *b);
extern void consumer_save(Consumer *consumer);
extern void consumer_set_paused(int32 id, bool paused);
extern void consumer_remove(const Consumer *consumer);

#endif
