ALTER TYPE event_store.source_row ADD ATTRIBUTE reuses_name bool, ADD ATTRIBUTE transaction bigint;
DROP FUNCTION event_store.id_is_used, event_store.skip_to_position, event_store.save_run,
	event_store.with_new_id, event_store.derived_id;
