/*
 * field_index.c
 *		The indexes that users define, each on one field of the data or the metadata.
 */
#include "postgres.h"

#include "common/string.h"
#include "nodes/value.h"
#include "utils/builtins.h"

#include "core/arguments.h"
#include "index/field_index.h"

enum
{
	COLUMN_LIST,
	COLUMN_NAME,
	COLUMN_PATH,
	COLUMN_CATEGORIES,
	COLUMN_TYPES,
	COLUMN_COUNT
};

static TableSpec stored_indexes = {
	.name = "stored_indexes",
	.column_count = COLUMN_COUNT,
	.nullable_columns = COLUMN_BIT(COLUMN_CATEGORIES) | COLUMN_BIT(COLUMN_TYPES),
	.index_names = {"stored_indexes_by_name"},
};

static FieldIndex *
index_from_row(const TupleTableSlot *row)
{
	FieldIndex *index = palloc(sizeof(FieldIndex));
	int count;
	Datum *path = text_array_elements(row_copy_of(row, COLUMN_PATH), "path", &count);

	*index = (FieldIndex){
		.list = DatumGetInt32(row->tts_values[COLUMN_LIST]),
		.name = TextDatumGetCString(row->tts_values[COLUMN_NAME]),
		.column = count > 0 && strcmp(TextDatumGetCString(path[0]), "metadata") == 0
					  ? FIELD_METADATA
					  : FIELD_DATA,
		.categories = category_set(row_copy_of(row, COLUMN_CATEGORIES), "categories"),
		.types = type_set(row_copy_of(row, COLUMN_TYPES)),
	};
	for (int i = 1; i < count; i++)
		index->keys = lappend(index->keys, makeString(TextDatumGetCString(path[i])));
	return index;
}

List *
field_indexes(Snapshot snapshot)
{
	List *indexes = NIL;
	TableScan scan;
	Table table;

	store_table_open(&table, &stored_indexes, AccessShareLock);
	scan = table_scan_open_with(&table, 0, snapshot, ForwardScanDirection, 0, NULL);
	while (table_scan_next(&scan))
		indexes = lappend(indexes, index_from_row(scan.row));
	table_scan_close(&scan);
	store_table_close(&table);
	return indexes;
}

static bool
is_subset(const NameSet *part, const NameSet *whole)
{
	if (whole == NULL || part == NULL)
		return whole == NULL;
	for (int i = 0; i < part->count; i++)
		if (!set_has_name(whole,
						  cstring_to_text_with_len(part->names[i].bytes, part->names[i].length)))
			return false;
	return true;
}

bool
field_index_covers(const FieldIndex *index, const NameSet *categories, const NameSet *types)
{
	return is_subset(categories, index->categories) && is_subset(types, index->types);
}

/* A subscript below zero counts from the end. */
static bool
find_element(JsonbContainer *array, const char *key, JsonbValue *value)
{
	int64 count = JsonContainerSize(array);
	int64 subscript;
	char *end;

	errno = 0;
	subscript = strtoint(key, &end, 10);
	if (end == key || *end != '\0' || errno != 0 || subscript >= count || -subscript > count)
		return false;
	*value = *getIthJsonbValueFromContainer(
		array, (uint32) (subscript < 0 ? count + subscript : subscript));
	return true;
}

bool
json_find(Jsonb *document, const List *keys, JsonbValue *value)
{
	ListCell *cell;

	JsonbToJsonbValue(document, value);
	foreach(cell, keys)
	{
		const char *key = strVal(lfirst(cell));
		JsonbContainer *container;

		if (value->type != jbvBinary)
			return value->type == jbvNull;
		container = value->val.binary.data;
		if (JsonContainerIsObject(container)
				? getKeyJsonValueFromContainer(container, key, (int) strlen(key), value) == NULL
				: !find_element(container, key, value))
			return false;
	}
	return true;
}
