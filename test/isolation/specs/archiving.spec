# Archiving beside writers and readers. It waits for neither, and changes no answer.
setup
{
	CREATE EXTENSION event_store;
	DO $$
	BEGIN
		PERFORM event_store.append('a-1', 'First', id => '00000000-0000-0000-0000-000000000001');
		PERFORM event_store.append('a-1', 'Second');
		PERFORM event_store.append('b-1', 'First');
	END $$;
}
teardown { DROP EXTENSION event_store; }

session archiver
step a_begin { BEGIN; }
step a_snapshot { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1 AS snapshot; }
step a_archive { SELECT event_store.archive('0'); }
step a_cut { SELECT event_store.truncate_stream('a-1', 2); }
step a_cut_all { SELECT event_store.truncate_stream('a-1', 3); }
step a_commit { COMMIT; }
step a_rollback { ROLLBACK; }

session writer
step w_begin { BEGIN; }
step w_snapshot { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1 AS snapshot; }
step w_serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT 1 AS snapshot; }
step w_append { SELECT event_store.append('a-1', 'Third', expected_version => 2); }
step w_append_any { SELECT event_store.append('a-1', 'Any'); }
step w_check { SELECT version FROM event_store.append_streams(jsonb_build_array(jsonb_build_object('stream', 'a-1', 'expected_version', 2, 'events', '[]'::jsonb))); }
step w_close { SELECT event_store.close_stream('a-1', 2); }
step w_retry { SELECT event_store.append('a-1', 'First', id => '00000000-0000-0000-0000-000000000001'); }
step w_reuse { SELECT event_store.append('c-1', 'First', id => '00000000-0000-0000-0000-000000000001'); }
step w_read { SELECT string_agg(version::text, ' ') AS versions FROM event_store.read_stream('a-1'); }
step w_feed { SELECT string_agg(position::text, ' ') AS positions FROM event_store.read_all(); }
step w_commit { COMMIT; }

session other
step o_serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT 1 AS snapshot; }
step o_append_a { SELECT event_store.append('a-1', 'Other'); }
step o_append_b { SELECT event_store.append('b-1', 'Other'); }
step o_archive { SELECT event_store.archive('0'); }
step o_commit { COMMIT; }

# An open archiver holds up no append and no retry.
permutation a_begin a_archive w_append w_retry a_commit w_read
permutation a_begin a_archive w_append a_rollback w_read

# An open writer holds up no archiver, which leaves all from its position on.
permutation w_begin w_append o_append_b a_archive w_commit w_feed a_archive w_feed

# An id is refused while it moves, whichever way the move ends.
permutation a_begin a_archive w_reuse a_commit
permutation a_begin a_archive w_reuse a_rollback
permutation w_snapshot a_archive w_reuse w_commit

# Archiving alone is no reason to fail an older snapshot.
permutation w_snapshot a_archive w_check w_append w_read w_commit
permutation w_snapshot a_archive w_close w_read w_commit
permutation w_serializable o_serializable a_archive w_append o_append_b w_commit o_commit

# Nor is a cut, which rewrites the run that the snapshot sees.
permutation a_archive w_snapshot a_cut w_check w_append w_read w_commit
permutation a_archive w_serializable a_cut_all w_append w_read w_commit
permutation a_archive w_snapshot o_append_a a_archive a_cut w_append_any w_commit

# An event that the snapshot lacks still is, and still stops its feed, once archived.
permutation w_snapshot o_append_a a_archive w_feed w_append_any w_commit

# Archivers take turns.
permutation a_begin a_archive o_archive a_commit w_feed
permutation a_snapshot o_archive a_archive a_commit
