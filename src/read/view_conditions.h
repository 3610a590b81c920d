/*
 * view_conditions.h
 *		Recognizing the conditions that can narrow a scan of the events view.
 */
#ifndef READ_VIEW_CONDITIONS_H
#define READ_VIEW_CONDITIONS_H

#include "nodes/pathnodes.h"

#include "index/field_index.h"
#include "read/view_narrowing.h"

typedef struct Condition
{
	RestrictInfo *clause;
	Subject subject;
	int strategy;
	Expr *value;
	List *keys;				 /* of a field */
	const FieldIndex *index; /* the one that is expected to serve for it */
} Condition;

extern bool is_field(const Node *node, const RelOptInfo *relation, EventField field);
extern Subject subject_of(const Node *node, const RelOptInfo *relation, List **keys);
extern bool is_bound_on_position(const Condition *condition);
extern List *find_conditions(PlannerInfo *root, RelOptInfo *relation, List *clauses);
extern char *condition_label(const Condition *condition);

#endif
