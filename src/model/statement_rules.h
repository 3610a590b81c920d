/*
 * statement_rules.h
 *		The rules for statements that a projection's code runs.
 */
#ifndef MODEL_STATEMENT_RULES_H
#define MODEL_STATEMENT_RULES_H

extern void statement_rules_install(void);

#endif
