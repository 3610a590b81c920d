/*
 * view_conditions.c
 *		Recognizing the conditions that can narrow a scan of the events view.
 */
#include "postgres.h"

#include "catalog/pg_opfamily.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/restrictinfo.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/typcache.h"

#include "core/compat.h"
#include "core/extension.h"
#include "read/stream_prefix.h"
#include "read/view_conditions.h"

/* An operator or a function with two arguments. */
typedef struct Call
{
	Oid function; /* invalid if the expression is neither */
	Oid collation;
	Node *left;
	Node *right;
} Call;

static const Node *
unlabelled(const Node *node)
{
	while (IsA(node, RelabelType))
		node = (const Node *) ((const RelabelType *) node)->arg;
	return node;
}

static Call
call_of(const Node *node)
{
	const OpExpr *by_operator = (const OpExpr *) node;
	const FuncExpr *by_name = (const FuncExpr *) node;

	if (IsA(node, OpExpr) && list_length(by_operator->args) == 2)
		return (Call){get_opcode(by_operator->opno), by_operator->inputcollid,
					  linitial(by_operator->args), lsecond(by_operator->args)};
	if (IsA(node, FuncExpr) && list_length(by_name->args) == 2)
		return (Call){by_name->funcid, by_name->inputcollid, linitial(by_name->args),
					  lsecond(by_name->args)};
	return (Call){InvalidOid};
}

bool
is_field(const Node *node, const RelOptInfo *relation, EventField field)
{
	const Var *var = (const Var *) node;

	return IsA(node, Var) && var->varno == (int) relation->relid && var->varlevelsup == 0 &&
		   var->varattno == field + 1;
}

static bool
is_call_of(const Node *node, const char *own_function)
{
	const FuncExpr *call = (const FuncExpr *) node;

	return IsA(node, FuncExpr) &&
		   get_func_namespace(call->funcid) == get_rel_namespace(extension_relation("events")) &&
		   strcmp(get_func_name(call->funcid), own_function) == 0;
}

static bool
is_call_on_stream(const Node *node, const char *own_function, const RelOptInfo *relation)
{
	const FuncExpr *call = (const FuncExpr *) node;

	return is_call_of(node, own_function) && list_length(call->args) == 1 &&
		   is_field(linitial(call->args), relation, FIELD_STREAM);
}

/* The elements of a constant, or the constant itself.  NULLs are left out. */
static List *
strings_of(const Const *constant)
{
	List *strings = NIL;
	ArrayIterator elements;
	Datum element;
	bool isnull;

	if (constant->constisnull)
		return NIL;
	if (!type_is_array(getBaseType(constant->consttype)))
		return list_make1(makeString(TextDatumGetCString(constant->constvalue)));
	elements = array_create_iterator(DatumGetArrayTypeP(constant->constvalue), 0, NULL);
	while (array_iterate(elements, &element, &isnull))
		if (!isnull)
			strings = lappend(strings, makeString(TextDatumGetCString(element)));
	return strings;
}

/* A path with a NULL in it gives NULL, which equals nothing, so any narrowing is right for it. */
static Subject
path_of(const Node *node, const RelOptInfo *relation, List **keys)
{
	Subject subject;
	Call call;

	check_stack_depth();
	if (is_field(node, relation, FIELD_DATA))
		return SUBJECT_DATA;
	if (is_field(node, relation, FIELD_METADATA))
		return SUBJECT_METADATA;

	call = call_of(node);
	if ((call.function != F_JSONB_OBJECT_FIELD && call.function != F_JSONB_OBJECT_FIELD_TEXT &&
		 call.function != F_JSONB_EXTRACT_PATH && call.function != F_JSONB_EXTRACT_PATH_TEXT) ||
		!IsA(call.right, Const))
		return SUBJECT_COUNT;
	subject = path_of(call.left, relation, keys);
	*keys = list_concat(*keys, strings_of((Const *) call.right));
	return subject;
}

/* SUBJECT_COUNT if it is none that can be compared with a value. */
Subject
subject_of(const Node *node, const RelOptInfo *relation, List **keys)
{
	*keys = NIL;
	node = unlabelled(node);
	return is_field(node, relation, FIELD_POSITION)		   ? SUBJECT_POSITION
		   : is_field(node, relation, FIELD_VERSION)	   ? SUBJECT_VERSION
		   : is_field(node, relation, FIELD_STREAM)		   ? SUBJECT_STREAM
		   : is_field(node, relation, FIELD_TYPE)		   ? SUBJECT_TYPE
		   : is_field(node, relation, FIELD_ID)			   ? SUBJECT_ID
		   : is_field(node, relation, FIELD_RECORDED_AT)   ? SUBJECT_RECORDED_AT
		   : is_call_on_stream(node, "category", relation) ? SUBJECT_CATEGORY
		   : is_call_on_stream(node, "tenant", relation)   ? SUBJECT_TENANT
														   : path_of(node, relation, keys);
}

static bool
compares_bytes(Oid collation)
{
	return OidIsValid(collation) && get_collation_isdeterministic(collation);
}

/* The strategy by which the cursor can stand in for the operator, or InvalidStrategy. */
static int
strategy_of(Subject subject, Oid comparison, Oid collation)
{
	Oid function;

	if (subject == SUBJECT_COUNT || !OidIsValid(comparison))
		return InvalidStrategy;
	if (subject == SUBJECT_POSITION || subject == SUBJECT_VERSION)
		return get_op_opfamily_strategy(comparison, INTEGER_BTREE_FAM_OID);
	if (subject == SUBJECT_RECORDED_AT)
		return get_op_opfamily_strategy(
			comparison, lookup_type_cache(TIMESTAMPTZOID, TYPECACHE_BTREE_OPFAMILY)->btree_opf);
	function = get_opcode(comparison);
	return function == F_UUID_EQ || function == F_JSONB_EQ ||
				   (function == F_TEXTEQ && compares_bytes(collation))
			   ? BTEqualStrategyNumber
			   : InvalidStrategy;
}

static bool
set_match(Condition *condition, Subject subject, int strategy, Node *value)
{
	condition->subject = subject;
	condition->strategy = strategy;
	condition->value = (Expr *) value;
	return strategy != InvalidStrategy;
}

static bool
match_comparison(const OpExpr *test, const RelOptInfo *relation, Condition *condition)
{
	bool is_reversed =
		subject_of(linitial(test->args), relation, &condition->keys) == SUBJECT_COUNT;
	Subject subject =
		subject_of(list_nth(test->args, is_reversed ? 1 : 0), relation, &condition->keys);
	Oid comparison = is_reversed ? get_commutator(test->opno) : test->opno;

	return set_match(condition, subject, strategy_of(subject, comparison, test->inputcollid),
					 list_nth(test->args, is_reversed ? 0 : 1));
}

static bool
match_membership(const ScalarArrayOpExpr *test, const RelOptInfo *relation, Condition *condition)
{
	bool is_of_tags = is_field(unlabelled(lsecond(test->args)), relation, FIELD_TAGS);
	Subject subject =
		is_of_tags ? SUBJECT_TAGS : subject_of(linitial(test->args), relation, &condition->keys);

	if (!test->useOr || subject == SUBJECT_VERSION || subject == SUBJECT_RECORDED_AT ||
		strategy_of(subject, test->opno, test->inputcollid) != BTEqualStrategyNumber)
		return false;
	return is_of_tags ? set_match(condition, subject, BTEqualStrategyNumber, linitial(test->args))
					  : set_match(condition, subject, STRATEGY_ANY, lsecond(test->args));
}

static bool
match_tags_or_prefix(Call call, const RelOptInfo *relation, Condition *condition)
{
	int of_tags = call.function == F_ARRAYOVERLAP ? STRATEGY_ANY : STRATEGY_ALL;

	if (!OidIsValid(call.function) || !compares_bytes(call.collation))
		return false;
	if ((call.function == F_ARRAYCONTAINS || call.function == F_ARRAYOVERLAP) &&
		is_field(unlabelled(call.left), relation, FIELD_TAGS))
		return set_match(condition, SUBJECT_TAGS, of_tags, call.right);
	if ((call.function == F_ARRAYCONTAINED || call.function == F_ARRAYOVERLAP) &&
		is_field(unlabelled(call.right), relation, FIELD_TAGS))
		return set_match(condition, SUBJECT_TAGS, of_tags, call.left);
	if ((call.function == F_TEXTLIKE || call.function == F_STARTS_WITH) &&
		is_field(unlabelled(call.left), relation, FIELD_STREAM))
		return set_match(condition, SUBJECT_STREAM_PREFIX,
						 call.function == F_TEXTLIKE ? STRATEGY_LIKE : BTEqualStrategyNumber,
						 call.right);
	return false;
}

static bool
match_clause(const Node *clause, const RelOptInfo *relation, Condition *condition)
{
	Call call = call_of(clause);

	if (IsA(clause, ScalarArrayOpExpr))
		return match_membership((const ScalarArrayOpExpr *) clause, relation, condition);
	return match_tags_or_prefix(call, relation, condition) ||
		   (IsA(clause, OpExpr) && OidIsValid(call.function) &&
			match_comparison((const OpExpr *) clause, relation, condition));
}

/* Puts their arguments in the place of the calls that ask the feed for a position. */
static Node *
without_feed_calls(Node *node, void *context)
{
	if (node != NULL && (is_call_of(node, "head") || is_call_of(node, "position_at")))
		return without_feed_calls((Node *) ((FuncExpr *) node)->args, context);
	return expression_tree_mutator(node, without_feed_calls, context);
}

bool
is_bound_on_position(const Condition *condition)
{
	return condition->subject == SUBJECT_POSITION && condition->strategy != STRATEGY_ANY;
}

/*
 * head and position_at are volatile only because they take a snapshot of their own.  Asking them
 * once is what the query means, provided that the executor does not ask again.
 */
static bool
has_one_value_for_scan(const Condition *condition)
{
	Node *value = (Node *) condition->value;

	return !contain_volatile_functions(value) ||
		   (is_bound_on_position(condition) &&
			!contain_volatile_functions(without_feed_calls(value, NULL)));
}

/* NULL unless it is a constant. */
static text *
known_prefix(const Condition *condition)
{
	const Const *value = (const Const *) condition->value;

	if (condition->subject != SUBJECT_STREAM_PREFIX || !IsA(value, Const) || value->constisnull)
		return NULL;
	return prefix_of(DatumGetTextPP(value->constvalue), condition->strategy == STRATEGY_LIKE);
}

/* Does the condition keep to these types or categories, or may it once its value is known? */
static bool
may_keep_within(const Condition *condition, Subject subject, const NameSet *names)
{
	text *prefix = known_prefix(condition);
	ListCell *cell;

	if (subject == SUBJECT_CATEGORY && condition->subject == SUBJECT_STREAM_PREFIX)
		return prefix == NULL ||
			   (prefix_has_category(prefix) && set_has_category_of(names, prefix));
	if (condition->subject != subject)
		return false;
	if (IsA(condition->value, Const))
		foreach(cell, strings_of((Const *) condition->value))
			if (!set_has_name(names, cstring_to_text(strVal(lfirst(cell)))))
				return false;
	return true;
}

static bool
any_may_keep_within(List *conditions, Subject subject, const NameSet *names)
{
	ListCell *cell;

	foreach(cell, conditions)
		if (names == NULL || may_keep_within(lfirst(cell), subject, names))
			return true;
	return false;
}

static const FieldIndex *
index_for(const Condition *field, List *conditions)
{
	ListCell *cell;

	foreach(cell, field_indexes(SnapshotSelf))
	{
		const FieldIndex *index = lfirst(cell);

		if (index->column == (field->subject == SUBJECT_DATA ? FIELD_DATA : FIELD_METADATA) &&
			equal(index->keys, field->keys) &&
			any_may_keep_within(conditions, SUBJECT_CATEGORY, index->categories) &&
			any_may_keep_within(conditions, SUBJECT_TYPE, index->types))
			return index;
	}
	return NULL;
}

static bool
is_of_use(Condition *condition, List *conditions)
{
	text *prefix = known_prefix(condition);

	if (condition->subject != SUBJECT_DATA && condition->subject != SUBJECT_METADATA)
		return prefix == NULL || VARSIZE_ANY_EXHDR(prefix) > 0;
	condition->index = index_for(condition, conditions);
	return condition->index != NULL;
}

List *
find_conditions(PlannerInfo *root, RelOptInfo *relation, List *clauses)
{
	List *matched = NIL;
	List *useful = NIL;
	ListCell *cell;

	foreach(cell, clauses)
	{
		Condition *condition = palloc0(sizeof(Condition));
		RestrictInfo *clause = condition->clause = lfirst(cell);

		if (!clause->pseudoconstant && restriction_is_securely_promotable(clause, relation) &&
			match_clause((Node *) clause->clause, relation, condition) &&
			!bms_is_member((int) relation->relid, pull_varnos(root, (Node *) condition->value)) &&
			has_one_value_for_scan(condition))
			matched = lappend(matched, condition);
	}
	foreach(cell, matched)
		if (is_of_use(lfirst(cell), matched))
			useful = lappend(useful, lfirst(cell));
	return useful;
}

char *
condition_label(const Condition *condition)
{
	static const char *const names[] = {
		[SUBJECT_POSITION] = "position",
		[SUBJECT_VERSION] = "version",
		[SUBJECT_STREAM] = "stream",
		[SUBJECT_CATEGORY] = "category",
		[SUBJECT_TENANT] = "tenant",
		[SUBJECT_TYPE] = "type",
		[SUBJECT_ID] = "id",
		[SUBJECT_RECORDED_AT] = "recorded_at",
		[SUBJECT_TAGS] = "tags",
		[SUBJECT_STREAM_PREFIX] = "stream prefix",
	};

	return condition->index != NULL ? psprintf("index %s", quote_identifier(condition->index->name))
									: pstrdup(names[condition->subject]);
}
