# Two SERIALIZABLE transactions each count the bookings and then add one. However they count, and
# however their steps interleave, only one may commit having seen none.

setup
{
	CREATE EXTENSION event_store_message_db CASCADE;
	SELECT event_store.append('other-1', 'Met', tags => ARRAY['other']);
}
teardown { DROP EXTENSION event_store CASCADE; DROP SCHEMA event_store; DROP SCHEMA IF EXISTS message_store; }

session first
setup { SET search_path = event_store; BEGIN ISOLATION LEVEL SERIALIZABLE; }
step books { SELECT count(*) FROM read_all(categories => ARRAY['seat']); SELECT append('seat-1', 'Booked', tags => ARRAY['show']); }
step commits { COMMIT; }

session second
setup { SET search_path = event_store; BEGIN ISOLATION LEVEL SERIALIZABLE; }
step by_category { SELECT count(*) FROM read_all(categories => ARRAY['seat']); }
step by_type { SELECT count(*) FROM read_all(types => ARRAY['Booked']); }
step backward { SELECT count(*) FROM read_all(categories => ARRAY['seat'], backward => true, max_count => 1); }
step by_tag { SELECT count(*) FROM read_tagged(jsonb_build_array(jsonb_build_object('tags', ARRAY['show']))); }
step by_bare_type { SELECT count(*) FROM read_tagged(jsonb_build_array(jsonb_build_object('types', ARRAY['Booked']))); }
step as_messages { SELECT count(*) FROM message_store.get_category_messages('seat'); }
step one_page { SELECT count(*) FROM read_all(categories => ARRAY['other'], max_count => 1); }
step books_too { SELECT append('seat-2', 'Booked', tags => ARRAY['show']); }
step commits_too { COMMIT; }

session slow
step holds { BEGIN; SELECT event_store.append('seat-3', 'Viewed'); }
step gives_up { ROLLBACK; }

permutation books by_category books_too commits commits_too
permutation books by_type books_too commits commits_too
permutation books backward books_too commits commits_too
permutation books by_tag books_too commits commits_too
permutation books by_bare_type books_too commits commits_too
permutation books as_messages books_too commits commits_too
permutation by_category books books_too commits commits_too
permutation by_tag books books_too commits commits_too

# The booking has committed, but a third transaction holds the feed back from it.
permutation holds books commits by_category gives_up books_too commits_too

# No conflict: the second writes nothing, or reads nothing that the first could change.
permutation holds books commits by_category gives_up commits_too
permutation books one_page books_too commits commits_too
permutation books commits by_category books_too by_category commits_too
