/*
 * code.h
 *		Calling a projection's functions.
 */
#ifndef MODEL_CODE_H
#define MODEL_CODE_H

#include "core/role.h"
#include "model/call.h"
#include "model/model.h"

/* From code_enter to code_leave, everything runs as the projection's owner. */
typedef struct Code
{
	const Projection *projection;
	Model *model;		   /* NULL for a handler */
	MemoryContext scratch; /* holds results; code_reset empties it */

	RoleSwitch previous_role;
	EState *estate;
	ExprContext *context;
	TupleDesc event_columns;
	PlannedCall reducer_or_handler;
	PlannedCall key_function;
	MemoryContext key_arguments;
} Code;

typedef struct FollowRequest
{
	text *stream;
	bool follow; /* or unfollow */
} FollowRequest;

typedef struct Reduction
{
	Row row;	   /* NULL if the reducer deleted it */
	List *follows; /* of FollowRequest, in the order asked for */
} Reduction;

extern Code *code_enter(const Projection *projection, LOCKMODE table_lock);
extern void code_leave(Code *code);
extern void code_reset(Code *code);

extern List *keys_without_repeats(List *keys);
extern List *code_find_keys(Code *code, const Event *event);
extern Reduction code_reduce(Code *code, Row row, text *key, const Datum *key_values,
							 const Event *event);
extern void code_handle(Code *code, const Event *event);
extern void code_call_reset(const Projection *projection);

#endif
