/*
 * fields.h
 *		Taking the values at dotted paths out of a JSON document, and putting them back.
 */
#ifndef CORE_FIELDS_H
#define CORE_FIELDS_H

#include "nodes/pg_list.h"
#include "utils/jsonb.h"

/* The keys of a dotted path, as text.  Raises if it is malformed. */
extern List *path_keys(const text *path, const char *argument);

/* The reverse, below a first key. */
extern text *path_text(const char *first, const List *keys);

/* A tree that can be changed in place.  Its strings and numbers point into the document. */
extern JsonbValue *json_tree(Jsonb *document);

/* The value under these keys, which do not pass through arrays, or NULL. */
extern const JsonbValue *tree_find(JsonbValue *tree, const List *keys);

/* Is there any value, even a null, at a path that passes through arrays as tree_take's does? */
extern bool tree_has(JsonbValue *tree, const List *keys);

/* The same, but a null does not count: would tree_take find anything? */
extern bool tree_has_value(JsonbValue *tree, const List *keys);

/*
 * Leaves nulls, and adds what was there to a list that starts as NULL and stays so if there was
 * nothing.  The finished list says where each value belongs, so putting back needs no definition.
 */
extern void tree_take(JsonbValue *tree, const List *keys, JsonbParseState **taken);
extern void tree_take_where_null(JsonbValue *tree, JsonbValue *pattern, JsonbParseState **taken);
extern Jsonb *taken_finish(JsonbParseState **taken);
extern void tree_put_back(JsonbValue *tree, Jsonb *taken);

#endif
