/*
 * The console's SQL names its parameters as psql does, :'name'. Only the compiled-in files come
 * through here. What a request gives travels beside the statement, and never in it.
 */
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "statement.h"

/* A name keeps the number that it got first, so one cast gives all of its uses a type. */
static int
parameter_number(Statement *statement, const char *name, size_t length)
{
	assert(length < MAX_PARAMETER_NAME);
	for (int i = 0; i < statement->parameter_count; i++)
	{
		if (strncmp(statement->names[i], name, length) == 0 && statement->names[i][length] == '\0')
			return i + 1;
	}
	assert(statement->parameter_count < MAX_PARAMETERS);
	memcpy(statement->names[statement->parameter_count], name, length);
	return ++statement->parameter_count;
}

void
statement_parse(Statement *statement, const char *source)
{
	const char *mark;

	*statement = (Statement){};
	text_add(&statement->sql, "SELECT coalesce(json_agg(result.*), '[]') FROM (\n");
	while ((mark = strstr(source, ":'")) != nullptr)
	{
		const char *name = mark + 2;
		size_t length = strcspn(name, "'");
		char reference[16];

		assert(name[length] == '\'');
		snprintf(reference, sizeof(reference), "$%d", parameter_number(statement, name, length));
		text_add_bytes(&statement->sql, source, mark - source);
		text_add(&statement->sql, reference);
		source = name + length + 1;
	}
	text_add(&statement->sql, source);
	text_add(&statement->sql, ") result");
}

void
statement_free(Statement *statement)
{
	free(statement->sql.data);
}
