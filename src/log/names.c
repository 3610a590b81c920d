/*
 * names.c
 *		Categories, and the sets of names that filters are made of.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "common/hashfn.h"
#include "lib/qunique.h"
#include "miscadmin.h"
#include "utils/builtins.h"

#include "core/arguments.h"
#include "core/text.h"
#include "log/names.h"

/* Up to here, comparing with every name is cheaper than hashing one. */
#define FEW_NAMES 8

/* The hash of hash indexes, which PostgreSQL keeps stable across major versions. */
static HashedName
hashed_name(const char *bytes, int length)
{
	return (HashedName){hash_bytes_extended((const unsigned char *) bytes, length, 0), bytes,
						length};
}

uint64
name_key(const text *name)
{
	return hashed_name(VARDATA_ANY(name), (int) VARSIZE_ANY_EXHDR(name)).key;
}

uint64
category_key(const text *stream)
{
	return hashed_name(VARDATA_ANY(stream), category_length(stream)).key;
}

text *
category_of(const text *stream)
{
	return cstring_to_text_with_len(VARDATA_ANY(stream), category_length(stream));
}

static int
compare_keys(const void *a, const void *b)
{
	uint64 left = ((const HashedName *) a)->key;
	uint64 right = ((const HashedName *) b)->key;

	return (left > right) - (left < right);
}

static int
compare_names(const void *a, const void *b)
{
	const HashedName *left = a;
	const HashedName *right = b;

	if (left->key != right->key)
		return compare_keys(a, b);
	if (left->length != right->length)
		return left->length - right->length;
	return memcmp(left->bytes, right->bytes, left->length);
}

static NameSet *
sort_set(NameSet *set, int count)
{
	qsort(set->names, count, sizeof(HashedName), compare_names);
	set->count = (int) qunique(set->names, count, sizeof(HashedName), compare_names);
	return set;
}

/* The set points into the names. */
NameSet *
set_of_names(text *const *names, int count)
{
	NameSet *set = palloc(offsetof(NameSet, names) + count * sizeof(HashedName));

	for (int i = 0; i < count; i++)
	{
		CHECK_FOR_INTERRUPTS();
		set->names[i] = hashed_name(VARDATA_ANY(names[i]), (int) VARSIZE_ANY_EXHDR(names[i]));
	}
	return sort_set(set, count);
}

/* Takes a list of text, which the set points into.  NIL gives NULL. */
NameSet *
set_of_list(const List *names)
{
	text **array;

	if (names == NIL)
		return NULL;
	array = palloc(list_length(names) * sizeof(text *));
	for (int i = 0; i < list_length(names); i++)
		array[i] = list_nth(names, i);
	return set_of_names(array, list_length(names));
}

NameSet *
set_union(List *sets)
{
	NameSet *all;
	ListCell *cell;
	int count = 0;

	foreach(cell, sets)
		count += ((NameSet *) lfirst(cell))->count;
	all = palloc0(offsetof(NameSet, names) + count * sizeof(HashedName));
	foreach(cell, sets)
	{
		NameSet *set = lfirst(cell);

		memcpy(&all->names[all->count], set->names, set->count * sizeof(HashedName));
		all->count += set->count;
	}
	return sort_set(all, count);
}

/* The set points into the array. */
static NameSet *
name_set(ArrayType *array, const char *argument)
{
	Datum *elements;
	text **names;
	int count;

	if (array == NULL)
		return NULL;
	elements = text_array_elements(array, argument, &count);
	names = palloc(count * sizeof(text *));
	for (int i = 0; i < count; i++)
		names[i] = DatumGetTextPP(elements[i]);
	return set_of_names(names, count);
}

NameSet *
type_set(ArrayType *types)
{
	return name_set(types, "types");
}

NameSet *
category_set(ArrayType *categories, const char *argument)
{
	NameSet *set = name_set(categories, argument);

	for (int i = 0; set != NULL && i < set->count; i++)
	{
		HashedName *name = &set->names[i];

		if (memchr(name->bytes, '-', name->length) != NULL)
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("\"%.*s\" in %s is not a category", name->length, name->bytes, argument),
					errhint("A category is a stream's name up to its first \"-\": that of "
							"\"account-1\" is \"account\"."));
	}
	return set;
}

static bool
set_has(const NameSet *set, const char *bytes, int length)
{
	HashedName sought;

	if (set->count <= FEW_NAMES)
	{
		for (int i = 0; i < set->count; i++)
			if (set->names[i].length == length && memcmp(set->names[i].bytes, bytes, length) == 0)
				return true;
		return false;
	}
	sought = hashed_name(bytes, length);
	return bsearch(&sought, set->names, set->count, sizeof(HashedName), compare_names) != NULL;
}

bool
set_has_name(const NameSet *set, const text *name)
{
	return set == NULL || set_has(set, VARDATA_ANY(name), (int) VARSIZE_ANY_EXHDR(name));
}

bool
set_has_category_of(const NameSet *categories, const text *stream)
{
	return categories == NULL || set_has(categories, VARDATA_ANY(stream), category_length(stream));
}

bool
set_has_key(const NameSet *set, uint64 key)
{
	HashedName sought = {.key = key};

	return set == NULL ||
		   bsearch(&sought, set->names, set->count, sizeof(HashedName), compare_keys) != NULL;
}

static int
compare_prefixes(const void *a, const void *b)
{
	return (int) *(const uint16 *) a - (int) KEY_PREFIX(((const HashedName *) b)->key);
}

bool
set_has_prefix(const NameSet *set, uint16 prefix)
{
	return set == NULL ||
		   bsearch(&prefix, set->names, set->count, sizeof(HashedName), compare_prefixes) != NULL;
}

/* Adds the topics that are signalled when the feed of these categories may have grown. */
void
add_category_topics(TopicSet *topics, const NameSet *categories)
{
	if (categories == NULL)
		topic_set_add(topics, TOPIC_ANY_APPEND);
	for (int i = 0; categories != NULL && i < categories->count; i++)
		topic_set_add(topics, TOPIC_CATEGORY(categories->names[i].key));
}

PG_FUNCTION_INFO_V1(es_category);
Datum
es_category(PG_FUNCTION_ARGS)
{
	PG_RETURN_TEXT_P(category_of(PG_GETARG_TEXT_PP(0)));
}

PG_FUNCTION_INFO_V1(es_name_key);
Datum
es_name_key(PG_FUNCTION_ARGS)
{
	PG_RETURN_INT64((int64) name_key(PG_GETARG_TEXT_PP(0)));
}

PG_FUNCTION_INFO_V1(es_category_key);
Datum
es_category_key(PG_FUNCTION_ARGS)
{
	PG_RETURN_INT64((int64) category_key(PG_GETARG_TEXT_PP(0)));
}

text *
category_argument(FunctionCallInfo fcinfo, int number)
{
	text *category = REQUIRED_NAME(number, "category");
	Datum element = PointerGetDatum(category);

	(void) category_set(construct_array(&element, 1, TEXTOID, -1, false, TYPALIGN_INT), "category");
	return category;
}
