/*
 * arguments.c
 *		Turning the arguments of create_projection into a definition.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "core/arguments.h"
#include "core/role.h"
#include "projection/definition.h"

enum
{
	ARGUMENT_NAME,
	ARGUMENT_REDUCER,
	ARGUMENT_HANDLER,
	ARGUMENT_CATEGORIES,
	ARGUMENT_TYPES,
	ARGUMENT_KEY,
	ARGUMENT_FOLLOWS,
	ARGUMENT_MODE,
	ARGUMENT_REVISION,
	ARGUMENT_PARTITIONS,
	ARGUMENT_ON_ERROR,
	ARGUMENT_SNAPSHOT_EVERY,
	ARGUMENT_AFTER,
	ARGUMENT_RESET,
	ARGUMENT_REPLAY,
	ARGUMENT_CHILDREN,
};

static void
refuse_if(bool wrong, const char *problem, const char *hint)
{
	if (wrong)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg_internal("%s", problem),
				errhint("%s", hint));
}

static int
choice_argument(const text *value, const char *name, const char *const *choices, int count)
{
	StringInfoData listed;

	initStringInfo(&listed);
	for (int i = 0; i < count; i++)
	{
		if (strcmp(text_to_cstring(value), choices[i]) == 0)
			return i;
		appendStringInfo(&listed, "%s'%s'",
						 i == 0			 ? ""
						 : i < count - 1 ? ", "
										 : " or ",
						 choices[i]);
	}
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("unknown %s \"%s\"", name, text_to_cstring(value)),
			errhint("Use %s.", listed.data));
}

static int
positive(int value, const char *name)
{
	refuse_if(value < 1, psprintf("%s must be at least 1", name),
			  "Leave it out to get the default.");
	return value;
}

static ArrayType *
categories_read_by(const Projection *projection)
{
	if (projection->category_names == NULL || projection->follow_names == NULL)
		return projection->category_names;
	return DatumGetArrayTypeP(query_value(
		store_query("SELECT $1 || $2", ARG_POINTER(TEXTARRAYOID, projection->category_names),
					ARG_POINTER(TEXTARRAYOID, projection->follow_names)),
		0, 0));
}

static void
check_combination(const Projection *projection)
{
	bool handles = projection_has(projection, FUNCTION_HANDLER);
	bool by_stream = projection_is_by_stream(projection);

	refuse_if(handles == projection_has(projection, FUNCTION_REDUCER),
			  "a projection needs either a reducer or a handler",
			  "A reducer keeps one row for each key; a handler does whatever it likes.");
	refuse_if(handles && !by_stream, "a handler takes neither a key function nor follows",
			  "Widen its categories, and look up what it needs in the handler.");
	refuse_if(!handles && projection_has(projection, FUNCTION_RESET),
			  "only a handler takes a reset", "The store rebuilds a reducer's rows by itself.");
	refuse_if(
		projection->mode != MODE_ASYNC && !by_stream,
		psprintf("a projection in mode '%s' is keyed by stream only", mode_names[projection->mode]),
		"Use mode 'async' for a key function or follows.");
	refuse_if(projection->mode != MODE_ASYNC && projection->consumer->partitions > 1,
			  "only a projection in mode 'async' has partitions", "Leave partitions out.");
	refuse_if(projection->mode == MODE_LIVE && handles, "a live projection needs a reducer",
			  "It stores nothing, so a handler would never be called.");
	refuse_if(projection->snapshot_every > 0 && (handles || !by_stream),
			  "snapshots are only for reducers that are keyed by stream",
			  "Leave snapshot_every out.");
	refuse_if(projection->children != NIL && (handles || projection->mode == MODE_LIVE),
			  "only a reducer that stores its rows has children", "Leave children out.");
}

static List *
children_argument(FunctionCallInfo fcinfo)
{
	ArrayType *names = OPTIONAL_ARRAY(ARGUMENT_CHILDREN);
	int count = 0;
	Datum *elements = names != NULL ? text_array_elements(names, "children", &count) : NULL;
	List *children = NIL;
	List *tables = NIL;

	if (count > MAX_CHILDREN)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("cannot have %d children", count), errhint("Use at most %d.", MAX_CHILDREN));
	for (int i = 0; i < count; i++)
	{
		Oid function = function_named(DatumGetTextPP(elements[i]), FUNCTION_CHILD);
		Oid table = function_table(function);
		ChildDefinition *child = palloc(sizeof(ChildDefinition));

		refuse_if(list_member_oid(tables, table), "two child functions return the same table",
				  "Join them into one with UNION ALL.");
		*child = (ChildDefinition){signature_to_store(function), table_name_to_store(table)};
		children = lappend(children, child);
		tables = lappend_oid(tables, table);
	}
	return children;
}

/* By default, whatever can be replayed is. */
bool
projection_replay_argument(FunctionCallInfo fcinfo, const Projection *projection)
{
	if (!PG_ARGISNULL(ARGUMENT_REPLAY))
		return PG_GETARG_BOOL(ARGUMENT_REPLAY);
	return !projection_has(projection, FUNCTION_HANDLER) ||
		   projection_has(projection, FUNCTION_RESET);
}

int32
projection_revision_argument(FunctionCallInfo fcinfo)
{
	return positive(REQUIRED_INT32(ARGUMENT_REVISION, "revision"), "revision");
}

Projection *
projection_from_arguments(FunctionCallInfo fcinfo)
{
	static const char *const on_error[] = {"park", "stop"};
	static const int function_arguments[] = {ARGUMENT_REDUCER, ARGUMENT_HANDLER, ARGUMENT_KEY,
											 ARGUMENT_RESET};
	Projection *projection = palloc0(sizeof(Projection));
	Consumer *consumer = projection->consumer = palloc0(sizeof(Consumer));

	projection->revision = projection_revision_argument(fcinfo);
	projection->mode = choice_argument(REQUIRED_TEXT(ARGUMENT_MODE, "mode"), "mode", mode_names,
									   lengthof(mode_names));
	projection->parks = choice_argument(REQUIRED_TEXT(ARGUMENT_ON_ERROR, "on_error"), "on_error",
										on_error, lengthof(on_error)) == 0;
	if (!PG_ARGISNULL(ARGUMENT_SNAPSHOT_EVERY))
		projection->snapshot_every =
			positive(PG_GETARG_INT32(ARGUMENT_SNAPSHOT_EVERY), "snapshot_every");
	projection->category_names = filter_argument(fcinfo, ARGUMENT_CATEGORIES, "categories");
	projection->follow_names = filter_argument(fcinfo, ARGUMENT_FOLLOWS, "follows");
	(void) category_set(projection->follow_names, "follows");
	projection->children = children_argument(fcinfo);
	projection->owner_name = GetUserNameFromId(GetUserId(), false);
	projection->settings = role_capture_settings();
	for (int role = 0; role < FUNCTION_ROLE_COUNT; role++)
		if (!PG_ARGISNULL(function_arguments[role]))
		{
			projection->functions[role] =
				function_named(PG_GETARG_TEXT_PP(function_arguments[role]), role);
			projection->signatures[role] = signature_to_store(projection->functions[role]);
		}

	consumer->name = REQUIRED_NAME(ARGUMENT_NAME, "name");
	consumer->category_names = categories_read_by(projection);
	consumer->type_names = filter_argument(fcinfo, ARGUMENT_TYPES, "types");
	consumer->partitions = partitions_argument(fcinfo, ARGUMENT_PARTITIONS);
	consumer->start_after = REQUIRED_COUNT(ARGUMENT_AFTER, "after");
	check_combination(projection);
	return projection;
}
