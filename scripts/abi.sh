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

# Given a folder, abidw would go by base names, which some private headers share with public ones.
describe() {
  local header headers=()
  for header in "$PWD"/runtime/include/xrt/*.h; do headers+=(--header-file "$header"); done
  abidw "${headers[@]}" --drop-private-types --exported-interfaces-only --no-show-locs \
    --no-corpus-path --no-comp-dir-path --short-locs --no-architecture --no-elf-needed --type-id-style hash "$LIBRARY"
}

# abidiff's allowance for structs that grow also hides members that are swapped or change type.
members() {
  awk -F"'" '/<class-decl/ { owner = $2 } /<data-member/ { offset = $4; getline; print owner, $2, offset, $4 }' "$1" |
    sort -u
}

exported=$(nm --dynamic --defined-only "$LIBRARY" | awk '$2 != "A" { print $3 }')
! grep -Ev '^xrt_\w+@@?XRT_' <<<"$exported" || fail "those symbols are not versioned xrt_ symbols"
declared=$(cat runtime/include/xrt/*.h | grep -Pzo '\nXRT_API[^(;]*\(' | grep -Pao '\w+(?=\()' | sort -u)
diff <(echo "$declared") <(cut -d@ -f1 <<<"$exported" | sort -u) ||
  fail "the headers (<) and the library (>) have different functions"

if [[ $ACTION == record ]]; then
  describe >"$RELEASED"
else
  describe >"$LIBRARY.abi"
  if ! abidiff --no-added-syms --suppressions tests/abi/allowed.abignore "$RELEASED" "$LIBRARY.abi" ||
    comm -23 <(members "$RELEASED") <(members "$LIBRARY.abi") | sed 's/^/member moved or changed: /' | grep .; then
    fail "this breaks programs built for the released library. With a new soname, run: make abi-record"
  fi
  echo "abi: compatible with $RELEASED"
fi
