# Random events meet revisions, rebuilds, cancellations, other partition counts, erasures and worker
# kills. Whenever the test looks, the table must be the serving definition's fold up to its checkpoints.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

use EventStore::Test qw(start_node seed);

my $ROUNDS = 4;
my $STEPS_EACH = 30;

seed();
my $node = start_node('main', settings => "search_path = 'public, event_store'\njit = off\nevent_store.batch_size = 20");
my $main = $node->session;
my ($manager_revision, %served) = (1);

sub pick
{
	my @choices = @_;
	return $choices[ rand @choices ];
}

sub append_one
{
	my ($user, $team) = ('user-' . int rand 5, 'team-' . int rand 7);

	return qq{append('$user', 'Named', '{"name": "@{[ int rand 100 ]}"}')} if rand() < 0.3;
	return "append('$team', '" . pick((qw(Joined Joined Left Renamed)) x 3, 'Deleted') . qq{', '{"user": "$user"}')};
}

sub define_teams
{
	my ($raise) = @_;
	return "SELECT define_teams(revision + $raise, @{[ pick(1 .. 4) ]}) FROM projections WHERE name = 'teams'";
}

sub define_manager
{
	$manager_revision += pick(0, 1);
	return "SELECT create_projection('manager', handler => 'handle_@{[ $manager_revision % 2 ]}',"
	  . " revision => $manager_revision, partitions => @{[ pick(1 .. 4) ]})";
}

my @actions = (
	(sub { define_teams(1) }) x 2,
	sub { define_teams(0) },
	\&define_manager,
	sub { q{SELECT rebuild('teams')} },
	sub { q{SELECT cancel_rebuild('teams')} },
	sub { "SELECT rebuild_key('teams', 'team-@{[ int rand 7 ]}')" },
	(sub { "SELECT forget('user-@{[ int rand 5 ]}')" }) x 2,
	sub { q{SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE backend_type = 'event_store worker'} },
	(sub { 'SELECT' }) x 4);

sub faults
{
	my ($revision, @faults) = split /\n/, $main->query(<<~'SQL');
		BEGIN ISOLATION LEVEL REPEATABLE READ;
		SELECT serving_revision FROM projections WHERE name = 'teams';
		TABLE faults;
		COMMIT
		SQL
	$served{$revision} = 1;
	return @faults;
}

$main->query(slurp_file('test/t/029_generation_model.sql'));
$main->query('SELECT define_teams(1, 1);' . define_manager());

for my $round (1 .. $ROUNDS)
{
	my @faults;

	for (1 .. $STEPS_EACH)
	{
		$main->query('SELECT ' . join(', ', map { append_one() } 0 .. rand 3) . ';' . pick(@actions)->());
		push @faults, faults();
	}
	$main->query(define_teams(1) . '; SELECT wait_for(name) FROM projections');
	is(join("\n", @faults, faults()), '', "round $round");
	is($main->query('SELECT count(*) FROM events WHERE position NOT IN (SELECT position FROM handled)'),
		0, 'the handler has had every event');
	is($main->query(<<~'SQL'), '', 'the follows are those of the rows');
		SELECT * FROM (SELECT team, member FROM members) m
		FULL JOIN (SELECT key AS team, stream COLLATE "default" AS member FROM followed_streams) f
			ON (m.team, m.member) = (f.team COLLATE "default", f.member)
		WHERE m.team IS NULL OR f.team IS NULL
		SQL
}
cmp_ok(scalar keys %served, '>', $ROUNDS, 'revisions took over on the way');

done_testing();
