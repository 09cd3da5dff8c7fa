#!/usr/bin/env bash
# Holds libxrt's binary interface against the released one, or records it as the released one.
#
# usage: scripts/abi.sh check | record LIBRARY   (built with -g)
set -euo pipefail
cd "$(dirname "$0")/.."

readonly ACTION=$1 LIBRARY=$2 RELEASED=tests/abi/libxrt.abi

fail() {
  echo "abi: $*" >&2
  exit 1
}

describe() {
  abidw --headers-dir runtime/include --drop-private-types --exported-interfaces-only --no-show-locs \
    --no-corpus-path --no-comp-dir-path --short-locs --no-architecture --no-elf-needed --type-id-style hash "$LIBRARY"
}

exported=$(nm --dynamic --defined-only "$LIBRARY" | awk '$2 != "A" { print $3 }')
! grep -Ev '^xrt_\w+@@?XRT_' <<<"$exported" || fail "those symbols are not versioned xrt_ symbols"
declared=$(cat runtime/include/*.h | grep -Pzo '\nXRT_API[^(;]*\(' | grep -Pao '\w+(?=\()' | sort -u)
diff <(echo "$declared") <(cut -d@ -f1 <<<"$exported" | sort -u) ||
  fail "the headers (<) and the library (>) have different functions"

if [[ $ACTION == record ]]; then
  describe >"$RELEASED"
else
  describe >"$LIBRARY.abi"
  abidiff --no-added-syms --suppressions tests/abi/allowed.abignore "$RELEASED" "$LIBRARY.abi" ||
    fail "this breaks programs built for the released library. With a new soname, run: make abi-record"
  echo "abi: compatible with $RELEASED"
fi
