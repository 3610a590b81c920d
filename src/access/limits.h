/*
 * limits.h
 *		Setting limits, and keeping them tied to the roles and functions that they name.
 */
#ifndef ACCESS_LIMITS_H
#define ACCESS_LIMITS_H

#include "nodes/nodes.h"
#include "utils/jsonb.h"

/* Keeps the roles that have rows from being renamed or dropped in another database. */
extern void limits_record_roles(void);

/* The first returns what the second needs. */
extern Jsonb *limits_before_command(Node *command);
extern void limits_after_command(Node *command, Jsonb *before);

#endif
