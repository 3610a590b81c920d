#!/usr/bin/env bash
# make distcheck: installs the last commit as its users would, from a git clone and from a .deb
# built out of the PGXN archive, and runs the first examples and the console on a stock cluster each time.

# shellcheck source=test/harness/sandbox.sh
source "$(dirname "$0")/sandbox.sh"

# Sets ROOT to a new copy of PostgreSQL without the extension, and puts it first on the path.
fresh_postgres() {
	SANDBOX=$RUN/$1 IN_PLACE=no copy_postgres
	ROOT=$RUN/$1/postgres
	find "$ROOT" -name 'event_store*' -prune -exec rm -r {} +
	PATH=$BINDIR:$PATH
}

# The console in PATH must show the stream of the README's example.
check_console() (
	coproc exec event_store_console --port 0 README.md
	trap 'kill "$COPROC_PID"' EXIT
	read -r address <&"${COPROC[0]}"
	perl -MHTTP::Tiny -e 'print HTTP::Tiny->new(no_proxy => "127.0.0.1")->get(shift)->{content}' \
		"${address}queries/streams" | grep -q '"account-1"' || die "The installed console does not work."
)

run_examples() {
	local page
	start_server fsync=on max_prepared_transactions=0
	for page in README.md docs/installing.md; do
		[[ -e $RUN/clone/$page ]] || continue
		createdb "$page"
		PGDATABASE=$page prove -I test/lib test/harness/example.pl :: "$RUN/clone/$page"
	done
	PATH=$ROOT/usr/bin:$PATH check_console
	as_server_user pg_ctl stop --pgdata=data --silent
	rm -r "$RUN/data"
	echo "ok      installed from $1"
}

require_packages build test dist deb unpack console
open_sandbox
begin_run
unset MAKEFLAGS MAKELEVEL
name=event_store-$(extension_version)

git clone --quiet "file://$CHECKOUT" "$RUN/clone"
make -s -C "$RUN/clone" dist OUT="$RUN"
unzip -q -d "$RUN" "$RUN/$name.zip"
diff --recursive --exclude=.git --exclude=META.json "$RUN/clone" "$RUN/$name"
[[ $(json_pp <"$RUN/$name/META.json") == *"\"version\" : \"$(extension_version)\""* ]] ||
	die "META.json lacks the version."

fresh_postgres cloned
make -s -C "$RUN/clone" --jobs="$(nproc)" PG_CONFIG="$BINDIR/pg_config"
make -s -C "$RUN/clone" install PG_CONFIG="$BINDIR/pg_config"
make -s -C "$RUN/clone/console" install PREFIX="$ROOT/usr"
run_examples 'a git clone'

PATH=${PATH#*:}
make -s -C "$RUN/$name" deb OUT="$RUN"
fresh_postgres packaged
for package in "$RUN"/postgresql-*-event-store_*.deb "$RUN"/event-store-console_*.deb; do
	echo "Depends: $(dpkg-deb --field "$package" Depends)"
	apt-get --simulate -qq install "$package" >/dev/null
	dpkg-deb --extract "$package" "$ROOT"
done
run_examples 'the .deb'
