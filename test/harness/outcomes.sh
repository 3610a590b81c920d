# shellcheck shell=bash
# Recording and counting the outcomes of tests, a line for each in the file $OUTCOMES.

# report ok|FAILED|SKIPPED|n/a KIND NAME [REMARK]
report() {
	printf '%-7s %-10s %s\n' "$1" "$2" "$3${4:+ ($4)}" | tee -a "$OUTCOMES"
}

# Repeats what went wrong, and prints the totals. In CI a skipped test is a failure.
sum_up() {
	awk -v in_ci="${CI:-}" '
		{ count[$1]++ }
		$1 == "FAILED" || $1 == "SKIPPED" { print }
		END {
			printf "%d passed, %d failed, %d skipped\n", count["ok"], count["FAILED"], count["SKIPPED"]
			exit count["FAILED"] > 0 || (in_ci != "" && count["SKIPPED"] > 0)
		}' "$OUTCOMES"
}
