/*
 * digest.c
 *		The digest of an event, and of the log up to a position.
 *
 * docs/audit.md defines the bytes that are hashed.  People keep digests for years, so they depend on
 * no storage format, byte order or setting, and must never change.
 *
 * Each event is hashed on its own, so that its hash can stand in for it once it is deleted.  Blocks
 * are cut by position, so that a digest does not depend on when seals were made, and an event that
 * is removed or inserted disturbs only its own block.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "port/pg_bswap.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/jsonb.h"
#include "utils/memutils.h"

#include "audit/digest.h"
#include "log/encoding.h"

/* Numbers are hashed as they print, which can take gigabytes, so content is hashed in parts. */
#define PART_BYTES (64 * 1024)

struct Hasher
{
	pg_cryptohash_ctx *sha256;
	MemoryContext scratch;
	StringInfoData content;
	int encoding; /* that text is hashed in */
};

Digest
digest_from_datum(Datum value)
{
	bytea *bytes = DatumGetByteaPP(value);
	Digest digest = {};

	if (VARSIZE_ANY_EXHDR(bytes) == sizeof(digest.bytes))
		memcpy(digest.bytes, VARDATA_ANY(bytes), sizeof(digest.bytes));
	return digest;
}

Datum
digest_to_datum(Digest digest)
{
	return PointerGetDatum(cstring_to_text_with_len((char *) digest.bytes, sizeof(digest.bytes)));
}

Hasher *
hasher_create(void)
{
	Hasher *hasher = palloc(sizeof(Hasher));

	hasher->sha256 = pg_cryptohash_create(PG_SHA256);
	hasher->scratch = AllocSetContextCreate(CurrentMemoryContext, "digest", ALLOCSET_DEFAULT_SIZES);
	initStringInfo(&hasher->content);
	hasher->encoding = home_encoding();
	return hasher;
}

void
hasher_free(Hasher *hasher)
{
	pg_cryptohash_free(hasher->sha256);
	MemoryContextDelete(hasher->scratch);
	pfree(hasher->content.data);
	pfree(hasher);
}

static void
check_step(Hasher *hasher, int result)
{
	if (result < 0)
		elog(ERROR, "could not compute a SHA-256 digest: %s", pg_cryptohash_error(hasher->sha256));
}

static void
hash_start(Hasher *hasher)
{
	check_step(hasher, pg_cryptohash_init(hasher->sha256));
}

static void
hash_part(Hasher *hasher, const StringInfoData *part)
{
	check_step(hasher, pg_cryptohash_update(hasher->sha256, (uint8 *) part->data, part->len));
}

static Digest
hash_finish(Hasher *hasher, const StringInfoData *last_part)
{
	Digest digest;

	hash_part(hasher, last_part);
	check_step(hasher, pg_cryptohash_final(hasher->sha256, digest.bytes, sizeof(digest.bytes)));
	return digest;
}

static inline void
put_bytes(StringInfo output, const void *bytes, Size size)
{
	if (unlikely(size >= (Size) (output->maxlen - output->len)))
		enlargeStringInfo(output, (int) size);
	memcpy(output->data + output->len, bytes, size);
	output->len += (int) size;
}

static inline void
put_mark(StringInfo output, char mark)
{
	put_bytes(output, &mark, 1);
}

static inline void
put_int32(StringInfo output, int32 value)
{
	put_bytes(output, &(uint32){pg_hton32(value)}, sizeof(uint32));
}

static inline void
put_int64(StringInfo output, int64 value)
{
	put_bytes(output, &(uint64){pg_hton64(value)}, sizeof(uint64));
}

/* No text in PostgreSQL contains a zero byte. */
static inline void
put_string(StringInfo output, const char *bytes, Size size)
{
	put_bytes(output, bytes, size);
	put_mark(output, '\0');
}

static inline void
put_text(StringInfo output, const text *value)
{
	put_string(output, VARDATA_ANY(value), VARSIZE_ANY_EXHDR(value));
}

static void
put_scalar(StringInfo output, const JsonbValue *value)
{
	if (value->type == jbvString)
	{
		put_mark(output, '"');
		put_string(output, value->val.string.val, value->val.string.len);
	}
	else if (value->type == jbvNumeric)
	{
		char *digits =
			DatumGetCString(DirectFunctionCall1(numeric_out, NumericGetDatum(value->val.numeric)));

		put_mark(output, '#');
		put_string(output, digits, strlen(digits));
		pfree(digits);
	}
	else if (value->type == jbvBool)
		put_mark(output, value->val.boolean ? 't' : 'f');
	else
		put_mark(output, 'n');
}

static void
put_json(Hasher *hasher, struct varlena *json)
{
	static const char brackets[] = {[WJB_BEGIN_ARRAY] = '[',
									[WJB_END_ARRAY] = ']',
									[WJB_BEGIN_OBJECT] = '{',
									[WJB_END_OBJECT] = '}'};
	JsonbIterator *iterator = JsonbIteratorInit(&DatumGetJsonbP(PointerGetDatum(json))->root);
	JsonbIteratorToken token;
	JsonbValue value;
	StringInfo output = &hasher->content;

	while ((token = JsonbIteratorNext(&iterator, &value, false)) != WJB_DONE)
	{
		if (token < WJB_BEGIN_ARRAY)
			put_scalar(output, &value);
		else
			put_mark(output, brackets[token]);
		if (unlikely(output->len >= PART_BYTES))
		{
			CHECK_FOR_INTERRUPTS();
			hash_part(hasher, output);
			resetStringInfo(output);
		}
	}
}

/* As the JSON array that to_jsonb would make of them. */
static void
put_tags(StringInfo output, struct varlena *tags)
{
	Datum *names;
	bool *nulls;
	int count;

	deconstruct_array(DatumGetArrayTypeP(PointerGetDatum(tags)), TEXTOID, -1, false, TYPALIGN_INT,
					  &names, &nulls, &count);
	put_mark(output, '[');
	for (int i = 0; i < count; i++)
	{
		put_mark(output, nulls[i] ? 'n' : '"');
		if (!nulls[i])
			put_text(output, DatumGetTextPP(names[i]));
	}
	put_mark(output, ']');
}

Digest
content_digest(Hasher *hasher, const Event *event)
{
	MemoryContext caller = MemoryContextSwitchTo(hasher->scratch);
	StringInfo output = &hasher->content;

	event = event_at_home(event, hasher->encoding);
	hash_start(hasher);
	output->len = 0;
	put_bytes(output, event->id.data, UUID_LEN);
	put_int64(output, event->recorded_at);
	put_int32(output, event->schema_version);
	put_int32(output, event->flags);
	put_text(output, event->type);
	put_json(hasher, event->data);
	if (event->metadata != NULL)
		put_json(hasher, event->metadata);
	else
		put_mark(output, '-');
	if (event->tags != NULL)
		put_tags(output, event->tags);
	else
		put_mark(output, '-');

	MemoryContextSwitchTo(caller);
	MemoryContextReset(hasher->scratch);
	return hash_finish(hasher, output);
}

void
chain_start(Chain *chain, Digest before)
{
	*chain = (Chain){hasher_create(), .block = -1, .head = before, .head_is_known = true};
	initStringInfo(&chain->entries);
}

void
chain_end(Chain *chain)
{
	hasher_free(chain->hasher);
	pfree(chain->entries.data);
}

Digest
chain_digest(Chain *chain)
{
	if (!chain->head_is_known)
	{
		hash_start(chain->hasher);
		chain->head = hash_finish(chain->hasher, &chain->entries);
	}
	chain->head_is_known = true;
	return chain->head;
}

static inline void
enter_block(Chain *chain, int64 position)
{
	Digest before;

	if (likely(BLOCK_OF(position) == chain->block))
		return;
	before = chain_digest(chain);
	chain->block = BLOCK_OF(position);
	resetStringInfo(&chain->entries);
	put_bytes(&chain->entries, before.bytes, sizeof(before.bytes));
}

void
chain_add(Chain *chain, const Entry *entry)
{
	MemoryContext caller;
	const text *stream;

	if (entry->is_unsealed)
		return;
	caller = MemoryContextSwitchTo(chain->hasher->scratch);
	stream = chain->hasher->encoding == GetDatabaseEncoding() ? entry->stream
															  : text_at_home(entry->stream);
	MemoryContextSwitchTo(caller);
	enter_block(chain, entry->position);
	put_int64(&chain->entries, entry->position);
	put_int64(&chain->entries, entry->version);
	put_text(&chain->entries, stream);
	MemoryContextReset(chain->hasher->scratch);
	put_bytes(&chain->entries, entry->content.bytes, sizeof(entry->content.bytes));
	chain->head_is_known = false;
}

bool
chain_accept_seal(Chain *chain, int64 position, Digest sealed)
{
	bool fits;

	enter_block(chain, position);
	fits = digests_equal(chain_digest(chain), sealed);
	chain->head = sealed;
	return fits;
}
