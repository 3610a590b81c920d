# Workers run archive policies.
use strict;
use warnings FATAL => 'all';

use Test::More;

use EventStore::Test qw(start_node);

my $node = start_node('main', settings => "autovacuum = off\nsearch_path = 'event_store, public'");
my $session = $node->session;

sub wait_for_policy
{
	my ($category, $count) = @_;

	$node->wait_for_query("SELECT archived_events FROM archive_policies WHERE category = '$category'", $count);
	return;
}

sub live_streams
{
	return $session->query(q{SELECT string_agg(stream, ' ' ORDER BY position) FROM stored_events});
}

# More than one step's worth, behind an event from the future and its successor.
$session->query(<<~'SQL');
	INSERT INTO events (stream, type, recorded_at)
	VALUES ('old-future', 'T', now() + '5 min'), ('old-future', 'T', '2020-01-01'), ('other-1', 'T', '2020-01-01');
	INSERT INTO events (stream, type, recorded_at)
	SELECT 'old-' || n % 100, 'T', '2020-01-01' FROM generate_series(1, 51000) n;
	SELECT append('old-young', 'T');
	SQL

my $blocker = $node->session;
$blocker->query(q{BEGIN; SELECT append('other-2', 'T')});
$session->query(q{SELECT set_archive_policy('old', '1 day')});
wait_for_policy('old', 51000);
is(live_streams(), 'old-future old-future other-1 old-young', 'a policy takes the old events of its category');
is($session->query('SELECT count(DISTINCT xmin::text) > 1 FROM archived_segments'), 't', 'in several transactions');
$blocker->query('ROLLBACK');

$session->query(q{SELECT set_archive_policy('brief', '0.3 s'), append('brief-1', 'T')});
wait_for_policy('brief', 1);
pass('an event is archived when it comes of age, with nothing else happening');

$node->stop('immediate');
$node->start;
$session = $node->session;
$session->query(q{SELECT append('brief-1', 'T', expected_version => 1)});
wait_for_policy('brief', 2);
pass('policies go on after a crash');

$session->query(q{SELECT set_archive_policy('old', '0')});
wait_for_policy('old', 51001);
is(live_streams(), 'old-future old-future other-1', 'a changed policy applies at once');

# Any change of policy runs a step.
my $rows = 'SELECT xmin FROM archive_summary UNION ALL SELECT xmin FROM stored_archive_policies';
my $before = $session->query($rows);
$session->query(q{SELECT set_archive_policy('other', '100 years')});
$session->query(q{SELECT drop_archive_policy('other')});
$node->wait_for_query(q{SELECT bool_and(rests_until < now() - interval '1.2 s') FROM stored_archive_policies});
is($session->query($rows), $before, 'steps with nothing to move leave the rows alone');

sub live_pages_after_round
{
	my ($round) = @_;

	$session->query(q{INSERT INTO events (stream, type) SELECT 'brief-' || n % 50, 'T' FROM generate_series(1, 5000) n});
	my $pages = $session->query(q{SELECT pg_relation_size('stored_events') / 8192});
	wait_for_policy('brief', 2 + 5000 * $round);
	$node->wait_for_no_snapshots;
	$session->query('VACUUM (TRUNCATE false) stored_events');
	return $pages;
}

$session->query('VACUUM FULL stored_events');
my @pages = map { live_pages_after_round($_) } 1 .. 3;
cmp_ok($pages[2], '<', 2 * $pages[0], 'the live table reuses its space');

done_testing();
