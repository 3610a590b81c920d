/*
 * key.c
 *		A read model's primary key, and its form as text.
 *
 * Everywhere but in the read model itself a key is text: one column's usual output, or a record
 * literal for several.  Keys that the primary key holds equal must give the same text, or one row
 * would be folded as two; types for which that cannot be had are refused.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/nbtree.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/regproc.h"
#include "utils/typcache.h"

#include "model/key.h"

static bool
is_string_type(Oid type)
{
	return type == TEXTOID || type == VARCHAROID;
}

/*
 * Do equal values of the column always have the same bytes?  The operator class knows, because
 * B-tree deduplication needs that too.  For numeric and char they do not, but canonical_value makes
 * them.
 */
static bool
equal_values_look_alike(Relation index, int position, const KeyColumn *column)
{
	Oid class_type = index->rd_opcintype[position];
	Oid test =
		get_opfamily_proc(index->rd_opfamily[position], class_type, class_type, BTEQUALIMAGE_PROC);

	if (column->base_type == NUMERICOID)
		return true;
	if (column->base_type == BPCHAROID)
		return get_collation_isdeterministic(column->collation);
	return OidIsValid(test) && DatumGetBool(OidFunctionCall1Coll(test, column->collation,
																 ObjectIdGetDatum(class_type)));
}

static void
describe_column(KeyColumn *column, Relation table, Relation index, int position)
{
	Oid class_type = index->rd_opcintype[position];
	Form_pg_attribute attribute =
		TupleDescAttr(RelationGetDescr(table), index->rd_index->indkey.values[position] - 1);
	Oid function;
	bool is_varlena;

	column->attribute = attribute->attnum - 1;
	column->type = attribute->atttypid;
	column->base_type = getBaseType(column->type);
	column->modifier = attribute->atttypmod;
	column->collation = index->rd_indcollation[position];
	column->equality = get_opfamily_member(index->rd_opfamily[position], class_type, class_type,
										   BTEqualStrategyNumber);
	column->ordering =
		get_opfamily_proc(index->rd_opfamily[position], class_type, class_type, BTORDER_PROC);
	getTypeInputInfo(column->type, &function, &column->input_parameter);
	fmgr_info(function, &column->input);
	getTypeOutputInfo(column->type, &function, &is_varlena);
	fmgr_info(function, &column->output);

	if (attribute->attgenerated || !equal_values_look_alike(index, position, column))
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("column \"%s\" of table \"%s\" cannot be part of a projection's key",
				   NameStr(attribute->attname), RelationGetRelationName(table)),
			attribute->attgenerated
				? errdetail("It is generated.")
				: errdetail("Values of type %s can be equal and yet be written differently.",
							format_type_be(column->type)),
			errhint("Use a plain column of a type such as text, uuid, bigint or date, and let a "
					"key function work out its value."));
}

/* We do not use rd_pkindex, since releases differ on whether it shows a deferrable primary key. */
static Relation
open_primary_index(Relation table)
{
	Relation index = NULL;
	ListCell *cell;

	foreach(cell, RelationGetIndexList(table))
	{
		index = index_open(lfirst_oid(cell), AccessShareLock);
		if (index->rd_index->indisprimary)
			break;
		index_close(index, AccessShareLock);
		index = NULL;
	}
	if (index == NULL || !index->rd_index->indisvalid || !index->rd_index->indimmediate)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("table \"%s\" has no primary key", RelationGetRelationName(table)),
				errhint("A projection keeps one row for each key. Add a primary key that is not "
						"deferrable."));
	if (index->rd_index->indisexclusion)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("primary key of table \"%s\" is WITHOUT OVERLAPS",
					   RelationGetRelationName(table)),
				errhint("A reducer finds its row by equality. Use an ordinary primary key, or a "
						"handler."));
	return index;
}

PrimaryKey *
primary_key_of(Relation table)
{
	Relation index = open_primary_index(table);
	int count = IndexRelationGetNumberOfKeyAttributes(index);
	PrimaryKey *key;

	key = palloc0(offsetof(PrimaryKey, columns) + count * sizeof(KeyColumn));
	key->index = RelationGetRelid(index);
	key->count = count;
	for (int i = 0; i < count; i++)
		describe_column(&key->columns[i], table, index, i);
	index_close(index, NoLock);

	key->is_plain_text =
		count == 1 && is_string_type(key->columns[0].type) && key->columns[0].modifier < 0;
	if (count > 1)
	{
		key->record = CreateTemplateTupleDesc(count);
		for (int i = 0; i < count; i++)
			TupleDescInitEntry(key->record, (AttrNumber) (i + 1), NULL, key->columns[i].type,
							   key->columns[i].modifier, 0);
		BlessTupleDesc(key->record);
		fmgr_info(F_RECORD_IN, &key->record_input);
		fmgr_info(F_RECORD_OUT, &key->record_output);
	}
	return key;
}

static bool
type_fits(const KeyColumn *column, Oid type)
{
	type = getBaseType(type);
	return type == column->base_type ||
		   (is_string_type(type) &&
			(is_string_type(column->base_type) || column->base_type == BPCHAROID));
}

static bool
result_fits(const PrimaryKey *key, Oid function)
{
	TupleDesc columns;
	Oid type;
	int matched = 0;

	if (get_func_result_type(function, &type, &columns) != TYPEFUNC_COMPOSITE)
		return key->count == 1 && type_fits(&key->columns[0], type);
	if (key->count == 1 || columns->natts != key->count)
		return false;
	while (matched < key->count && !TupleDescAttr(columns, matched)->attisdropped &&
		   type_fits(&key->columns[matched], TupleDescAttr(columns, matched)->atttypid))
		matched++;
	return matched == key->count;
}

/* Checks that the key function, or without one a stream's name, gives values for this key. */
void
key_check_source(const PrimaryKey *key, Relation table, Oid key_function)
{
	StringInfoData types;

	if (OidIsValid(key_function) ? result_fits(key, key_function)
								 : key->count == 1 && is_string_type(key->columns[0].base_type))
		return;

	initStringInfo(&types);
	for (int i = 0; i < key->count; i++)
		appendStringInfo(&types, "%s%s", i > 0 ? ", " : "", format_type_be(key->columns[i].type));
	ereport(
		ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		errmsg("%s does not fit the primary key of table \"%s\"",
			   OidIsValid(key_function) ? psprintf("function %s", format_procedure(key_function))
										: "a stream's name",
			   RelationGetRelationName(table)),
		errhint("Give a key function with the signature (event_store.event) RETURNS k or SETOF k, "
				"where k is %s.",
				key->count > 1 ? psprintf("a row of (%s)", types.data) : types.data));
}

/*
 * Prints a key or a row so that it reads back as the same value.  That needs the ISO date style:
 * the others name a time zone by an abbreviation, which can stand for another zone too.
 */
text *
exact_text(FmgrInfo *output, Datum value)
{
	int style = DateStyle;
	char *written;

	DateStyle = USE_ISO_DATES;
	PG_TRY();
	{
		written = OutputFunctionCall(output, value);
	}
	PG_FINALLY();
	{
		DateStyle = style;
	}
	PG_END_TRY();
	return cstring_to_text(written);
}

/*
 * Drops trailing zeros or spaces, which equality ignores, and applies the column's modifier or
 * domain.
 */
static Datum
canonical_value(KeyColumn *column, Datum value)
{
	if (column->base_type == NUMERICOID)
		value = DirectFunctionCall1(numeric_trim_scale, value);
	else if (column->base_type == BPCHAROID)
		value = DirectFunctionCall1(rtrim1, value);

	if (column->modifier >= 0 || column->type != column->base_type)
		value =
			InputFunctionCall(&column->input, text_to_cstring(exact_text(&column->output, value)),
							  column->input_parameter, column->modifier);
	return value;
}

/* Returns the key's text form, which may share memory with the values. */
text *
key_from_values(PrimaryKey *key, const Datum *values)
{
	Datum canonical[INDEX_MAX_KEYS];
	bool nulls[INDEX_MAX_KEYS] = {};
	Datum record;

	if (key->is_plain_text)
		return DatumGetTextPP(values[0]);
	if (key->count == 1)
		return exact_text(&key->columns[0].output, canonical_value(&key->columns[0], values[0]));

	for (int i = 0; i < key->count; i++)
		canonical[i] = canonical_value(&key->columns[i], values[i]);
	record = HeapTupleGetDatum(heap_form_tuple(key->record, canonical, nulls));
	return exact_text(&key->record_output, record);
}

static void
refuse_null_key(void)
{
	ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED), errmsg("key function returned null"),
			errhint("To pass an event over, declare it RETURNS SETOF and return no row."));
}

static void
split_record(const PrimaryKey *key, Datum result, Datum *values)
{
	HeapTupleHeader header = DatumGetHeapTupleHeader(result);
	HeapTupleData record = {.t_len = HeapTupleHeaderGetDatumLength(header), .t_data = header};
	TupleDesc columns =
		lookup_rowtype_tupdesc(HeapTupleHeaderGetTypeId(header), HeapTupleHeaderGetTypMod(header));
	bool nulls[INDEX_MAX_KEYS];

	/* Nothing locks a composite type against being altered while a batch runs. */
	if (columns->natts != key->count)
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("key function returned a row of another type than it declares"));
	heap_deform_tuple(&record, columns, values, nulls);
	for (int i = 0; i < key->count; i++)
	{
		Oid type = TupleDescAttr(columns, i)->atttypid;

		if (nulls[i])
			refuse_null_key();
		if (type != key->columns[i].type && !type_fits(&key->columns[i], type))
			ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
					errmsg("key function returned a row of another type than it declares"));
	}
	ReleaseTupleDesc(columns);
}

static text *
within_limit(text *written)
{
	if (VARSIZE_ANY_EXHDR(written) > MAX_KEY_BYTES)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("key is too long: %zu bytes", (Size) VARSIZE_ANY_EXHDR(written)),
				errhint("A key's text form may have at most %d bytes.", MAX_KEY_BYTES));
	return written;
}

/* Returns the text form of a key that a key function has returned. */
text *
key_from_result(PrimaryKey *key, Datum result, bool isnull)
{
	Datum values[INDEX_MAX_KEYS];

	if (isnull)
		refuse_null_key();
	if (key->count > 1)
		split_record(key, result, values);
	else
		values[0] = result;
	return within_limit(key_from_values(key, values));
}

/* Parses a key into the values of its columns, which may share memory with the text. */
Datum *
key_to_values(PrimaryKey *key, text *written)
{
	Datum *values = palloc(key->count * sizeof(Datum));
	KeyColumn *first = &key->columns[0];

	if (key->is_plain_text)
		values[0] = PointerGetDatum(written);
	else if (key->count == 1)
		values[0] = InputFunctionCall(&first->input, text_to_cstring(written),
									  first->input_parameter, first->modifier);
	else
		split_record(key,
					 InputFunctionCall(&key->record_input, text_to_cstring(written), RECORDOID,
									   key->record->tdtypmod),
					 values);
	return values;
}

/* Returns the one text form of a key that a user has written in any way, as 100 for 100.0. */
text *
key_canonical(PrimaryKey *key, text *written)
{
	return within_limit(key_from_values(key, key_to_values(key, written)));
}
