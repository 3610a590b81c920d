/*
 * children.c
 *		Keeping child tables in step with a reducer's rows.
 *
 * A child function works out a row's child rows from that row alone.  So they need no state of their
 * own: whenever the row is written, those that it has are compared with those that it should have.
 *
 * Deletions come first, from the last table to the first, and then the other writes, from the parent
 * on.  That suits foreign keys to the parent, and to children that are listed earlier.
 */
#include "postgres.h"

#include "access/xact.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "utils/lsyscache.h"
#include "utils/tuplestore.h"

#include "append/append.h"
#include "consumer/running.h"
#include "model/model.h"

typedef struct Child
{
	Model *model;
	Oid function; /* invalid if rows are only ever deleted */
	FmgrInfo *orderings;

	/* An error leaves these in the middle of a call, so they are NULL while one runs. */
	SetExprState *call;
	ExprContext *context;
} Child;

/* Both are lists of PlacedRow. */
typedef struct Changes
{
	List *deletions;
	List *writes;
} Changes;

static void
check_argument(const Model *parent, Oid function)
{
	Oid *arguments;
	int count;

	(void) get_func_signature(function, &arguments, &count);
	if (arguments[0] != parent->table->rd_rel->reltype)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("child function %s does not take a row of table \"%s\"",
					   get_func_name(function), RelationGetRelationName(parent->table)),
				errhint("Its argument is the row that the reducer has returned."));
}

void
children_open(Model *parent, const Projection *projection)
{
	ListCell *cell;

	foreach(cell, projection->children)
	{
		const ChildDefinition *definition = lfirst(cell);
		Child *child = palloc(sizeof(Child));
		PrimaryKey *key;

		if (OidIsValid(definition->function))
			check_argument(parent, definition->function);
		*child = (Child){model_open_child(parent, definition->table), definition->function};
		key = child->model->key;
		child->orderings = palloc(key->count * sizeof(FmgrInfo));
		for (int i = 0; i < key->count; i++)
			fmgr_info(key->columns[i].ordering, &child->orderings[i]);
		parent->children = lappend(parent->children, child);
	}
}

void
children_close(Model *parent)
{
	ListCell *cell;

	foreach(cell, parent->children)
		model_close(((Child *) lfirst(cell))->model);
}

/* A list of Model. */
List *
children_tables(const Model *parent)
{
	List *tables = NIL;
	ListCell *cell;

	foreach(cell, parent->children)
		tables = lappend(tables, ((Child *) lfirst(cell))->model);
	return tables;
}

static void
prepare_call(Child *child)
{
	MemoryContext caller = MemoryContextSwitchTo(child->model->estate->es_query_cxt);
	Param *row = makeNode(Param);
	FuncExpr *call = makeFuncExpr(child->function, child->model->table->rd_rel->reltype,
								  list_make1(row), InvalidOid, InvalidOid, COERCE_EXPLICIT_CALL);

	row->paramkind = PARAM_EXEC;
	row->paramtype = child->model->parent->table->rd_rel->reltype;
	row->paramtypmod = -1;
	call->funcretset = true;
	child->context = CreateStandaloneExprContext();
	child->context->ecxt_param_exec_vals = palloc0(sizeof(ParamExecData));
	child->call = ExecInitTableFunctionResult((Expr *) call, child->context, NULL);
	MemoryContextSwitchTo(caller);
}

/* Like a reducer, the function is called again for the same row, and so may change nothing. */
static Tuplestorestate *
call_function(Child *child, Row parent_row)
{
	RunningCode running = RUNNING_CODE(child->model->consumer, false, InvalidOid);
	const char *outer_reason = appends_forbidden;
	Tuplestorestate *volatile rows;
	SetExprState *call;

	if (child->call == NULL)
		prepare_call(child);
	call = child->call;
	child->call = NULL;
	child->context->ecxt_param_exec_vals[0].value = PointerGetDatum(parent_row);

	/* Only the function's own cache has to outlast the call, and that has its context already. */
	child->context->ecxt_per_query_memory = CurrentMemoryContext;

	running_code = &running;
	appends_forbidden = "from a child function";
	PG_TRY();
	{
		rows = ExecMakeTableFunctionResult(call, child->context,
										   GetPerTupleMemoryContext(child->model->estate),
										   child->model->columns, false);
	}
	PG_FINALLY();
	{
		running_code = running.outer;
		appends_forbidden = outer_reason;
	}
	PG_END_TRY();
	child->call = call;
	return rows;
}

static int
compare_keys(const Child *child, const Datum *a, const Datum *b, int count)
{
	int order = 0;

	for (int i = 0; order == 0 && i < count; i++)
		order = DatumGetInt32(FunctionCall2Coll(
			&child->orderings[i], child->model->key->columns[i].collation, a[i], b[i]));
	return order;
}

static int
compare_rows(const void *a, const void *b, void *arg)
{
	const Child *child = arg;

	return compare_keys(child, ((PlacedRow *) lfirst((const ListCell *) a))->place.key_values,
						((PlacedRow *) lfirst((const ListCell *) b))->place.key_values,
						child->model->key->count);
}

/* Also fills in each row's key values. */
static List *
sorted_by_key(Child *child, List *rows)
{
	const PrimaryKey *key = child->model->key;
	ListCell *cell;

	foreach(cell, rows)
	{
		PlacedRow *placed = lfirst(cell);
		TupleTableSlot *slot = model_deform_row(child->model, placed->row);

		placed->place.key_values = palloc(key->count * sizeof(Datum));
		for (int i = 0; i < key->count; i++)
			placed->place.key_values[i] = slot->tts_values[key->columns[i].attribute];
	}
	if (rows != NIL)
		qsort_interruptible(list_head(rows), list_length(rows), sizeof(ListCell), compare_rows,
							child);
	return rows;
}

static void
refuse_rows(const Child *child, int code, const char *problem, const char *hint)
{
	ereport(ERROR, errcode(code),
			errmsg("child function %s returned %s", get_func_name(child->function), problem),
			errhint("%s", hint));
}

static List *
wanted_rows(Child *child, const Datum *parent_key_values, Row parent_row)
{
	Model *model = child->model;
	Tuplestorestate *returned = call_function(child, parent_row);
	TupleTableSlot *slot = MakeSingleTupleTableSlot(model->columns, &TTSOpsMinimalTuple);
	List *rows = NIL;
	ListCell *cell;

	while (tuplestore_gettupleslot(returned, true, false, slot))
	{
		PlacedRow *wanted = palloc(sizeof(PlacedRow));
		Row row;

		CHECK_FOR_INTERRUPTS();
		slot_getallattrs(slot);
		row = model_form_row(model, slot->tts_values, slot->tts_isnull);
		*wanted =
			(PlacedRow){model, .row = model_complete_row(model, model_deform_row(model, row), row)};
		rows = lappend(rows, wanted);
	}
	ExecDropSingleTupleTableSlot(slot);
	tuplestore_end(returned);

	foreach(cell, sorted_by_key(child, rows))
	{
		if (compare_keys(child, ((PlacedRow *) lfirst(cell))->place.key_values, parent_key_values,
						 model->parent->key->count) != 0)
			refuse_rows(child, ERRCODE_INVALID_PARAMETER_VALUE, "a row of another parent",
						"Start each row's primary key with that of the function's argument.");
		if (cell != list_head(rows) && compare_rows(cell - 1, cell, child) == 0)
			refuse_rows(child, ERRCODE_UNIQUE_VIOLATION, "two rows with the same primary key",
						"Group the rows, or number them WITH ORDINALITY.");
	}
	return rows;
}

/* Both lists are sorted by key. */
static void
add_differences(Changes *changes, Child *child, List *present, List *wanted)
{
	ListCell *old = list_head(present);
	ListCell *new = list_head(wanted);
	List *deletions = NIL;

	while (old != NULL || new != NULL)
	{
		int order = old == NULL ? 1 : new == NULL ? -1 : compare_rows(old, new, child);
		PlacedRow *had = order <= 0 ? lfirst(old) : NULL;
		PlacedRow *needed = order >= 0 ? lfirst(new) : NULL;

		if (needed == NULL)
			deletions = lappend(deletions, had);
		else if (had == NULL || !model_same_columns(child->model, had->row, needed->row, NULL))
		{
			if (had != NULL)
				needed->place = had->place;
			changes->writes = lappend(changes->writes, needed);
		}
		old = had != NULL ? lnext(present, old) : old;
		new = needed != NULL ? lnext(wanted, new) : new;
	}
	changes->deletions = list_concat(deletions, changes->deletions);
}

static Changes
find_changes(Model *parent, const Datum *key_values, Row row)
{
	Changes changes = {NIL, NIL};
	ListCell *cell;

	foreach(cell, parent->children)
	{
		Child *child = lfirst(cell);

		ResetPerTupleExprContext(child->model->estate);
		add_differences(&changes, child,
						sorted_by_key(child, model_fetch_children(child->model, key_values)),
						row != NULL ? wanted_rows(child, key_values, row) : NIL);
	}
	return changes;
}

static void
carry_out(List *rows, bool deletes)
{
	ListCell *cell;

	foreach(cell, rows)
	{
		PlacedRow *placed = lfirst(cell);

		CHECK_FOR_INTERRUPTS();
		if (placed->model->needs_sql)
			CommandCounterIncrement();
		model_write_alone(placed->model, &placed->place, deletes ? NULL : placed->row);
	}
	if (deletes && rows != NIL)
		CommandCounterIncrement();
}

/* Are the key's child rows other than those that this row, or NULL, should have? */
bool
children_differ(Model *parent, const Datum *key_values, Row row)
{
	Changes changes = find_changes(parent, key_values, row);

	return changes.deletions != NIL || changes.writes != NIL;
}

/* For a row that the table has already. */
void
children_write(Model *parent, const Datum *key_values, Row row)
{
	Changes changes = find_changes(parent, key_values, row);

	carry_out(changes.deletions, true);
	carry_out(changes.writes, false);
}

/*
 * Makes the table hold the row, or with NULL no row, at a place that model_fetch has filled in, and
 * makes its children match.  Writing the same place again needs a CommandCounterIncrement in between.
 */
void
model_write(Model *model, RowPlace *place, Row row)
{
	Changes changes = find_changes(model, place->key_values, row);

	carry_out(changes.deletions, true);
	model_write_alone(model, place, row);
	carry_out(changes.writes, false);
}
