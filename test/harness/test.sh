#!/usr/bin/env bash
# make test: runs the tests named in $T, or all of them, and counts each file as one test.

# shellcheck source=test/harness/sandbox.sh
source "$(dirname "$0")/sandbox.sh"
# shellcheck source=test/harness/applies.sh
source test/harness/applies.sh
# shellcheck source=test/harness/outcomes.sh
source test/harness/outcomes.sh
# shellcheck source=test/harness/first_release.sh
source test/harness/first_release.sh
# shellcheck source=test/harness/console_build.sh
source test/harness/console_build.sh
shopt -s nullglob

export TEST_TIMEOUT=${TEST_TIMEOUT:-900}
read -ra wanted <<<"${T:-}"

# select_tests FILE...: the names of those that are wanted. A name in $T may be a pattern.
select_tests() {
	local file name pattern
	for file in "$@"; do
		name=${file##*/}
		name=${name%.*}
		for pattern in "${wanted[@]:-*}"; do
			# shellcheck disable=SC2053
			if [[ $name == $pattern ]]; then
				echo "$name"
				break
			fi
		done
	done
}

# A failed assertion ends one process, and a test that crashes its server may not notice.
failed_assertions() {
	grep -hs '^TRAP: ' "$@" /dev/null
}

# run_driver KIND PROGRAM INPUT_FOLDER RESULTS_NAME TEST...: pg_regress or its isolation twin.
run_driver() {
	local kind=$1 program=$2 input=$3 results=$4 log=$RUN/log/$1.log name
	shift 4
	(($# > 0)) || return 0

	# Without an expected file the driver gives up, rather than show the new test's output.
	as_server_user mkdir -p "$input/expected" "$kind"
	for name in "$@"; do as_server_user touch "$input/expected/$name.out"; done

	as_server_user timeout --foreground "$TEST_TIMEOUT" "$program" --bindir="$BINDIR" \
		--inputdir="$input" --outputdir="$kind" --dbname=contrib_regression --encoding=UTF8 \
		--no-locale "$@" </dev/null &>"$log" || true
	keep "$RUN/$kind/results" "$results"

	for name in "$@"; do
		if grep -qE "^(test $name +\.\.\. ok|ok [0-9]+ +- $name) " "$log"; then
			report ok "$kind" "$name"
		else
			report FAILED "$kind" "$name"
		fi
	done
	if grep -q "^FAILED *$kind " "$OUTCOMES"; then
		if [[ -s $RUN/$kind/regression.diffs ]]; then
			sed "s|$RUN/$kind/results|results/$results|; s|/\./|/|; s|$RUN/||g" "$RUN/$kind/regression.diffs"
		else
			cat "$log"
		fi
		echo "Server log: $CHECKOUT/results/log/server.log"
	fi
}

# The regression and isolation tests share one server.
run_sql_tests() {
	start_server
	run_driver regress "$drivers/regress/pg_regress" . . "${regress[@]}"
	run_driver isolation "$drivers/isolation/pg_isolation_regress" test/isolation isolation \
		"${isolation[@]}"
	if failed_assertions "$RUN/log/server.log"; then report FAILED server assertions; fi
	as_server_user pg_ctl stop --pgdata=data --mode=immediate --silent
}

# Runs in a shell of its own, as the server's user.
run_tap_test() {
	local name=$1 output=log/$1.tap reason
	if timeout --foreground "$TEST_TIMEOUT" prove --verbose "test/t/$name.pl" &>"$output" &&
		! failed_assertions tmp_check/log/"$name"_*.log; then
		# The whole file, or any test or subtest in it.
		if reason=$(grep -m 1 -oiP '\.pl \.+ \Kskipped:.*|^ *(not )?ok [0-9]+.* # \K(skip|todo).*' "$output"); then
			report SKIPPED tap "$name" "$reason"
		else
			report ok tap "$name" "$SECONDS s"
		fi
	else
		report FAILED tap "$name" "$SECONDS s"
		{
			grep -v '^ok ' "$output"
			# What a test dies of goes to its log alone.
			grep -q 'Tests were run but\|No subtests run\|Bail' "$output" &&
				tail -n 20 "tmp_check/log/regress_log_$name"
			echo "Test log: $CHECKOUT/results/log/regress_log_$name"
			printf "Server log: %s\n" tmp_check/log/"$name"_*.log | sed "s|tmp_check|$CHECKOUT/results|"
		} | cat
	fi
}

run_tap_tests() {
	(($# > 0)) || return 0
	create_cluster template
	export -f run_tap_test report failed_assertions
	export RUN CHECKOUT OUTCOMES CLUSTER_TEMPLATE=$RUN/template
	# shellcheck disable=SC2016
	printf '%s\n' "$@" |
		TESTDIR=$RUN TESTDATADIR=$RUN/tmp_check TESTLOGDIR=$RUN/tmp_check/log \
			PG_REGRESS=$drivers/regress/pg_regress \
			PERL5LIB=$RUN/test/lib:$(tap_modules)${PERL5LIB:+:$PERL5LIB} \
			as_server_user xargs --max-procs="${JOBS:-$(($(nproc) + 1))}" --max-args=1 \
			bash -c 'run_tap_test "$1"; true' bash
	keep "$RUN/tmp_check/log" log
}

# Prints the prefix of a copy of PostgreSQL $OLD_PG that has the extension installed.
install_old_postgres() (
	set -e
	# shellcheck disable=SC2034 # install_extension reads these.
	local WANTED_MAJOR=$OLD_PG ASSERT=no IN_PLACE=no

	install_extension >&2
	dirname "$BINDIR"
)

# install_tools TAP_TEST...: the programs that only some tests run.
install_tools() {
	local name programs
	for name in "$@"; do
		if grep -q '^use EventStore::Test::Peers' "test/t/$name.pl"; then install_peers; fi
		if grep -q FIRST_RELEASE "test/t/$name.pl"; then install_first_release; fi
	done
	if [[ -n ${OLD_PG:-} ]]; then
		OLD_INSTALL=$(install_old_postgres)
		export OLD_INSTALL
	fi
	if [[ $* == *_drivers* ]]; then
		NODE_PATH=$(npm_folder examples/node/package.json)/node_modules
		export NODE_PATH
	fi
	if [[ $* == *_console_* ]]; then install_console; fi
	if [[ $* == *_console_pages* ]]; then install_browser; fi
	if [[ $* == *_prometheus* ]]; then
		programs=$(own_folder programs)
		{
			flock 9
			unpack_program prometheus-sql-exporter prometheus-sql-exporter "$programs"
			unpack_program promtool prometheus "$programs"
		} 9>"$programs/lock"
		PATH=$PATH:$programs
	fi
}

regress_files=(sql/*.sql)
isolation_files=(test/isolation/specs/*.spec)
tap_files=(test/t/*.pl)
mapfile -t regress < <(select_tests "${regress_files[@]}")
mapfile -t isolation < <(select_tests "${isolation_files[@]}")
mapfile -t tap < <(select_tests "${tap_files[@]}")
for pattern in "${wanted[@]}"; do
	[[ -n $(wanted=("$pattern") && select_tests "${regress[@]}" "${isolation[@]}" "${tap[@]}") ]] ||
		die "No test is named $pattern: see sql/, test/isolation/specs/ and test/t/."
done

choose_postgres
require_packages build
if [[ ${tap[*]} == *_sharding* ]] && is_from_debian; then require_packages proxy; fi
set_up test

# CI names a file to which the outcomes are added.
collected=${OUTCOMES:-/dev/null}
OUTCOMES=$RUN/outcomes
mkdir -p "$RUN/tmp_check/log"
touch "$OUTCOMES"
stage sql expected test console contrib examples docs README.md CHANGELOG.md
drivers=$(dirname "$(pg_config --pgxs)")/../test

applicable=()
for name in "${tap[@]}"; do
	reason=$(why_not_here "$name")
	if [[ -n $reason ]]; then report n/a tap "$name" "$reason"; else applicable+=("$name"); fi
done
install_tools "${applicable[@]}"

if ((${#regress[@]} + ${#isolation[@]} > 0)); then run_sql_tests & fi
run_tap_tests "${applicable[@]}"
wait

for name in "${regress[@]}" "${isolation[@]}" "${tap[@]}"; do
	grep -qE "^\S+ +\S+ +$name( |\$)" "$OUTCOMES" || report FAILED missing "$name" "it did not run"
done
cat "$OUTCOMES" >>"$collected"
sum_up
