/*
 * model.h
 *		The table that a reducer keeps: what its rows must be like, and reading and writing them.
 *
 * A row is passed around as a datum of the table's row type; NULL is no row.
 */
#ifndef MODEL_MODEL_H
#define MODEL_MODEL_H

#include "executor/spi.h"
#include "nodes/execnodes.h"

#include "model/key.h"
#include "model/projection.h"

typedef HeapTupleHeader Row;

typedef enum Statement
{
	STATEMENT_FETCH,
	STATEMENT_COUNT_ALL,	  /* the rows of a fetch, were there no row-level security */
	STATEMENT_FETCH_CHILDREN, /* all rows of a child table that belong to one parent */
	STATEMENT_INSERT,
	STATEMENT_UPDATE,
	STATEMENT_DELETE,
	STATEMENT_COUNT
} Statement;

typedef struct Model
{
	const Consumer *consumer;
	Relation table;
	TupleDesc columns;
	PrimaryKey *key;
	bool is_document;
	Bitmapset *virtual_columns; /* from 0; a Row has their values, but the table stores NULL */
	Bitmapset *domain_columns;	/* from 0; those whose domain has constraints */
	void **domain_caches;		/* by column, for domain_check */
	bool examines_rows;			/* it has checks, generated columns or such domains */

	/*
	 * True if a write can fail or have effects in ways that model_check does not foresee, as through
	 * a unique index or a trigger.  The row is then written after each event, not once per batch.
	 */
	bool writes_show;
	Bitmapset *unique_columns; /* from 0; those that other unique indexes depend on */

	/*
	 * True if the table has triggers, rules, partitions or policies, which only SQL statements honour.
	 * A write may then change any row, so none is cached.
	 */
	bool needs_sql;
	bool has_policies; /* that apply to the projection's owner */
	SPIPlanPtr plans[STATEMENT_COUNT];

	struct Model *parent; /* set if this is a child table */
	List *children;		  /* see children.c */
	List *child_links;	  /* the OIDs of foreign keys from a child's key to its parent's */

	EState *estate;
	ResultRelInfo *target;
	TupleTableSlot *slot;
	ExprState **defaults;
	ExprState **virtual_values;
	Relation key_index;
	IndexScanDesc key_scan;
	TupleTableSlot *fetched;
	ScanKey key_conditions;
} Model;

/* Where a key's row is in the table. */
typedef struct RowPlace
{
	Datum *key_values;
	bool occupied;
	ItemPointerData tid; /* not used with needs_sql */
} RowPlace;

typedef struct PlacedRow
{
	Model *model;
	RowPlace place;
	Row row;
} PlacedRow;

/* model.c.  Call these as the projection's owner.  They leave garbage in the current context. */
extern Model *model_open(const Projection *projection, LOCKMODE lock);
extern Model *model_open_child(Model *parent, Oid table);
extern void model_close(Model *model);
extern Row model_first_row(Model *model, const Datum *key_values);
extern Row model_complete_row(Model *model, TupleTableSlot *slot, Row row);
extern Row model_check(Model *model, Row row, const text *key, const Datum *key_values);
extern Row model_compute_virtual(Model *model, Row row);
extern bool model_same_columns(Model *model, Row a, Row b, const Bitmapset *columns);
extern Row model_form_row(Model *model, Datum *values, bool *nulls);
extern TupleTableSlot *model_deform_row(Model *model, Row row);

/* model_storage.c */
extern Row model_fetch(Model *model, RowPlace *place);
extern List *model_fetch_children(Model *child, const Datum *parent_key_values);
extern void model_write_alone(Model *model, RowPlace *place, Row row);

/* children.c */
extern void children_open(Model *parent, const Projection *projection);
extern void children_close(Model *parent);
extern List *children_tables(const Model *parent);
extern bool children_differ(Model *parent, const Datum *key_values, Row row);
extern void children_write(Model *parent, const Datum *key_values, Row row);
extern void model_write(Model *model, RowPlace *place, Row row);

/* model_sql.c */
extern Row model_fetch_by_sql(Model *model, const Datum *key_values);
extern List *model_fetch_children_by_sql(Model *child, const Datum *parent_key_values);
extern void model_write_by_sql(Model *model, Statement statement, const Datum *key_values, Row row);
extern void model_each_key(Model *model, void (*visit)(text *key, void *arg), void *arg);
extern bool model_is_empty(Model *model);

#endif
