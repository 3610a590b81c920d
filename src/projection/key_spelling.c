/*
 * key_spelling.c
 *		Finding a parked key by its value, however the caller writes it.
 */
#include "postgres.h"

#include "consumer/failure.h"
#include "core/subtransaction.h"
#include "model/code.h"
#include "projection/definition.h"
#include "projection/key_spelling.h"

typedef struct Spelling
{
	Projection *projection;
	text *key;
} Spelling;

/* This needs none of the projection's functions, which may be what is broken. */
static void
respell(void *arg)
{
	Spelling *spelling = arg;
	Projection *projection = projection_without_code(spelling->projection);
	RoleSwitch previous = role_become(projection->owner, projection->settings);
	Model *model = model_open(projection, AccessShareLock);

	spelling->key = key_canonical(model->key, spelling->key);
	model_close(model);
	role_restore(previous);
}

/* Rolling back frees the table's lock, which a caller that goes on to wait must not hold. */
static bool
is_never_kept(void *arg)
{
	return false;
}

/*
 * An event whose key function failed is parked under its stream's name.  So text that is parked as it
 * stands, or is no value of the key's type, is left alone.
 */
static text *
spelling_of_key(Consumer *consumer, text *key)
{
	Spelling spelling = {projection_read(consumer), key};
	ErrorData *error;

	if (!projection_has(spelling.projection, FUNCTION_KEY) ||
		store_query("SELECT FROM event_store.parked_keys WHERE consumer = $1 AND key = $2 LIMIT 1",
					ARG_INT4(consumer->id), ARG_TEXT(key))
				.count > 0)
		return key;
	error = subtransaction_run(respell, is_never_kept, &spelling, CurrentMemoryContext);
	rethrow_if_passing(error);
	return spelling.key;
}

void
key_spelling_install(void)
{
	consumer_key_hook = spelling_of_key;
}
