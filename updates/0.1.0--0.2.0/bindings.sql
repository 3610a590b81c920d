-- The library fills these in, as it must for a restored dump too.
ALTER TABLE event_store.projection_definitions ADD COLUMN trusted_owners name[];
ALTER TABLE event_store.stored_event_types
	ADD COLUMN trusted_owners name[],
	ADD COLUMN upcast_source text,
	ADD COLUMN upcast_changed_at timestamptz;
