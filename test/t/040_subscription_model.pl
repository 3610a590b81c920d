# Competing consumers that drop batches, overrun leases, fail and are killed, while writers append
# and an admin interferes and revises the filter. Every event is processed once, and every stream in order.
use strict;
use warnings FATAL => 'all';

use IPC::Run ();
use PostgreSQL::Test::Utils qw(append_to_file slurp_file);
use Test::More;

use EventStore::Test qw(seed start_node);
use EventStore::Test::Pooler qw(start_pooler);

seed();
my $node = start_node();
my $folder = $node->basedir;

# Leases last 15 ms. Fates: 1 is killed, to 5 dropped, to 13 late, to 28 fails on an event.
sub consumer_script
{
	my ($isolation, $in_one_transaction) = @_;
	my $begin = "BEGIN ISOLATION LEVEL $isolation;";

	return <<~"SCRIPT";
		\\set fate random(1, 100)
		\\set size random(1, 12)
		\\set failing random(1, 2)
		@{[ $in_one_transaction ? $begin : '' ]}
		SELECT count(*), max(receipt::text) AS receipt, array_agg(position) AS positions
		FROM event_store.receive('s', :size, wait => '5ms', lease => '15ms') \\gset
		@{[ $in_one_transaction ? '' : $begin ]}
		\\if :count > 0 AND (:fate = 1 OR :fate > 5)
		  \\if :fate > 5 AND :fate <= 13
		    \\sleep 25 ms
		  \\endif
		  SELECT process(':receipt', ':positions', CASE WHEN :fate BETWEEN 14 AND 28 THEN :failing END);
		  SELECT pg_terminate_backend(pg_backend_pid()) WHERE :fate = 1;
		\\endif
		COMMIT;
		SCRIPT
}

my %scripts = (
	'writer@12' => <<~'SCRIPT',
		\set stream random(1, 25)
		\set count random(1, 5)
		\set fate random(1, 10)
		BEGIN;
		SELECT event_store.append(CASE WHEN :stream > 22 THEN 'other-' ELSE 'a-' END || :stream,
			CASE WHEN (n + :fate) % 7 = 0 THEN 'Ignored' WHEN (n + :fate) % 7 = 1 THEN 'Sometimes' ELSE 'Wanted' END)
		FROM generate_series(1, :count) n;
		\if :fate = 1
		  \sleep 3 ms
		  ROLLBACK;
		\else
		  COMMIT;
		\endif
		SCRIPT
	'admin@1' => <<~'SCRIPT',
		INSERT INTO mishaps SELECT 'parked' FROM event_store.retry('s') n WHERE n > 0;
		SCRIPT
	'reviser@1' => 'SELECT revise();',
	'apart@10' => consumer_script('READ COMMITTED', 0),
	'repeatable@3' => consumer_script('REPEATABLE READ', 0),
	'serializable@2' => consumer_script('SERIALIZABLE', 0),
	'together@2' => consumer_script('READ COMMITTED', 1),
	'together_repeatable@2' => consumer_script('REPEATABLE READ', 1));
append_to_file("$folder/" . s/@.*//r, $scripts{$_}) for keys %scripts;

# Returns how many clients were killed.
sub run_clients
{
	my ($database, $port) = @_;

	IPC::Run::run(
		[
			'pgbench', qw(--no-vacuum --client=6 --transactions=70), "--port=$port",
			'--host=' . $node->host, '--random-seed=' . int(rand(1e9)),
			(map { "--file=$folder/$_" } sort keys %scripts), $database
		],
		'>', \my $output, '2>', \my $errors);
	my @ends = $errors =~ /^pgbench: error: (client .*)/mg;
	is_deeply([ grep { !/terminating connection|backend died|server conn crashed/ } @ends ],
		[], "$database: clients meet no error but their death");
	return scalar @ends;
}

sub check_consumers
{
	my ($database, $port, $types) = @_;

	$node->query("CREATE DATABASE $database");
	my $session = $node->session(dbname => $database);
	my $killed = 0;

	$session->query('CREATE EXTENSION event_store; ' . slurp_file('test/t/040_subscription_model.sql'));
	my @rounds = (4, 1, 2 + int(rand(6)), 2, 3);
	my $spare_rounds = 30;
	while (my $partitions = shift @rounds)
	{
		$session->query(<<~"SQL");
			SELECT event_store.create_subscription('s', '{a}', $types, $partitions, max_attempts => 2,
				revision => nextval('revisions')::int);
			SELECT event_store.archive(streams => '{a-@{[ 1 + int(rand(22)) ]}}');
			SQL
		$killed += run_clients($database, $port);

		# A fate strikes only a client that has got a batch, which the seed does not decide.
		my $has_seen_all = $killed > 0 && $session->query('SELECT count(DISTINCT kind) FROM mishaps') == 2;
		push @rounds, 4 if !@rounds && !$has_seen_all && $spare_rounds-- > 0;
	}
	$session->query(q{CALL finish(); SELECT event_store.wait_for('s')});

	my $wanted = "SELECT position FROM event_store.read_all(categories => '{a}', types => $types)";
	cmp_ok($session->query("SELECT count(*) FROM ($wanted) w"), '>', 500, "$database: there are events");
	is($session->query("$wanted EXCEPT SELECT position FROM processed"), '', 'none is lost');
	is($session->query("SELECT position FROM processed EXCEPT ALL ($wanted UNION SELECT * FROM sometimes_wanted)"),
		'', 'none comes twice, or without being asked for');
	cmp_ok($session->query('SELECT revision FROM event_store.subscriptions'), '>', 10, 'under many revisions');
	is($session->query(<<~'SQL'), '', 'each stream is in order');
		SELECT * FROM (
			SELECT stream, version, lag(version) OVER (PARTITION BY stream ORDER BY turn) AS previous
			FROM processed JOIN event_store.read_all() USING (position)) p
		WHERE version < previous
		SQL
	is($session->query('SELECT DISTINCT kind FROM mishaps ORDER BY 1'),
		"lease lost\nparked", 'although leases were lost and streams parked');
	cmp_ok($killed, '>', 0, 'and consumers killed');
	return;
}

check_consumers('direct', $node->port, 'NULL');

# Six clients share three servers.
my $pooled_port = start_pooler($node, dbname => 'pooled', user => 'postgres', servers => 3);
check_consumers('pooled', $pooled_port, q{'{Wanted}'});

done_testing();
