# A writer that waits in a DBA's unique index on streams must hold nothing that others wait for.

setup
{
	CREATE EXTENSION event_store;
	CREATE UNIQUE INDEX ON event_store.stored_streams (lower(name));
}
teardown { DROP EXTENSION event_store; DROP SCHEMA event_store; }

session first
step first_joins { BEGIN; SELECT event_store.append('user-Ann', 'Joined', tags => ARRAY['ann']); }
step first_reads { SELECT count(*) FROM event_store.read_tagged(jsonb_build_array(jsonb_build_object('tags', ARRAY['ann']))); }
step first_commits { COMMIT; }
step first_aborts { ROLLBACK; }

session second
step second_joins { SELECT event_store.append('user-ann', 'Joined', tags => ARRAY['ann']); }

permutation first_joins second_joins first_reads first_commits
permutation first_joins second_joins first_reads first_aborts
