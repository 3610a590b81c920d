# Forgetting and protecting while others append, save a snapshot or delete the stream.
setup
{
	CREATE EXTENSION event_store;
	SELECT FROM event_store.protect('Joined', ARRAY['name']);
	INSERT INTO event_store.events (stream, type, data) VALUES ('user-1', 'Joined', jsonb_build_object('name', 'Ann'));
}
teardown { DROP EXTENSION event_store; }

session admin
step a_begin { BEGIN; }
step a_snapshot { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1 AS snapshot; }
step a_forget { SELECT event_store.forget('user-1'); }
step a_protect { SELECT event_store.protect('Joined', ARRAY['mail']); }
step a_register { SELECT event_store.register_event_type('Joined', validate => 'exists($.plan)'); }
step a_commit { COMMIT; }

session writer
step w_begin { BEGIN; }
step w_snapshot { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM event_store.events; }
step w_append { SELECT event_store.append('user-1', 'Joined', jsonb_build_object('name', 'Ann', 'mail', 'a@b')); }
step w_save { SELECT event_store.save_snapshot('user-1', 1, jsonb_build_object('name', 'Ann')); }
step w_delete { SELECT event_store.delete_stream('user-1'); }
step w_commit { COMMIT; }
step w_load { SELECT type, data FROM event_store.load('user-1'); }

session other
step o_append { SELECT event_store.append('user-2', 'Joined', jsonb_build_object('name', 'Bo')); }

# Forget waits for an open append, holds up no other, and erases what its snapshot did not show.
permutation w_begin w_append a_forget o_append w_commit w_load
permutation a_snapshot w_append a_forget a_commit w_load

# A snapshot is saved before, during and after.
permutation w_begin w_save a_forget w_commit w_load
permutation a_begin a_forget w_save a_commit w_load
permutation w_snapshot a_forget w_save w_commit w_load

permutation w_begin w_delete a_forget w_commit w_load

# No append slips past a new rule, whatever it has cached, and none goes uncounted.
permutation w_begin w_append a_protect w_commit a_forget w_load
permutation w_snapshot a_begin a_protect w_append a_commit w_commit a_forget w_load
permutation w_snapshot a_begin a_register w_append a_commit w_commit
