#!/usr/bin/env bash
# Runs libFuzzer targets one after another, and stops at the first finding.
#
# usage: tests/fuzz/run.sh BUILD_FOLDER SECONDS_EACH [TARGET...]   (FUZZ_FLAGS go to libFuzzer)
set -euo pipefail

readonly BUILD=$1 DURATION=$2 HERE=${0%/*}
shift 2
# shellcheck disable=SC2046
(($#)) || set -- $(basename -s .c "$HERE"/targets/*.c)
read -ra flags <<<"${FUZZ_FLAGS:-}"
TIMEFORMAT='%U + %S CPU seconds'

for name; do
  # The corpus stays, so that the next run goes on from it.
  corpus=$BUILD/corpus/$name log=$BUILD/$name.log
  mkdir -p "$corpus"
  if ! { time FUZZ_SEEDS=$corpus "$BUILD/tests/bin/fuzz_$name" "$corpus" -max_total_time="$DURATION" \
    -timeout=20 -malloc_limit_mb=1024 -close_fd_mask=2 -artifact_prefix="$BUILD/$name-" "${flags[@]}"; } \
    2>"$log"; then
    tail -n 60 "$log" | cut -c 1-240
    echo "fuzz: $name failed. Fix the cause, and keep the input in $HERE/findings/$name/." >&2
    exit 1
  fi
  echo "fuzz: $name: $(sed -n 's/^#\([0-9]*\)\s*DONE *\(cov: [0-9]*\).*/\1 executions, \2/p' "$log"), $(tail -n 1 "$log")"
done
