#!/usr/bin/env bash
# make lint: runs the linters named in $L, or all of them.

# shellcheck source=test/harness/sandbox.sh
source "$(dirname "$0")/sandbox.sh"
# shellcheck source=test/harness/console_build.sh
source test/harness/console_build.sh

ALL_LINTERS='format layers shell perl python javascript types warnings tidy console plpgsql'

lint_make() {
	{
		flock 9
		make_in lint --keep-going --file="$CHECKOUT/test/harness/lint.mk" "$@"
	} 9>"$SANDBOX/lint.lock"
}

lint_python() {
	"$PYTHON" -m flake8 --max-line-length=100 examples &&
		"$PYTHON" -m mypy --strict --no-error-summary --cache-dir="$SANDBOX/mypy" examples/python
}

lint_javascript() {
	local modules
	modules=$(npm_folder test/harness/package.json)/node_modules &&
		NODE_PATH=$modules "$modules/.bin/eslint" --config test/harness/eslint.config.js console/web examples test
}

lint_types() {
	local modules
	modules=$(npm_folder test/harness/package.json)/node_modules && "$modules/.bin/tsc" --project console
}

# The console's C, with warnings as errors and under clang-tidy.
lint_console() {
	make_console --keep-going event_store_console tidy CC=gcc \
		CFLAGS='-O2 -Werror -Wpedantic -Wshadow -Wundef -Wmissing-prototypes -Wduplicated-cond -Wlogical-op -Wformat=2'
}

run_linter() {
	case $1 in
	format) find src console -name '*.[ch]' ! -name embedded.c -exec clang-format-22 --dry-run --Werror {} + ;;
	layers) perl test/harness/layers.pl ;;
	shell) find .ci console test -type f \( -name '*.sh' -o -path .ci/run \) -exec shellcheck -x -e SC2119 {} + ;;
	perl) find test packaging -name '*.p[lm]' -exec perlcritic --quiet --profile=.perlcriticrc {} + ;;
	python) lint_python ;;
	javascript) lint_javascript ;;
	types) lint_types ;;
	warnings) lint_make all ;;
	tidy) lint_make tidy ;;
	console) lint_console ;;
	plpgsql) start_server && psql --no-psqlrc --quiet --file=test/harness/plpgsql_check.sql ;;
	*) die "No linter is named $1. There are: $ALL_LINTERS." ;;
	esac
}

set_up lint
status=0
for linter in ${L:-$ALL_LINTERS}; do
	if run_linter "$linter"; then
		echo "ok      $linter"
	else
		echo "FAILED  $linter"
		status=1
	fi
done
exit "$status"
