/*
 * ids.c
 *		Ids for events whose source has ids of its own.
 *
 * Loading a source again must give the same ids, so these rules can never change.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"

#include "core/arguments.h"
#include "core/compat.h"
#include "transfer/ids.h"

/* The server reads other forms too, but an id written in one of them would not come back the same. */
pg_uuid_t *
uuid_or_null(const text *id)
{
	static const char form[] = "00000000-0000-0000-0000-000000000000";
	const char *given = VARDATA_ANY(id);

	if (VARSIZE_ANY_EXHDR(id) != strlen(form))
		return NULL;
	for (size_t i = 0; i < strlen(form); i++)
		if (form[i] == '-' ? given[i] != '-' : !isxdigit((unsigned char) given[i]))
			return NULL;
	return DatumGetUUIDP(DirectFunctionCall1(uuid_in, CStringGetDatum(text_to_cstring(id))));
}

/* A version 8 UUID: the start of the SHA-256 of the two as an array, printed in UTF-8. */
pg_uuid_t *
derived_id(const text *source, const text *id)
{
	ArrayType *array = text_array(list_make2(unconstify(text *, source), unconstify(text *, id)));
	char *printed = OidOutputFunctionCall(F_ARRAY_OUT, PointerGetDatum(array));
	text *bytes = cstring_to_text(pg_server_to_any(printed, (int) strlen(printed), PG_UTF8));
	bytea *digest = DatumGetByteaPP(DirectFunctionCall1(sha256_bytea, PointerGetDatum(bytes)));
	pg_uuid_t *derived = memcpy(palloc(UUID_LEN), VARDATA_ANY(digest), UUID_LEN);

	derived->data[6] = 0x80 | (derived->data[6] & 0x0F); /* the version */
	derived->data[8] = 0x80 | (derived->data[8] & 0x0F); /* the variant */
	return derived;
}

PG_FUNCTION_INFO_V1(es_uuid_or_null);
Datum
es_uuid_or_null(PG_FUNCTION_ARGS)
{
	pg_uuid_t *id = uuid_or_null(PG_GETARG_TEXT_PP(0));

	if (id == NULL)
		PG_RETURN_NULL();
	PG_RETURN_UUID_P(id);
}
