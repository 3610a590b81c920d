/*
 * names.h
 *		Categories, and the sets of names that filters are made of.
 */
#ifndef LOG_NAMES_H
#define LOG_NAMES_H

#include "nodes/pg_list.h"
#include "utils/array.h"

#include "core/topic.h"

typedef struct HashedName
{
	uint64 key; /* the hash of the bytes */
	const char *bytes;
	int length;
} HashedName;

/* Wherever a set filters, a NULL pointer lets everything through. */
typedef struct NameSet
{
	int count;
	HashedName names[FLEXIBLE_ARRAY_MEMBER]; /* distinct, in order of key */
} NameSet;

#define KEY_PREFIX(key) ((uint16) ((key) >> 48))

extern uint64 name_key(const text *name);
extern uint64 category_key(const text *stream);
extern text *category_of(const text *stream);

extern NameSet *type_set(ArrayType *types);
extern NameSet *category_set(ArrayType *categories, const char *argument);
extern text *category_argument(FunctionCallInfo fcinfo, int number);
extern NameSet *set_of_names(text *const *names, int count);
extern NameSet *set_of_list(const List *names);
extern NameSet *set_union(List *sets);
extern bool set_has_name(const NameSet *set, const text *name);
extern bool set_has_category_of(const NameSet *categories, const text *stream);
extern bool set_has_key(const NameSet *set, uint64 key);
extern bool set_has_prefix(const NameSet *set, uint16 prefix);
extern void add_category_topics(TopicSet *topics, const NameSet *categories);

#endif
