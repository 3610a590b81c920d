/*
 * copy_hook.c
 *		What only the COPY command knows about the file that is being loaded.
 *
 * The triggers in files.c see neither the command's options nor the lines that COPY rejects.  For a
 * blank line, a title or the wrong delimiter alike, COPY says "missing data for column".  This adds
 * the cause and a hint to such errors, and changes nothing about how the file is read.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "commands/copy.h"
#include "commands/copyfrom_internal.h"
#include "tcop/utility.h"

#include "core/extension.h"
#include "transfer/copy_hook.h"

static ProcessUtility_hook_type next_utility_hook;
static bool header_is_unknown;

bool
copy_row_may_be_header(void)
{
	bool may_be_header = header_is_unknown;

	header_is_unknown = false;
	return may_be_header;
}

/* How many cells the current line would have with this delimiter. */
static int
count_cells(CopyFromState copy, char delimiter)
{
	bool is_quoted = false;
	int count = 1;

	for (const char *next = copy->line_buf.data; *next != '\0'; next++)
		if (*next == copy->opts.quote[0])
			is_quoted = !is_quoted;
		else if (*next == delimiter && !is_quoted)
			count++;
	return count;
}

static void
explain_csv_line(CopyFromState copy)
{
	int columns = list_length(copy->attnumlist);
	int cells = count_cells(copy, copy->opts.delim[0]);

	/* Then the error is a trigger's, and has a hint already. */
	if (cells == columns)
		return;
	if (strspn(copy->line_buf.data, " \t") == (size_t) copy->line_buf.len)
	{
		errdetail("The line is blank.");
		errhint("Remove the file's blank lines, also at its end.");
		return;
	}
	for (const char *other = ";,\t|"; *other != '\0'; other++)
		if (count_cells(copy, *other) > Max(cells, columns / 2))
		{
			errdetail("The line has another delimiter than the command.");
			if (*other == '\t')
				errhint("Give COPY the option DELIMITER e'\\t'.");
			else
				errhint("Give COPY the option DELIMITER '%c'.", *other);
			return;
		}
	errdetail_plural("The line has %d cell, and the command expects %d.",
					 "The line has %d cells, and the command expects %d.", cells, cells, columns);
	errhint("List the file's columns after the view's name. Remove titles and notes, and quote "
			"cells that contain the delimiter.");
}

static void
explain_json_line(CopyFromState copy)
{
	const StringInfoData *line = &copy->line_buf;

	if (count_cells(copy, copy->opts.delim[0]) > 1 || copy->opts.quote[0] == '"')
		errhint("Give COPY the options QUOTE e'\\x01' and DELIMITER e'\\x02', so that it leaves "
				"lines as they are.");
	else if (line->len > 0 && strchr("{[,", line->data[line->len - 1]) != NULL)
		errhint("Put each event on one line, as \"jq -c\" does.");
}

/* COPY does not hand out its state, but gives it to its own error callback. */
static CopyFromState
running_copy(void)
{
	for (ErrorContextCallback *entry = error_context_stack; entry != NULL; entry = entry->previous)
		if (entry->callback == CopyFromErrorCallback)
			return entry->arg;
	return NULL;
}

static void
explain_error(void *is_csv)
{
	CopyFromState copy = running_copy();
	int code = geterrcode();

	if (copy == NULL || !copy->opts.csv_mode)
		return;
	if (!copy->line_buf_valid)
	{
		if (code == ERRCODE_CHARACTER_NOT_IN_REPERTOIRE || code == ERRCODE_UNTRANSLATABLE_CHARACTER)
			errhint("Save the file as UTF-8, or name its encoding, as in ENCODING 'WIN1252'. COPY "
					"cannot read UTF-16.");
		else if (code == ERRCODE_BAD_COPY_FILE_FORMAT)
			errhint("End all lines in the same way, and quote cells that contain a line break.");
	}
	else if (*(bool *) is_csv)
	{
		if (code == ERRCODE_BAD_COPY_FILE_FORMAT)
			explain_csv_line(copy);
	}
	else if (code == ERRCODE_BAD_COPY_FILE_FORMAT || code == ERRCODE_INVALID_TEXT_REPRESENTATION)
		explain_json_line(copy);
}

static bool
copies_into(const Node *statement, const char *view)
{
	const CopyStmt *copy = (const CopyStmt *) statement;

	return IsA(statement, CopyStmt) && copy->is_from &&
		   strcmp(copy->relation->relname, view) == 0 &&
		   RangeVarGetRelid(copy->relation, NoLock, false) == extension_relation_if_any(view);
}

static bool
has_header_option(const CopyStmt *copy)
{
	ListCell *cell;

	foreach(cell, copy->options)
		if (strcmp(lfirst_node(DefElem, cell)->defname, "header") == 0)
			return true;
	return false;
}

static void
process_utility(PlannedStmt *planned, const char *text, bool read_only_tree,
				ProcessUtilityContext context, ParamListInfo parameters,
				QueryEnvironment *environment, DestReceiver *destination,
				QueryCompletion *completion)
{
	Node *statement = planned->utilityStmt;
	bool is_csv = copies_into(statement, "csv_rows");
	ErrorContextCallback explanation = {error_context_stack, explain_error, &is_csv};

	if (!is_csv && !copies_into(statement, "json_lines") && !copies_into(statement, "cloud_events"))
	{
		next_utility_hook(planned, text, read_only_tree, context, parameters, environment,
						  destination, completion);
		return;
	}

	header_is_unknown = is_csv && !has_header_option((CopyStmt *) statement);
	PG_TRY();
	{
		error_context_stack = &explanation;
		next_utility_hook(planned, text, read_only_tree, context, parameters, environment,
						  destination, completion);
	}
	PG_FINALLY();
	{
		header_is_unknown = false;
	}
	PG_END_TRY(); /* which also takes the callback off the stack */
}

void
copy_hook_install(void)
{
	next_utility_hook = ProcessUtility_hook ? ProcessUtility_hook : standard_ProcessUtility;
	ProcessUtility_hook = process_utility;
}
