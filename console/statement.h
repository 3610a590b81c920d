/*
 * Turns a file of queries/ or actions/ into a statement with numbered parameters.
 */
#ifndef CONSOLE_STATEMENT_H
#define CONSOLE_STATEMENT_H

#include "text.h"

constexpr int MAX_PARAMETERS = 16;
constexpr int MAX_PARAMETER_NAME = 32;

typedef struct Statement
{
	Text sql; /* returns one value: the file's rows as a JSON array */
	int parameter_count;
	char names[MAX_PARAMETERS][MAX_PARAMETER_NAME];
	const char *values[MAX_PARAMETERS]; /* null until the caller sets them */
} Statement;

extern void statement_parse(Statement *statement, const char *source);
extern void statement_free(Statement *statement);

#endif
