/*
 * running.c
 *		The projections whose code this backend is in the middle of.
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "consumer/running.h"

const RunningCode *running_code;

/* The batch that called the code would go on with a definition and a checkpoint that are gone. */
void
require_not_running(int32 consumer, const text *name)
{
	for (const RunningCode *code = running_code; code != NULL; code = code->outer)
		if (code->identity == consumer)
			ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					errmsg("projection \"%s\" cannot be changed by its own code",
						   text_to_cstring(name)),
					errhint("Make the call from a session, or from another projection's handler."));
}
