/*
 * upcast.c
 *		Finding and running the functions that bring old events to their newest shape.
 *
 * An upcaster runs in whichever session reads, as the role that registered it.  It may not write,
 * so that a read does the same on a standby.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_type.h"
#include "common/string.h"
#include "miscadmin.h"
#include "parser/parse_func.h"
#include "utils/builtins.h"
#include "utils/jsonb.h"
#include "utils/lsyscache.h"
#include "utils/regproc.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"
#include "utils/varlena.h"

#include "core/compat.h"
#include "core/owner.h"
#include "core/role.h"
#include "types/upcast.h"

#define SIGNATURE_HINT "An upcaster has the signature (jsonb) RETURNS jsonb."

static const Oid upcaster_arguments[] = {JSONBOID};

/* Among the upcasters that this session has run. */
static TimestampTz newest_change_seen;

typedef struct Prepared
{
	const TypeVersion *version;
	Oid owner;
	FmgrInfo function;
} Prepared;

static void
require_upcaster(Oid function, Oid role)
{
	Oid *arguments;
	int count;

	if (get_func_signature(function, &arguments, &count) != JSONBOID || count != 1 ||
		arguments[0] != JSONBOID || get_func_retset(function) ||
		get_func_prokind(function) != PROKIND_FUNCTION)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("function %s cannot be an upcaster", format_procedure(function)),
				errhint(SIGNATURE_HINT));
	if (compat_function_aclcheck(function, role) != ACLCHECK_OK)
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_FUNCTION, get_func_name(function));
}

Oid
upcaster_named(const text *name)
{
	char *written = text_to_cstring(name);
	Oid function =
		pg_str_endswith(written, ")")
			? DatumGetObjectId(DirectFunctionCall1(regprocedurein, CStringGetDatum(written)))
			: LookupFuncName(textToQualifiedNameList(unconstify(text *, name)), 1,
							 upcaster_arguments, true);

	if (!OidIsValid(function))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_FUNCTION),
				errmsg("function %s(jsonb) does not exist", written), errhint(SIGNATURE_HINT));
	require_upcaster(function, GetUserId());
	if (isAnyTempNamespace(get_func_namespace(function)))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("upcaster %s is temporary", format_procedure(function)),
				errhint("Create it in an ordinary schema, where every reader can find it."));
	return function;
}

/* The reader needs no right to the function or its schema. */
static Prepared *
prepare(const TypeVersion *version)
{
	Prepared *prepared = palloc0(sizeof(Prepared));
	Oid schema = get_namespace_oid(NameStr(*version->upcast_schema), true);
	Oid function = GetSysCacheOid3(
		PROCNAMEARGSNSP, Anum_pg_proc_oid, NameGetDatum(version->upcast_name),
		PointerGetDatum(buildoidvector(upcaster_arguments, 1)), ObjectIdGetDatum(schema));

	prepared->version = version;
	prepared->owner = get_role_oid(NameStr(*version->upcast_owner), true);
	if (!OidIsValid(function))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_FUNCTION),
				errmsg("upcaster %s(jsonb) does not exist",
					   quote_qualified_identifier(NameStr(*version->upcast_schema),
												  NameStr(*version->upcast_name))),
				errhint("Create it again, or register the version with another function."));
	if (!OidIsValid(prepared->owner))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("role \"%s\", which registered the upcaster, does not exist",
					   NameStr(*version->upcast_owner)),
				errhint("Call take_over, or register the version again."));
	owner_require_trust(prepared->owner, version->trusted_owners, function_author(function),
						NameStr(*version->upcast_name));
	newest_change_seen = Max(newest_change_seen, version->upcast_changed_at);
	require_upcaster(function, prepared->owner);
	InvokeFunctionExecuteHook(function);
	fmgr_info(function, &prepared->function);
	return prepared;
}

static Prepared *
prepared_for(Upcasters *upcasters, const TypeVersion *version)
{
	MemoryContext caller;
	ListCell *cell;

	foreach(cell, upcasters->prepared)
		if (((Prepared *) lfirst(cell))->version == version)
			return lfirst(cell);
	caller = MemoryContextSwitchTo(upcasters->memory);
	upcasters->prepared = lappend(upcasters->prepared, prepare(version));
	MemoryContextSwitchTo(caller);
	return llast(upcasters->prepared);
}

static Jsonb *
call_upcaster(Prepared *prepared, struct varlena *data)
{
	LOCAL_FCINFO(call, 1);
	RoleSwitch previous = role_become(prepared->owner, prepared->version->upcast_settings);
	bool was_read_only = XactReadOnly;
	Datum result;

	InitFunctionCallInfoData(*call, &prepared->function, 1, InvalidOid, NULL, NULL);
	call->args[0] = (NullableDatum){PointerGetDatum(data)};
	XactReadOnly = true;
	PG_TRY();
	{
		result = FunctionCallInvoke(call);
	}
	PG_FINALLY();
	{
		XactReadOnly = was_read_only;
	}
	PG_END_TRY();
	role_restore(previous);
	return call->isnull ? NULL : DatumGetJsonbP(result);
}

/* Has an upcaster changed while this session was open, which has not run it since? */
bool
chain_has_news(const List *chain)
{
	ListCell *cell;

	foreach(cell, chain)
		if (((TypeVersion *) lfirst(cell))->upcast_changed_at >
			Max(MyStartTimestamp, newest_change_seen))
			return true;
	return false;
}

static void
upcasting_context(void *arg)
{
	const Event *event = arg;

	errcontext("while upcasting the event at position %lld, of type \"%s\", from schema version %d",
			   (long long) event->position, text_to_cstring(event->type), event->schema_version);
}

void
upcast_event(Upcasters *upcasters, Event *event, const List *chain)
{
	ErrorContextCallback context = {error_context_stack, upcasting_context, event};
	ListCell *cell;

	error_context_stack = &context;
	foreach(cell, chain)
	{
		const TypeVersion *version = lfirst(cell);
		Jsonb *data;

		if (version->number <= event->schema_version)
			continue;
		data = call_upcaster(prepared_for(upcasters, version), event->data);
		if (data == NULL || !JB_ROOT_IS_OBJECT(data))
			ereport(ERROR,
					errcode(data == NULL ? ERRCODE_NULL_VALUE_NOT_ALLOWED
										 : ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("upcaster %s did not return a JSON object",
						   quote_identifier(NameStr(*version->upcast_name))),
					errhint("Look for jsonb_set with a null value. A forgotten field is JSON null, "
							"and ->> makes that SQL NULL."));
		event->data = (struct varlena *) data;
		event->schema_version = version->number;
	}
	error_context_stack = context.previous;
}
