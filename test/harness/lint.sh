#!/usr/bin/env bash
# make lint: runs the linters named in $L, or all of them.

# shellcheck source=test/harness/sandbox.sh
source "$(dirname "$0")/sandbox.sh"

ALL_LINTERS='format layers shell perl python javascript warnings tidy plpgsql'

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
		NODE_PATH=$modules "$modules/.bin/eslint" --config test/harness/eslint.config.js examples test
}

run_linter() {
	case $1 in
	format) find src -name '*.[ch]' -exec clang-format-22 --dry-run --Werror {} + ;;
	layers) perl test/harness/layers.pl ;;
	shell) find .ci test -type f \( -name '*.sh' -o -path .ci/run \) -exec shellcheck -x -e SC2119 {} + ;;
	perl) find test packaging -name '*.p[lm]' -exec perlcritic --quiet --profile=.perlcriticrc {} + ;;
	python) lint_python ;;
	javascript) lint_javascript ;;
	warnings) lint_make all ;;
	tidy) lint_make tidy ;;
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
