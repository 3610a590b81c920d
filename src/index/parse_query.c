/*
 * parse_query.c
 *		Turning the JSON that read_tagged and append_if take into a query.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "core/arguments.h"
#include "core/json_argument.h"
#include "index/tag_query.h"

/* A null is an empty list. */
static text **
name_list(const JsonbValue *value, const char *name, const char *element, int *count)
{
	JsonbContainer *array = value->type == jbvNull ? NULL : json_require_array(value, name);
	text **names;

	*count = array == NULL ? 0 : (int) JsonContainerSize(array);
	names = palloc(*count * sizeof(text *));
	for (int i = 0; i < *count; i++)
	{
		CHECK_FOR_INTERRUPTS();
		names[i] = checked_name(json_require_text(getIthJsonbValueFromContainer(array, i), element),
								element);
	}
	return names;
}

static void
parse_item_field(void *target, const JsonbValue *key, JsonbValue *value)
{
	QueryItem *item = target;

	if (key_is(key, "tags"))
		item->tags = name_list(value, "tags", "tag", &item->tag_count);
	else if (key_is(key, "types"))
	{
		int count;
		text **types = name_list(value, "types", "type", &count);

		item->types = count > 0 ? set_of_names(types, count) : NULL;
	}
	else
		json_refuse_key(key, "types and tags");
}

static void
parse_item(void *target, const JsonbValue *element)
{
	QueryItem *item = target;

	*item = (QueryItem){};
	json_parse_object(element, parse_item_field, item);
	if (item->types == NULL && item->tag_count == 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("query item has neither types nor tags"),
				errhint("Give it one or both. The query that matches every event is []."));
	if (item->tag_count > MAX_TAGS)
		ereport(
			ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
			errmsg("query item has too many tags: %d", item->tag_count),
			errhint("An event must have all of an item's tags, and has at most %d. To match any "
					"of several tags, give each an item of its own.",
					MAX_TAGS));
}

TagQuery
parse_query(Jsonb *query)
{
	JsonbValue root = json_root(query);
	int count;
	QueryItem *items = json_parse_array(&root, "query", sizeof(QueryItem), parse_item, &count);

	return tag_query(items, count);
}
