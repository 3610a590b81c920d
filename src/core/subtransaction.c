/*
 * subtransaction.c
 *		Doing something that may have to be undone.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/resowner.h"

#include "core/subtransaction.h"

/*
 * Runs the work in the given memory context.  It is undone if it raises, and then the error is
 * returned; or if is_wanted, which may be NULL, says afterwards that it is not.
 */
ErrorData *
subtransaction_run(void (*work)(void *arg), bool (*is_wanted)(void *arg), void *arg,
				   MemoryContext context)
{
	MemoryContext caller = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;
	int level PG_USED_FOR_ASSERTS_ONLY = GetCurrentTransactionNestLevel();
	ErrorData *volatile error = NULL;

	BeginInternalSubTransaction(NULL);
	MemoryContextSwitchTo(context);
	PG_TRY();
	{
		work(arg);
		if (is_wanted == NULL || is_wanted(arg))
			ReleaseCurrentSubTransaction();
		else
			RollbackAndReleaseCurrentSubTransaction();
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(caller);
		error = CopyErrorData();
		FlushErrorState();
		RollbackAndReleaseCurrentSubTransaction();
	}
	PG_END_TRY();
	Assert(GetCurrentTransactionNestLevel() == level);
	MemoryContextSwitchTo(caller);
	CurrentResourceOwner = owner;
	return error;
}
