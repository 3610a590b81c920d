# A timer against its cancellation, a command, close_stream and forget. settle fires as a worker does,
# except that it waits for a busy stream; t/045_timers.pl has the workers' side.

setup
{
	CREATE EXTENSION event_store;
	SELECT event_store.protect('Expired', ARRAY['name']), event_store.append('order-1', 'Placed');
	SELECT event_store.set_timer('order-1', 'expiry', '2200-01-01', 'Expired', jsonb_build_object('name', 'Ann'),
		unless => ARRAY['Paid']);
}
teardown { DROP EXTENSION event_store; DROP SCHEMA event_store; }

session clock
setup { SET search_path = event_store; BEGIN; }
step c_fire { SELECT settle('2200-01-01'); }
step c_commit { COMMIT; }
step c_abort { ROLLBACK; }

session user
setup { SET search_path = event_store; BEGIN; }
step u_repeatable { SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM timers; }
step u_cancel { SELECT cancel_timer('order-1', 'expiry'); }
step u_postpone { SELECT set_timer('order-1', 'expiry', '2300-01-01', 'Expired'); }
step u_earlier { SELECT set_timer('order-1', 'warning', '2199-01-01', 'Warned'); }
step u_new { SELECT set_timer('order-1', 'letter', '2300-01-01', 'Expired', jsonb_build_object('name', 'Ann')); }
step u_lock { SELECT lock_stream('order-1'); }
step u_pay { SELECT append('order-1', 'Paid'); }
step u_close { SELECT close_stream('order-1'); }
step u_forget { SELECT forget('order-1'); }
step u_commit { COMMIT; }
step u_abort { ROLLBACK; }

session other
setup { SET search_path = event_store; }
step o_close { SELECT close_stream('order-1'); }
step o_forget { SELECT forget('order-1'); }
step o_look
{
	SELECT (SELECT string_agg(concat(type, data->>'name'), ' ') FROM read_stream('order-1')) AS events,
		(SELECT string_agg(concat(name, data->>'name'), ' ' ORDER BY name) FROM timers) AS timers;
}

permutation u_cancel c_fire u_commit c_commit o_look
permutation u_cancel c_fire u_abort c_commit o_look
permutation c_fire u_cancel c_commit u_commit o_look
permutation c_fire u_cancel c_abort u_commit o_look
permutation u_repeatable c_fire c_commit u_cancel u_abort o_look

permutation u_postpone c_fire u_commit c_commit o_look
permutation u_earlier c_fire u_commit c_commit o_look

permutation u_lock c_fire u_pay u_commit c_commit o_look
permutation c_fire u_lock c_commit u_commit o_look

permutation u_close c_fire u_commit c_commit o_look
permutation c_fire u_close c_commit u_commit o_look
permutation u_new o_close u_commit c_commit o_look
permutation u_close u_commit u_new c_commit o_look

permutation c_fire u_forget c_commit u_commit o_look
permutation u_forget c_fire u_commit c_commit o_look
permutation u_new o_forget u_commit c_commit o_look
