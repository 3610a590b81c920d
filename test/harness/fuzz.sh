#!/usr/bin/env bash
# make fuzz: runs libFuzzer on the archive's segment format for $SECS seconds.

# shellcheck source=test/harness/sandbox.sh
source "$(dirname "$0")/sandbox.sh"

require_packages build fuzz
open_sandbox
begin_run

clang-22 -std=gnu23 -g -O1 -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all -fno-strict-aliasing \
	-D_GNU_SOURCE -Isrc -isystem "$("$PG_CONFIG" --includedir-server)" -o "$RUN/segment" \
	test/fuzz/segment.c src/archive/segment.c src/core/packing.c \
	-L"$("$PG_CONFIG" --pkglibdir)" -L"$("$PG_CONFIG" --libdir)" -lpgcommon -lpgport -lzstd

mkdir -p results
"$RUN/segment" -max_total_time="${SECS:-10}" -seed="${SEED:-1}" -max_len=8192 -len_control=0 \
	-verbosity=0 -print_final_stats=1 -artifact_prefix=results/
