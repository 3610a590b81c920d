/*
 * Runs statements on a small pool of connections.
 */
#ifndef CONSOLE_DATABASE_H
#define CONSOLE_DATABASE_H

#include "statement.h"
#include "text.h"

typedef enum Outcome
{
	OUTCOME_DONE,
	OUTCOME_FAILED,
	OUTCOME_UNREACHABLE
} Outcome;

extern bool database_open(const char *conninfo, int timeout_seconds);
extern Outcome database_run(const Statement *statement, bool may_write, int client, Text *json);
extern void database_close();

#endif
