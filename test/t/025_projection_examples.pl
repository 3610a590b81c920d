# The examples of projections run, and end with the rows that their events give.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

use EventStore::Test qw(start_node);

my %endings = (
	bank => <<~'ROWS',
		account-1|30
		account-2|70

		account-1|1|cash|100
		account-1|2|to account-2|-70
		account-2|1|from account-1|70
		ROWS
	expiry => <<~'ROWS',
		order-1|Placed, Reminded, Paid
		order-2|Placed, Reminded, Reminded, Expired
		ROWS
	projects => <<~'ROWS',
		project-1|user-1|2
		project-2|user-2|2
		project-1|{"title": "Bridge", "members": {"user-1": "Ann"}}
		project-2|{"title": "Tunnel", "members": {"user-2": "Robert"}}
		ROWS
	tenants => <<~'ROWS',
		1
		invoice-1@globex|7
		invoice-1@globex|1|{"amount": 7}
		ROWS
	orders => <<~'ROWS');
		order-1|Confirmed|cup|1
		order-1|Confirmed|tea|2
		order-4|Placed|pot|1
		2025-03-01|all|2|65
		2025-03-01|north|1|40
		2025-03-01|south|1|25
		2025-03-02|all|1|10
		2025-03-02|north|1|10
		ROWS

my $node = start_node();
for my $name (sort keys %endings)
{
	$node->query("CREATE DATABASE $name");
	$node->query('CREATE EXTENSION event_store', dbname => $name);
	my ($status, $output, $errors) = $node->psql($name, slurp_file("examples/$name.sql"));

	is($status, 0, "$name runs to its end") or diag($errors);
	is(substr("$output\n", -length $endings{$name}), $endings{$name}, "$name ends with its rows");
}

done_testing();
