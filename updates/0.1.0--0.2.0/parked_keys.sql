-- It gains the slot, so that a partition can pass over the released keys of the others.
DROP INDEX event_store.parked_keys_by_release;
