# lock_stream and lock_state wait their turn, and then see all that came before them.

setup
{
	CREATE EXTENSION event_store;
	CREATE FUNCTION tally(s jsonb, e event_store.event) RETURNS jsonb LANGUAGE sql
		RETURN jsonb_build_object('n', coalesce((s->>'n')::int, 0) + coalesce((e.data->>'n')::int, 0));
	SELECT event_store.create_projection('tally', 'tally', mode => 'live'), event_store.protect('T', ARRAY['n']);
	SELECT event_store.append('a-1', 'T', jsonb_build_object('n', 1)), event_store.append('a-2', 'T');
}
teardown { SET client_min_messages = warning; DROP EXTENSION event_store CASCADE; DROP SCHEMA event_store; }

session owner
setup { SET search_path = event_store; BEGIN; }
step o_lock { SELECT lock_state('tally', 'a-1'); }
step o_lock_new { SELECT lock_stream('new-1'); }
step o_append { SELECT append('a-1', 'T', jsonb_build_object('n', 10)); }
step o_append_new { SELECT append('new-1', 'T', jsonb_build_object('n', 10)); }
step o_delete { SELECT delete_stream('a-1'); }
step o_forget { SELECT forget('a-1'); }
step o_replace { CREATE OR REPLACE FUNCTION public.tally(s jsonb, e event) RETURNS jsonb LANGUAGE sql RETURN jsonb_build_object(); }
step o_save { SAVEPOINT s; }
step o_undo { ROLLBACK TO s; }
step o_commit { COMMIT; }
step o_abort { ROLLBACK; }

session waiter
setup { SET search_path = event_store; SET event_store.pause_points = on; }
step w_repeatable { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1; }
step w_serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT 1; }
# state() keeps the statement's snapshot, which is from before the wait.
step w_state { SELECT lock_state('tally', 'a-1'), state('tally', 'a-1'); }
step w_only_state { SELECT lock_state('tally', 'a-1'); }
step w_version { SELECT lock_stream('a-1'), stream_version('a-1'); }
step w_state_new { SELECT lock_state('tally', 'new-1'); }
step w_append { SELECT append('a-1', 'T'); }
step w_append_other { SELECT append('a-2', 'T'); }
step w_feed { SELECT count(*) FROM read_all(); }
step w_only_version { SELECT lock_stream('a-1'); }
step w_end { COMMIT; }

session other
setup { SET search_path = event_store; }
step x_pause { SELECT pg_advisory_lock(hashtext('lock_state_folded')); }
step x_resume { SELECT pg_advisory_unlock(hashtext('lock_state_folded')); }
step x_serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT stream_version('a-2'); }
step x_append { SELECT append('a-1', 'T', jsonb_build_object('n', 100)); }
step x_end { COMMIT; }

permutation o_lock w_state o_append o_commit
permutation o_lock w_version o_append o_commit
permutation o_append w_state o_abort
permutation o_lock_new w_state_new o_append_new o_commit
permutation o_lock w_append o_commit
permutation o_lock w_append_other w_feed o_commit
permutation x_pause w_state x_append x_resume o_commit

# A lock that was rolled back is gone, and is taken anew. One from before the savepoint stays.
permutation o_save o_lock_new o_undo o_lock_new w_state_new o_commit
permutation o_lock o_save o_lock o_undo w_version o_commit

# What was folded before the wait may have become wrong during it.
permutation o_lock w_only_state o_delete o_commit
permutation o_lock w_only_state o_forget o_commit
permutation o_lock w_only_state o_replace o_commit

# An older snapshot cannot be shown the new event.
permutation w_repeatable o_append w_state o_commit w_end
permutation w_repeatable o_append o_commit w_version w_end
permutation w_repeatable o_append w_state o_abort w_end
permutation w_serializable o_append w_state o_commit w_end
permutation w_serializable o_append_new o_commit w_state_new w_end

# Each reads the stream that the other appends to.
permutation x_serializable w_serializable w_only_version w_append_other w_end x_append x_end o_commit
permutation x_serializable w_serializable w_only_state w_append_other w_end x_append x_end o_commit
