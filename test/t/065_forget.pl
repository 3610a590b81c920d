# A forgotten value is nowhere in a dump, whatever the erasure raced with.
use strict;
use warnings FATAL => 'all';

use Test::More;

use EventStore::Test qw(start_node);
use EventStore::Test::Pause qw($CREATE_PAUSE_POINT);

my $node = start_node('main', settings => q{search_path = 'public, event_store'});
my ($main, $eraser, $other) = ($node->session, $node->session, $node->session);

# Each key is a pause point, which its fold reaches with the value read.
$main->query($CREATE_PAUSE_POINT . <<~'SQL');
	SELECT protect('Joined', '{email}');
	CREATE FUNCTION collect(s jsonb, e event) RETURNS jsonb LANGUAGE plpgsql AS $$
	BEGIN
		IF e.type = 'Poison' THEN RAISE 'cannot go on from %', s; END IF;
		IF e.data ? 'user' THEN PERFORM follow(e.data->>'user'); END IF;
		IF e.data->>'email' IS NOT NULL THEN PERFORM pause_point(current_key()); END IF;
		RETURN s || jsonb_build_object(e.type, e.data);
	END $$;
	CREATE FUNCTION email(e event) RETURNS SETOF text
	BEGIN ATOMIC SELECT v FROM (SELECT e.data->>'email') _ (v) WHERE v IS NOT NULL; END;
	CREATE FUNCTION refuse(e event) RETURNS void LANGUAGE plpgsql AS $$
	BEGIN RAISE 'no mail for %', e.data; END $$;

	SELECT create_projection('users', 'collect', categories => '{user}', snapshot_every => 2);
	SELECT create_projection('emails', 'collect', key => 'email', partitions => 2);
	SELECT create_projection('orders', 'collect', categories => '{order}', follows => '{user}');
	SELECT create_projection('mailer', handler => 'refuse', categories => '{user}');
	SELECT create_projection('stopper', handler => 'refuse', categories => '{user}', on_error => 'stop');
	SELECT create_projection('members', 'collect', categories => '{member}', mode => 'inline');
	SELECT create_projection('guests', 'collect', categories => '{guest}', mode => 'live', snapshot_every => 2);
	SELECT create_subscription('outside', categories => '{user}', max_attempts => 1);
	SQL

sub wait_for_all
{
	$main->query(q{SELECT wait_for(name, allow_parked => true) FROM projections WHERE name <> 'stopper'});
	return;
}

# The value is the stream's name in capitals, so only the appended data can have put it anywhere.
sub join_as
{
	my ($stream) = @_;

	$main->query(<<~"SQL");
		SELECT append('$stream', 'Joined', jsonb_build_object('email', upper('$stream'))), append('$stream', 'Seen')
		SQL
	return;
}

sub tables_holding
{
	my ($stream) = @_;
	my ($dump) = PostgreSQL::Test::Utils::run_command([ 'pg_dump', $node->connstr('postgres') ]);

	return join ' ', sort map { /^COPY \w+\.(\w+)/ } grep { index($_, uc $stream) >= 0 } split /^(?=COPY )/m, $dump;
}

sub is_gone
{
	my ($stream, $title) = @_;

	wait_for_all();
	return is(tables_holding($stream), '', $title);
}

sub forget
{
	my ($session, $stream) = @_;

	$session->start("SELECT forget('$stream')");
	return $session->finish;
}

# Each is named, to wait for its batch: resume() alone passes over one whose failure has yet to commit.
my $collect = $main->query(q{SELECT pg_get_functiondef('collect'::regproc)});

sub mend_and_resume
{
	$main->query($collect . q{; SELECT resume(name) FROM projections WHERE mode = 'async'});
	return;
}

# Something starts folding the key, and is still at it when the erasure comes.
sub race
{
	my ($stream, $key, $start, $title) = @_;

	my $pause = $node->pause_at($key);
	$start->();
	$pause->reached;
	$eraser->start("SELECT forget('$stream')");
	$node->wait_until_blocked($eraser);
	$pause->resume;
	is($eraser->finish->{output}, 1, "forget waits for $title");
	return is_gone($stream, 'and leaves no copy');
}

join_as($_) for qw(user-a user-b);
$main->query(<<~'SQL');
	SELECT append('order-1', 'Placed', '{"user": "user-a"}'), append('order-2', 'Placed', '{"user": "user-b"}');
	SELECT append('user-a', 'Poison');
	SELECT nack(receipt, position, data::text) FROM receive('outside', 1);
	SELECT archive('0');
	SQL
wait_for_all();
$node->wait_for_query('SELECT count(*) FROM state_snapshots', 2);
$node->wait_for_query(q{SELECT status FROM projections WHERE name = 'stopper'}, 'failed');
is( tables_holding('user-a'),
	'checkpoints emails key_sources orders parked_keys projection_snapshots protected_values users',
	'the value has spread');
like(
	forget($eraser, 'user-a')->{messages},
	qr/copied by projection "mailer", projection "stopper", subscription "outside"/,
	'forget names what it cannot clean');
is_gone('user-a', 'and after wait_for the value is nowhere');
is( $main->query(q{SELECT state->'Joined' FROM orders WHERE key = 'order-2'}),
	'{"email": "USER-B"}',
	'while the next person\'s is');
$node->wait_for_query('SELECT count(*) FROM state_snapshots', 2);

race('other-c', 'OTHER-C', sub { join_as('other-c') }, 'a batch');

join_as('other-d');
wait_for_all();
race('other-d', 'OTHER-D', sub { $main->query(q{SELECT rebuild('emails')}) }, 'a rebuild');

race('guest-e', 'guest-e', sub { join_as('guest-e') }, 'a snapshot');

join_as('member-f');
$other->query(q{BEGIN; SELECT append('member-f', 'Seen')});
$eraser->start(q{SELECT forget('member-f')});
$node->wait_until_blocked($eraser);
$other->query('COMMIT');
$eraser->finish;
is_gone('member-f', 'an inline append that came first leaves no copy');

join_as('member-g');
$eraser->query(q{BEGIN; SELECT forget('member-g')});
$other->start(q{SELECT append('member-g', 'Left')});
$node->wait_until_blocked($other);
$eraser->query('COMMIT');
$other->finish;
is( $main->query(q{SELECT state FROM members WHERE key = 'member-g'}),
	'{"Left": {}, "Seen": {}, "Joined": {"email": null}}',
	'one that comes second goes on from the clean row');

join_as('late-h');
$eraser->query(q{BEGIN; SELECT forget('late-h')});
$other->start(q{SELECT create_projection('late', 'collect', categories => '{late}')});
$node->wait_until_blocked($other);
$eraser->query('COMMIT');
$other->finish;
is_gone('late-h', 'a new projection waits for an erasure');

# No partition runs again after this commit, so the row is left to the erasure's own task.
join_as('late-i');
wait_for_all();
$main->query(q{BEGIN; SELECT forget('late-i'), pause('late'), pause('emails'); COMMIT});
$node->wait_for_query(q{SELECT count(*) FROM pending_erasures WHERE NOT row_removed}, 0);
is(tables_holding('late-i'), '', 'projections that are paused after the erasure are cleaned too');
is($main->query(q{SELECT count(*) FROM late WHERE key = 'late-i'}), 1, 'and keep their rows');
$main->query(q{SELECT resume('late'), resume('emails')});

join_as('late-j');
wait_for_all();
$main->query(<<~'SQL');
	BEGIN; SELECT forget('late-j'); DROP FUNCTION collect; COMMIT;
	SQL
$node->wait_for_query(q{SELECT count(*) FROM late WHERE key = 'late-j'}, 0);
is($main->query(q{SELECT status FROM projections WHERE name = 'late'}), 'failed', 'one that fails loses the row');
mend_and_resume();
is_gone('late-j', 'and once resumed has no copy');
is($main->query(q{SELECT count(*) FROM late WHERE key = 'late-j'}), 1, 'but the row');

# A key that is erased data outlives its row, until it has been replayed and its notes are removed.
join_as('other-l');
wait_for_all();
$main->query(q{BEGIN; SELECT forget('other-l'); DROP FUNCTION collect; COMMIT});
$node->wait_for_query(q{SELECT row_removed FROM pending_erasures WHERE key = 'OTHER-L'}, 't');
$other->query('BEGIN; SELECT FROM erased_keys FOR UPDATE');
mend_and_resume();
$node->wait_for_query(q{SELECT count(*) FROM parked_keys WHERE key = 'OTHER-L'}, 0);
$main->start(q{SELECT wait_for('emails', '10 ms')});
is($main->finish->{sqlstate}, 'VE007', 'wait_for waits for that too');
$other->query('COMMIT');
is_gone('other-l', 'and then the key is gone');

join_as('user-m');
$main->query(q{SELECT create_subscription('late_reader', '{user}', after => head() - 2)});
$other->query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
forget($eraser, 'user-m');
is($other->query(q{SELECT count(*) FROM receive('late_reader')}), 0, 'a snapshot from before an erasure receives nothing');
$other->query('COMMIT');
is($other->query(q{SELECT data FROM receive('late_reader', 1)}), '{"email": null}', 'and a new one, the erased event');

# A handler may erase in answer to an event.
$main->query(<<~'SQL');
	CREATE FUNCTION erase(e event) RETURNS void LANGUAGE plpgsql AS $$
	BEGIN IF e.type = 'Left' THEN PERFORM forget(e.stream); END IF; END $$;
	SELECT create_projection('eraser', handler => 'erase', categories => '{late}');
	SQL
join_as('late-k');
wait_for_all();
$main->query(q{SELECT append('late-k', 'Left'); SELECT wait_for('eraser')});
is_gone('late-k', 'a handler can call forget');

done_testing();
