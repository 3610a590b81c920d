/*
 * shortcuts.h
 *		Faster ways to evaluate the parts that most reducers are made of.
 *
 * A shortcut gives the same result as the expression that it stands for, or raises the same error.
 */
#ifndef MODEL_SHORTCUTS_H
#define MODEL_SHORTCUTS_H

#include "executor/execExpr.h"

/* Returns a node tree for shortcuts_compile, which may be kept for as long as the expression. */
extern List *shortcuts_plan(Expr *expression);
extern ExprState *shortcuts_compile(const List *plan);

/* shortcut_field.c: a text or a cast of it, taken from constant keys in a jsonb variable. */
extern bool field_shortcut_fits(Node *node);
extern void field_shortcut_compile(Node *node, ExprEvalStep *step);

/* shortcut_object.c: jsonb_build_object with constant keys. */
extern bool object_shortcut_fits(Node *node);
extern void object_shortcut_compile(Node *node, ExprEvalStep *step, ParamListInfo shortcuts);

#endif
