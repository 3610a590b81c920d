# Testing a finding of health(). t/102_health.pl fails unless some test calls cures() for each.
package EventStore::Test::Health;

use strict;
use warnings FATAL => 'all';

use Exporter qw(import);
use Test::More;

use EventStore::Test::Wait qw(wait_until);

our @EXPORT_OK = qw(cures finds);

# Waits for a finding, and returns its command. "words" is a pattern for "subject: problem";
# "dbname" and "user" say where and as whom to look. pg_monitor must never see
# the word "secret", which tests put in their streams' names and data.
sub finds
{
	my ($node, $finding, %options) = @_;
	my $session = $node->session(%options);
	my $row = wait_until("health() finds $finding", sub { $session->query(<<~"SQL") });
		SELECT subject || ': ' || problem, command FROM event_store.health('0')
		WHERE finding = '$finding' LIMIT 1
		SQL
	my ($problem, $command) = split /[|]/, $row, 2;
	my $monitored = $session->query(q{SET ROLE pg_monitor; SELECT * FROM event_store.health('0')});

	like($problem, $options{words} // qr/./, "health() finds $finding");
	unlike($monitored, $finding eq 'check_failed' ? qr/secret/ : qr/secret|check_failed/,
		'pg_monitor can run every check, and sees no event data');
	return $command;
}

# Finds it, runs its command as the superuser, and waits for it to go. "first" and "then", each SQL
# or a function, do what the advice leaves to the reader before and after the command.
sub cures
{
	my ($node, $finding, %options) = @_;
	my $command = finds($node, $finding, %options);

	for my $step (grep { defined } $options{first}, $command, $options{then})
	{
		ref $step ? $step->() : $node->query($step, dbname => $options{dbname});
	}
	$node->wait_for_query("SELECT problem FROM event_store.health('0') WHERE finding = '$finding'",
		'', %options);
	pass("$finding is cured by $command");
	return;
}

1;
