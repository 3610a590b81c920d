# shellcheck shell=bash
# A private copy of PostgreSQL with the extension installed, and throwaway servers on it.
#
# The sandbox is outside the checkout, because root runs servers as another user, who may not be
# able to read the checkout. There is one per user, checkout and PG_CONFIG:
#
#   postgres/   the copy, whose pg_config points into itself
#   build/      links to the sources, and their objects
#   run.PID/    one command's servers, sockets and logs, removed when it ends

set -euo pipefail
umask 022
cd "$(dirname "${BASH_SOURCE[0]}")/../.."
CHECKOUT=$PWD

# shellcheck source=test/harness/packages.sh
source test/harness/packages.sh
# shellcheck source=test/harness/releases.sh
source test/harness/releases.sh

# Nothing in the caller's environment may lead a client to another server.
WANTED_MAJOR=${PG:-}
for variable in "${!PG@}"; do
	[[ $variable == PG_* ]] || unset "$variable"
done

# PostgreSQL refuses to run as root. Its own account could reach the system's clusters.
SERVER_USER=nobody

extension_version() {
	sed -n "s/^default_version *= *'\(.*\)'/\1/p" event_store.control
}

# Runs a program in $RUN as the user who owns the servers.
as_server_user() (
	cd "$RUN"
	if ((EUID == 0)); then
		set -- setpriv --reuid="$SERVER_USER" --regid="$(id -g "$SERVER_USER")" --clear-groups "$@"
	fi
	if [[ -n ${SANITIZERS:-} ]]; then
		# PostgreSQL frees nothing at exit, and measures its stack by the addresses of variables.
		set -- LD_PRELOAD="$(gcc -print-file-name=libasan.so) $SANDBOX/start_sanitizer.so" \
			ASAN_OPTIONS="detect_leaks=0:detect_stack_use_after_return=0:log_path=$RUN/log/sanitizer" \
			UBSAN_OPTIONS="print_stacktrace=1:log_path=$RUN/log/sanitizer" "$@"
	fi
	exec env HOME="$RUN" TMPDIR="$RUN" "$@"
)

# own_folder NAME: makes a folder that only we can write and the servers can read, and prints it.
own_folder() {
	local parent=${TMPDIR:-/tmp} folder
	# Root's own TMPDIR may be closed to the server's user.
	((EUID != 0)) || parent=/tmp
	folder=$(realpath "$parent")/event_store-$EUID-$1

	mkdir -m 700 "$folder" 2>/dev/null || true
	[[ -d $folder && ! -L $folder && -O $folder ]] || die "$folder is not a folder of yours."
	if ((EUID == 0)); then
		chgrp "$(id -g "$SERVER_USER")" "$folder"
		chmod 750 "$folder"
	fi
	echo "$folder"
}

open_sandbox() {
	local key
	key=$(echo "$CHECKOUT $("$PG_CONFIG" --bindir)${SANITIZERS:-}" | cksum)
	SANDBOX=$(own_folder "${key%% *}")
}

# Sets BINDIR. The copy is made again when the original changes or the copy loses a file.
copy_postgres() {
	local copy=$SANDBOX/postgres folders folder
	BINDIR=$("$PG_CONFIG" --bindir)
	[[ ${IN_PLACE:-} != yes ]] || return 0

	mapfile -t folders < <("$PG_CONFIG" --bindir --pkglibdir --sharedir --includedir --includedir-server)
	if [[ ! -e $copy/stamp || $(<"$copy/stamp") != "$(copy_stamp "$copy" "${folders[@]}")" ]]; then
		rm -rf "$copy"
		if is_from_conda && command -v micromamba >/dev/null; then
			# Its prefix is written into its programs, which only the installer can change.
			conda_create "$copy$(dirname "$BINDIR")" --clone "$(dirname "$BINDIR")"
		else
			for folder in "${folders[@]}"; do
				mkdir -p "$copy$folder"
				cp -RL --preserve=timestamps "$folder/." "$copy$folder"
			done
		fi
		copy_stamp "$copy" "${folders[@]}" >"$copy/stamp"
	fi
	BINDIR=$copy$BINDIR
	[[ $("$BINDIR/pg_config" --pkglibdir) == "$copy"/* ]] ||
		die "A copy of the PostgreSQL in ${folders[0]} does not work on its own." \
			"If the extension may be installed into that PostgreSQL, add IN_PLACE=yes."
}

copy_stamp() {
	local copy=$1
	shift
	stat -c '%n %Y' "$@"
	find "$copy/" -type f ! -name stamp ! -name 'event_store*' | wc -l
}

# make_in FOLDER ARGUMENT...: runs make on links to the sources, in a folder of the sandbox.
make_in() {
	local folder=$SANDBOX/$1
	shift
	# conda-forge's build names a compiler of its own, with its flags and its C library's headers.
	if is_from_conda; then
		set -- CC=gcc CFLAGS="-O2 -g -Wall -fno-strict-aliasing -fwrapv -fexcess-precision=standard \
			-idirafter $CHECKOUT/test/harness/include \$(COPT)" "$@"
	fi
	mkdir -p "$folder"
	find "$folder" -type l -delete
	cp -Rsn "$CHECKOUT"/{Makefile,.clang-tidy,event_store.control,src} "$folder"
	[[ ! -d $CHECKOUT/updates ]] || cp -Rsn "$CHECKOUT/updates" "$folder"
	find "$folder" -type l \( -name '*.[od]' -o -name '*.bc' \) -delete
	# Files that have not changed stay in place, for another command's servers may be using them.
	make -C "$folder" --silent --no-print-directory --jobs="$(nproc)" INSTALL='install --compare' \
		PG_CONFIG="$BINDIR/pg_config" "$@" </dev/null >&2
}

build_sanitized() {
	make_in build install "COPT=-fsanitize=$SANITIZERS -fno-sanitize-recover=all -fno-omit-frame-pointer"
	# Left to start at the first malloc, inside a library's call of newlocale, the sanitizer deadlocks.
	gcc -shared -fPIC -fsanitize=address -Wl,-z,initfirst -o "$SANDBOX/start_sanitizer.so" -x c - <<<'int unused;'
}

# Stops the servers whose data is under a run folder, and removes it.
remove_run() {
	local pid_file pid
	while read -r pid_file; do
		pid=$(head -n 1 "$pid_file" 2>/dev/null) || continue
		# A crashed server's process id may be someone else's by now.
		if [[ /proc/$pid/cwd -ef ${pid_file%/*} ]] && kill -QUIT "$pid" 2>/dev/null; then
			while [[ /proc/$pid/cwd -ef ${pid_file%/*} ]]; do sleep 0.02; done
		fi
	done < <(find "$1" -name postmaster.pid 2>/dev/null)
	rm -rf "$1"
}

end_run() {
	trap '' INT TERM HUP PIPE
	cd "$CHECKOUT"
	keep "$RUN/log" log
	remove_run "$RUN"
}

# keep FOLDER NAME: copies a folder's files to results/NAME in the checkout.
keep() {
	[[ -d $1 && -w $CHECKOUT ]] || return 0
	{
		flock 9
		mkdir -p "$CHECKOUT/results/$2"
		find "$1" -maxdepth 1 -type f -exec cp --remove-destination -t "$CHECKOUT/results/$2" {} +
		((EUID != 0)) || chown -R --reference="$CHECKOUT" "$CHECKOUT/results"
	} 9<"$CHECKOUT"
}

begin_run() {
	local old
	for old in "$SANDBOX"/run.*; do
		if [[ -d $old ]] && ! kill -0 "${old##*.}" 2>/dev/null; then remove_run "$old"; fi
	done

	RUN=$SANDBOX/run.$$
	trap end_run EXIT
	trap 'exit 130' INT
	trap 'exit 143' TERM HUP PIPE
	mkdir -m 700 "$RUN" "$RUN/log"
	((EUID != 0)) || chown -R "$SERVER_USER" "$RUN"
}

# stage PATH...: copies those parts of the checkout that exist into the run folder.
stage() {
	local path
	for path in "$@"; do
		[[ ! -e $path ]] || cp -R "$path" "$RUN"
	done
	((EUID != 0)) || chown -R "$SERVER_USER" "$RUN"
}

# npm_folder PACKAGE_JSON: prints a folder in which what it lists is installed, once for all
# checkouts. Debian's modules do not install beside every Node.js.
npm_folder() {
	local key folder
	require_release Node.js 26 node --version
	key=$(cksum <"$1")
	folder=$(own_folder "npm-${key%% *}") || return
	{
		flock 9
		if [[ ! -e $folder/complete ]]; then
			echo "Installing from npm what $1 lists" >&2
			cp "$1" "$folder/package.json"
			npm install --prefix "$folder" --ignore-scripts --no-audit --no-fund --loglevel=error >&2 ||
				return
			touch "$folder/complete"
		fi
	} 9>"$folder/lock"
	echo "$folder"
}

# install_extension JOB...: installs the jobs' packages, and the extension into the sandbox.
install_extension() {
	choose_postgres
	require_packages build "$@"
	open_sandbox
	{
		flock 9
		copy_postgres
		if [[ -n ${SANITIZERS:-} ]]; then build_sanitized; else make_in build install; fi
	} 9>"$SANDBOX/lock"
}

# set_up JOB...: the same, and makes a run folder.
set_up() {
	install_extension "$@"
	PG_CONFIG=$(command -v "$PG_CONFIG") # or the new PATH would make it name the copy
	export PATH=$BINDIR:$PATH
	begin_run
}

# Sets PEERS to a folder with the npm packages that tests and benchmarks run against.
install_peers() {
	PEERS=$(npm_folder test/bench/peers/package.json)
	export PEERS
}

# create_cluster FOLDER, within the run folder.
create_cluster() {
	as_server_user initdb --pgdata="$1" --username=postgres --auth=trust --encoding=UTF8 \
		--no-locale --no-sync </dev/null >/dev/null
}

# start_server NAME=VALUE...: starts a server and points clients at it. $SETTINGS come last.
start_server() {
	local log=$RUN/log/server.log setting extra
	read -ra extra <<<"${SETTINGS:-}"

	create_cluster data
	for setting in listen_addresses= "unix_socket_directories=$RUN" port=5432 \
		shared_preload_libraries=event_store fsync=off max_prepared_transactions=10 \
		"$@" "${extra[@]}"; do
		echo "${setting%%=*} = '${setting#*=}'"
	done >>"$RUN/data/postgresql.conf"

	as_server_user pg_ctl start --pgdata=data --log="$log" --silent </dev/null ||
		die "$(<"$log")"
	export PGHOST=$RUN PGPORT=5432 PGUSER=postgres PGDATABASE=postgres PGCLIENTENCODING=UTF8
}
