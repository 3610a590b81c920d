/*
 * tenant.c
 *		Which part of a stream's name is its tenant.
 *
 * A regular expression says so.  It is matched in the C collation, so that a name has the same
 * tenant on every machine.  The usual patterns only cut the name at a separator, and those are
 * recognized, since the regular expression engine costs as much as reading the event.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "catalog/pg_collation.h"
#include "miscadmin.h"
#include "regex/regex.h"
#include "storage/lmgr.h"
#include "utils/fmgrprotos.h"
#include "utils/inval.h"
#include "utils/memutils.h"

#include "access/tenant.h"
#include "core/arguments.h"
#include "core/extension.h"
#include "core/query.h"
#include "core/text.h"
#include "core/topic.h"

typedef enum Shape
{
	NO_TENANTS,
	AFTER_LAST_SEPARATOR,
	BEFORE_FIRST_SEPARATOR,
	ANY_PATTERN
} Shape;

typedef struct Substring
{
	const char *bytes;
	int length;
} Substring;

static Oid pattern_table;
static bool is_current;
static text *pattern;
static Shape shape;
static char separator;

static void
on_relation_change(Datum arg, Oid relation)
{
	if (!OidIsValid(relation) || relation == pattern_table)
		is_current = false;
}

static void
recognize_shape(void)
{
	char *source = text_to_cstring(pattern);

	shape = ANY_PATTERN;

	/* None of these means anything in a pattern, or is part of a longer character. */
	for (const char *c = "@:/#~_,;=%&!-"; *c != '\0' && shape == ANY_PATTERN; c++)
	{
		char suffix[] = {*c, '(', '[', '^', *c, ']', '+', ')', '$', '\0'};
		char prefix[] = {'^', '(', '[', '^', *c, ']', '+', ')', *c, '\0'};

		separator = *c;
		if (strcmp(source, suffix) == 0)
			shape = AFTER_LAST_SEPARATOR;
		else if (strcmp(source, prefix) == 0)
			shape = BEFORE_FIRST_SEPARATOR;
	}
	pfree(source);
}

/* Read as a system catalog is, since a query in parallel mode may take no other new snapshot. */
static text *
read_pattern(void)
{
	Relation table = table_open(pattern_table, AccessShareLock);
	SysScanDesc scan = systable_beginscan(table, InvalidOid, false, NULL, 0, NULL);
	HeapTuple row = systable_getnext(scan);
	text *found = NULL;
	bool isnull;

	if (HeapTupleIsValid(row))
		found = DatumGetTextPCopy(heap_getattr(row, 1, RelationGetDescr(table), &isnull));
	systable_endscan(scan);
	table_close(table, AccessShareLock);
	return found;
}

static void
load_pattern(void)
{
	Oid table = extension_relation("tenant_pattern");

	if (!OidIsValid(pattern_table))
		CacheRegisterRelcacheCallback(on_relation_change, (Datum) 0);
	pattern_table = table;

	/* A change that arrives from here on clears this again. */
	is_current = true;
	PG_TRY();
	{
		text *found = read_pattern();

		if (pattern != NULL)
			pfree(pattern);
		pattern = NULL;
		shape = NO_TENANTS;
		if (found != NULL)
		{
			pattern =
				memcpy(MemoryContextAlloc(TopMemoryContext, VARSIZE(found)), found, VARSIZE(found));
			recognize_shape();
		}
	}
	PG_CATCH();
	{
		is_current = false;
		PG_RE_THROW();
	}
	PG_END_TRY();
}

bool
store_has_tenants(void)
{
	AcceptInvalidationMessages();
	if (unlikely(!is_current))
		load_pattern();
	return shape != NO_TENANTS;
}

/* The match is NULL if there is none, or if its group took no part in it. */
static text *
match_pattern(const text *stream)
{
	LOCAL_FCINFO(call, 2);
	Datum match;

	InitFunctionCallInfoData(*call, NULL, 2, C_COLLATION_OID, NULL, NULL);
	call->args[0] = (NullableDatum){PointerGetDatum(stream), false};
	call->args[1] = (NullableDatum){PointerGetDatum(pattern), false};
	match = textregexsubstr(call);
	return call->isnull ? NULL : DatumGetTextPP(match);
}

/* The result is empty if there is no tenant.  If it points into a new value, that is "match". */
static Substring
find_tenant(const text *stream, text **match)
{
	const char *name = VARDATA_ANY(stream);
	int length = (int) VARSIZE_ANY_EXHDR(stream);
	const char *cut;

	if (unlikely(!is_current))
		load_pattern();
	switch (shape)
	{
		case NO_TENANTS:
			break;
		case AFTER_LAST_SEPARATOR:
			for (int i = length - 1; i >= 0; i--)
				if (name[i] == separator)
					return (Substring){name + i + 1, length - i - 1};
			break;
		case BEFORE_FIRST_SEPARATOR:
			if ((cut = memchr(name, separator, length)) != NULL)
				return (Substring){name, (int) (cut - name)};
			break;
		case ANY_PATTERN:
			if ((*match = match_pattern(stream)) != NULL)
				return (Substring){VARDATA_ANY(*match), (int) VARSIZE_ANY_EXHDR(*match)};
			break;
	}
	return (Substring){};
}

text *
tenant_of(const text *stream)
{
	text *match = NULL;
	Substring found = find_tenant(stream, &match);

	if (found.length == 0)
		return NULL;
	return match != NULL ? match : cstring_to_text_with_len(found.bytes, found.length);
}

/* Scans call this for each event that they pass over, so it leaves no memory behind. */
bool
stream_has_tenant(const text *stream, const text *tenant)
{
	text *match = NULL;
	Substring found = find_tenant(stream, &match);
	bool is_same = found.length > 0 && found.length == (int) VARSIZE_ANY_EXHDR(tenant) &&
				   memcmp(found.bytes, VARDATA_ANY(tenant), found.length) == 0;

	if (match != NULL)
		pfree(match);
	return is_same;
}

PG_FUNCTION_INFO_V1(es_tenant);
Datum
es_tenant(PG_FUNCTION_ARGS)
{
	text *tenant = tenant_of(PG_GETARG_TEXT_PP(0));

	if (tenant == NULL)
		PG_RETURN_NULL();
	PG_RETURN_TEXT_P(tenant);
}

PG_FUNCTION_INFO_V1(es_enable_tenants);
Datum
es_enable_tenants(PG_FUNCTION_ARGS)
{
	text *wanted = REQUIRED_NAME(0, "pattern");

	PreventCommandIfReadOnly("enable_tenants()");
	if (RE_compile_and_cache(wanted, REG_ADVANCED, C_COLLATION_OID)->re_nsub != 1)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("pattern \"%s\" does not have exactly one group", text_to_cstring(wanted)),
				errhint("Put parentheses around the tenant, as in @([^@]+)$, and write any other "
						"group as (?:...)."));

	LockRelationOid(extension_relation("tenant_pattern"), ShareRowExclusiveLock);
	if (!store_has_tenants())
	{
		store_query("INSERT INTO event_store.tenant_pattern VALUES ($1)", ARG_TEXT(wanted));
		topic_signal_at_end(TOPIC_DEFINITIONS);
	}
	else if (!text_equal(pattern, wanted))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("store has tenants already, by pattern \"%s\"", text_to_cstring(pattern)),
				errhint("Another pattern would hand streams to other tenants. To change it, export "
						"the events into a new store."));
	PG_RETURN_VOID();
}
