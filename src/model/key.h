/*
 * key.h
 *		A read model's primary key, and its form as text.
 */
#ifndef MODEL_KEY_H
#define MODEL_KEY_H

#include "fmgr.h"
#include "utils/rel.h"

/* A key and a stream's name must fit into one B-tree entry together. */
#define MAX_KEY_BYTES 1500

typedef struct KeyColumn
{
	int attribute; /* in the table, from 0 */
	Oid type;
	Oid base_type;
	int32 modifier;
	Oid equality; /* the operator */
	Oid ordering; /* the function, which returns a sign */
	Oid collation;
	FmgrInfo input;
	FmgrInfo output;
	Oid input_parameter;
} KeyColumn;

typedef struct PrimaryKey
{
	Oid index;
	bool is_plain_text; /* one column, whose value is the key as it stands */
	TupleDesc record;	/* this and the next two are set if there are several columns */
	FmgrInfo record_input;
	FmgrInfo record_output;
	int count;
	KeyColumn columns[FLEXIBLE_ARRAY_MEMBER];
} PrimaryKey;

extern PrimaryKey *primary_key_of(Relation table);
extern void key_check_source(const PrimaryKey *key, Relation table, Oid key_function);
extern text *key_from_values(PrimaryKey *key, const Datum *values);
extern text *key_from_result(PrimaryKey *key, Datum result, bool isnull);
extern text *key_canonical(PrimaryKey *key, text *written);
extern Datum *key_to_values(PrimaryKey *key, text *written);

extern text *exact_text(FmgrInfo *output, Datum value);

#endif
