# One-statement SQL reducers, each beside the GROUP BY that fills the same table from a plain one.
use strict;
use warnings FATAL => 'all';

use FindBin;

use Bench qw(compare expect seconds_taken);
use Bench::Database;

my $EVENTS = 300_000;
my $KEYS = 5000;

sub loaded_database
{
	my $database = Bench::Database->new('event_store');

	$database->query("\\i '$FindBin::Bin/reducers.sql'");
	$database->settle;
	return $database;
}

my $database;

# Times the SQL, which must fill the table with the true rows. Returns events per second.
sub fill_rate
{
	my ($table, $sql) = @_;
	my $session = ($database //= loaded_database())->session;
	my $columns = $table eq 'documents' ? 'key, state' : '*';

	$session->query("SELECT event_store.drop_projection('$table', missing_ok => true); TRUNCATE $table");
	my $seconds = seconds_taken(sub { $session->query($sql) });
	expect('true rows',
		$session->query("SELECT count(*) FROM (SELECT $columns FROM $table INTERSECT TABLE ${table}_grouped) t"),
		$KEYS);
	return $EVENTS / $seconds;
}

for my $line (
	[ integers => 'integers' ],
	[ texts => 'text' ],
	[ dates => 'dates' ],
	[ cases => 'CASE on the type' ],
	[ paths => 'nested paths' ],
	[ documents => 'documents' ])
{
	my ($table, $kind) = @{$line};
	my $fold = "SELECT event_store.create_projection('$table', '${table}_reducer');"
	  . "SELECT event_store.wait_for('$table', '10min')";

	compare("Fold 300,000 events into 5,000 rows: $kind",
		unit => 'events/s',
		contenders => [
			'SQL reducer' => sub { fill_rate($table, $fold) },
			'one GROUP BY' => sub { fill_rate($table, "INSERT INTO $table TABLE ${table}_grouped") },
		],
		targets => [ { of => 'SQL reducer', to => 'one GROUP BY', at_least => 0.75 } ]);
}
