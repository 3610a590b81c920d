# The feed skips nothing, whatever happens between two steps of a writer or of a reader.
# See "The feed" in src/log/README.md.

setup { CREATE EXTENSION event_store; SELECT event_store.append('a-0', 'T'); }
teardown { DROP EXTENSION event_store; DROP SCHEMA event_store; }

session slow
setup { SET search_path = event_store; SET event_store.pause_points = on; BEGIN; }
step s_append { SELECT append('a-1', 'T'); }
step s_commit { COMMIT; }

session fast
setup { SET search_path = event_store; }
step stop_after_floor { SELECT pg_advisory_lock(hashtext('feed_floor_announced')); }
step stop_after_draw { SELECT pg_advisory_lock(hashtext('feed_positions_drawn')); }
step stop_reader { SELECT pg_advisory_lock(hashtext('feed_last_drawn_read')); }
step resume { SELECT pg_advisory_unlock_all(); }
step f_append { SELECT append('a-2', 'T'); }

session reader
setup { SET search_path = event_store; SET event_store.pause_points = on; }
step read { SELECT array(SELECT position || ':' || stream FROM read_all()); }

# A floor is at first a guess, which holds back what others draw meanwhile, and is then raised.
permutation stop_after_floor s_append f_append read resume read s_commit read

# A position is covered from the moment that it is drawn.
permutation stop_after_draw s_append f_append read resume read s_commit read

# The reader does not go beyond the last position that was drawn before it looked at the floors.
permutation stop_reader read s_append f_append resume s_commit read

# Its snapshot shows a commit whose floor it no longer found.
permutation s_append f_append stop_reader read s_commit resume
