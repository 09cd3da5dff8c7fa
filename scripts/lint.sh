#!/usr/bin/env bash
# Runs every style and static check, even after one fails.
#
# usage: scripts/lint.sh BUILD_FOLDER   (a finished build: clang-tidy reads its generated headers)
set -uo pipefail
cd "$(dirname "$0")/.." || exit

readonly BUILD=$1
PATH=$PWD/.deps/venv/bin:$PATH
failed=()

check() {
  echo "lint: $1"
  "${@:2}" || failed+=("$1")
}

sources() { find . \( -name '.?*' -o -path './build*' -o -path ./dist \) -prune -o -regex ".*\.\($1\)" -print0; }

format_c() { sources 'c\|h\|cc\|cu\|cuh' | xargs -0 clang-format --dry-run --Werror; }

# Only the files that this build compiled, since the others have no flags to be checked with.
tidy_c() {
  sed -n "s|^ *\"file\": \"\(.*\.c\)\".*|\1|p" "$BUILD/compile_commands.json" | grep -Fv "$(realpath "$BUILD")/" |
    sort -u | xargs -d '\n' -P "$(nproc)" -n 8 clang-tidy -p "$BUILD" --quiet 2>&1 | sed '/ generated\.$/d'
}

check_shell() { sources sh | xargs -0 shellcheck --external-sources .ci/run; }

check clang-format format_c
check clang-tidy tidy_c
check shellcheck check_shell
check "ruff format" ruff format --check --quiet
check "ruff check" ruff check --quiet
check mypy mypy

if ((${#failed[@]})); then
  echo "lint: failed: ${failed[*]}" >&2
  exit 1
fi
