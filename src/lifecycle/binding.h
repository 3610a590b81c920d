/*
 * binding.h
 *		Keeping definitions tied to the functions, tables and roles that they name.
 */
#ifndef LIFECYCLE_BINDING_H
#define LIFECYCLE_BINDING_H

#include "nodes/parsenodes.h"

typedef struct BindingsBefore BindingsBefore;

/* Call these around each utility command.  Either may refuse it. */
extern BindingsBefore *bindings_before_command(Node *command);
extern void bindings_after_command(Node *command, const BindingsBefore *before);

/* Records what a restore, an upgrade or release 0.1.0 has left unrecorded. */
extern void bindings_complete(void);

/* owners.c */
extern void owners_before_command(Node *command);
extern void owners_after_command(Node *command);

/* table_commands.c */
extern bool command_is_on_temporary_tables(Node *command);
extern void tables_before_command(Node *command);
extern void tables_after_command(Node *command);

/* register_type.c */
extern void upcaster_may_have_changed(text *type, int32 schema_version);

#endif
