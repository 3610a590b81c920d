/*
 * field_index.h
 *		The indexes that users define, each on one field of the data or the metadata.
 */
#ifndef INDEX_FIELD_INDEX_H
#define INDEX_FIELD_INDEX_H

#include "utils/jsonb.h"

#include "log/event.h"
#include "log/names.h"

typedef struct FieldIndex
{
	int32 list;
	char *name;
	EventField column; /* FIELD_DATA or FIELD_METADATA */
	List *keys;		   /* of String */
	const NameSet *categories;
	const NameSet *types;
} FieldIndex;

/* All of them, in order of name. */
extern List *field_indexes(Snapshot snapshot);

/* Does it have every event of these categories and types? */
extern bool field_index_covers(const FieldIndex *index, const NameSet *categories,
							   const NameSet *types);

/*
 * What #> finds under the keys, and so whatever -> does.  False if that is nothing.  A JSON null on
 * the way is returned as the value.
 */
extern bool json_find(Jsonb *document, const List *keys, JsonbValue *value);

#endif
