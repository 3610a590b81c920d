/*
 * digest.h
 *		The digest of an event, and of the log up to a position.
 */
#ifndef AUDIT_DIGEST_H
#define AUDIT_DIGEST_H

#include "common/cryptohash.h"
#include "common/sha2.h"
#include "lib/stringinfo.h"

#include "log/event.h"

/* Part of what a digest means, and so fixed for good. */
#define BLOCK_POSITIONS 256
#define BLOCK_OF(position) (((position) - 1) / BLOCK_POSITIONS)

typedef struct Digest
{
	uint8 bytes[PG_SHA256_DIGEST_LENGTH];
} Digest;

static inline bool
digests_equal(Digest a, Digest b)
{
	return memcmp(a.bytes, b.bytes, sizeof(a.bytes)) == 0;
}

/* A value of the wrong length gives zeroes, which match no event. */
extern Digest digest_from_datum(Datum value);
extern Datum digest_to_datum(Digest digest);

typedef struct Hasher Hasher;

extern Hasher *hasher_create(void);
extern void hasher_free(Hasher *hasher);

/* Of the event as stored, but for its place. */
extern Digest content_digest(Hasher *hasher, const Event *event);

/* An event as the log's digest knows it, which is all that is left of a removed one. */
typedef struct Entry
{
	int64 position;
	int64 stream_key;
	int64 version;
	const text *stream;
	Digest content;
	bool is_removed;
	bool is_by_policy; /* if it is removed */
	bool is_redacted;
	bool is_unsealed; /* it is in no digest, and has no content here */
} Entry;

typedef struct Chain
{
	Hasher *hasher;
	int64 block;
	StringInfoData entries; /* the digest before the block, and its entries so far */
	Digest head;
	bool head_is_known;
} Chain;

/* It goes on from the digest at the end of a block, which for an empty log is all zeroes. */
extern void chain_start(Chain *chain, Digest before);
extern void chain_add(Chain *chain, const Entry *entry);
extern Digest chain_digest(Chain *chain);
extern void chain_end(Chain *chain);

/* Whether a seal fits what was added.  Later blocks build on it anyway, so damage shows only once. */
extern bool chain_accept_seal(Chain *chain, int64 position, Digest sealed);

#endif
