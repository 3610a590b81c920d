/*
 * catalog.h
 *		Each backend's copy of what is registered about event types.
 */
#ifndef TYPES_CATALOG_H
#define TYPES_CATALOG_H

#include "datatype/timestamp.h"
#include "nodes/pg_list.h"
#include "utils/array.h"

typedef struct TypeVersion
{
	int32 number;
	struct varlena *validate; /* jsonpath, or NULL */

	/* The upcaster from the version before; all NULL for the first. */
	Name upcast_schema;
	Name upcast_name;
	Name upcast_owner;
	ArrayType *upcast_settings;
	ArrayType *trusted_owners;
	TimestampTz upcast_changed_at; /* or 0 */
} TypeVersion;

typedef struct Protection
{
	List *field;		/* of text, one key each */
	text *subject_path; /* or NULL for the stream's name */
	List *subject_keys;
} Protection;

typedef struct TypeRules
{
	text *type;
	List *rules;
} TypeRules;

#define TYPE_FILTER_BITS 1024

typedef struct RuleIndex
{
	uint64 filter[TYPE_FILTER_BITS / 64]; /* turns most other types away without a search */
	List *types;						  /* of TypeRules, in order of name */
} RuleIndex;

typedef struct Catalog
{
	RuleIndex versions;	   /* of TypeVersion, rising */
	RuleIndex upcasters;   /* those of them that have one */
	RuleIndex protections; /* of Protection */
} Catalog;

/* The caller has locked the events table.  The result holds to the end of the transaction. */
extern const Catalog *catalog_get(void);
extern bool rules_any(const RuleIndex *index, bool (*test)(const List *rules));
extern List *rules_search(const RuleIndex *index, const text *type);

static inline uint32
type_filter_bit(const text *type)
{
	const uint8 *bytes = (const uint8 *) VARDATA_ANY(type);
	uint32 length = VARSIZE_ANY_EXHDR(type);

	return length == 0 ? 0 : (length * 67 + bytes[0] * 17 + bytes[length / 2]) % TYPE_FILTER_BITS;
}

static inline List *
rules_of(const RuleIndex *index, const text *type)
{
	uint32 bit = type_filter_bit(type);

	return (index->filter[bit / 64] >> (bit % 64)) & 1 ? rules_search(index, type) : NIL;
}

#endif
