/*
 * topic_set.h
 *		The kinds of news that a process can wait for, and sets of them.
 */
#ifndef CORE_TOPIC_SET_H
#define CORE_TOPIC_SET_H

/*
 * Categories and consumers share topics by hash, which costs a needless wake-up now and then and
 * never a missed one.
 */
#define CATEGORY_TOPICS 1024
#define CONSUMER_TOPICS 256

typedef uint16 Topic;

enum
{
	TOPIC_ANY_APPEND,  /* a transaction that appended has ended */
	TOPIC_DEFINITIONS, /* the workers' list of tasks is out of date */
	TOPIC_TIMERS,	   /* a stream has another first timer */
	TOPIC_FIRST_CATEGORY,
	TOPIC_FIRST_PROGRESS = TOPIC_FIRST_CATEGORY + CATEGORY_TOPICS,
	TOPIC_FIRST_REQUEST = TOPIC_FIRST_PROGRESS + CONSUMER_TOPICS,
	TOPIC_COUNT = TOPIC_FIRST_REQUEST + CONSUMER_TOPICS
};

/* A transaction that appended to the category has ended. */
#define TOPIC_CATEGORY(key) ((Topic) (TOPIC_FIRST_CATEGORY + (uint64) (key) % CATEGORY_TOPICS))
/* The consumer has moved, or changed its status. */
#define TOPIC_PROGRESS(id) ((Topic) (TOPIC_FIRST_PROGRESS + (uint32) (id) % CONSUMER_TOPICS))
/* Somebody wants a worker to look at the consumer now. */
#define TOPIC_REQUEST(id) ((Topic) (TOPIC_FIRST_REQUEST + (uint32) (id) % CONSUMER_TOPICS))

#define TOPIC_WORDS ((TOPIC_COUNT + 63) / 64)

typedef struct TopicSet
{
	uint64 words[TOPIC_WORDS];
} TopicSet;

static inline void
topic_set_add(TopicSet *set, Topic topic)
{
	set->words[topic / 64] |= UINT64CONST(1) << (topic % 64);
}

#endif
