# A timer that is set while the event that calls it off is being cut. It must never fire.

setup
{
	CREATE EXTENSION event_store;
	SELECT event_store.append('order-1', 'Paid'), event_store.append('order-1', 'Packed');
}
teardown { DROP EXTENSION event_store; DROP SCHEMA event_store; }

session cutter
setup { SET search_path = event_store; BEGIN; }
step c_cut { SELECT truncate_stream('order-1', 2); }
step c_commit { COMMIT; }
step c_abort { ROLLBACK; }

session user
setup { SET search_path = event_store; BEGIN; }
step u_set { SELECT set_timer('order-1', 'expiry', '2200-01-01', 'Expired', unless => ARRAY['Paid']); }
step u_other { SELECT set_timer('order-1', 'chase', '2200-01-01', 'Chased', unless => ARRAY['Sent']); }
step u_commit { COMMIT; }

session clock
setup { SET search_path = event_store; }
step fire { SELECT settle('2200-01-01'); }
step look { SELECT string_agg(type, ' ') AS events FROM read_stream('order-1'); }

permutation u_set c_cut u_commit c_commit fire look
permutation c_cut u_set c_commit u_commit fire look
permutation c_cut u_set u_commit c_abort fire look

# A timer that nothing has called off neither waits for the cut nor is lost to it.
permutation c_cut u_other u_commit c_commit fire look
