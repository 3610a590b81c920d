ALTER TYPE event_store.source_row ADD ATTRIBUTE reuses_name bool, ADD ATTRIBUTE transaction bigint;
