# shellcheck shell=bash
# Runs checks within their limits, and records each at once. Sourced by run.sh.
#
# $RESULTS/results.tsv has a line for each: the group, "pass", "fail" or "skip", a name and a reason.

readonly SKIP=77 TIMED_OUT=124

# Runs a command for at most $LIMIT seconds, and never past the deadline.
in_time() {
  local left=$((DEADLINE - EPOCHSECONDS)) status=0
  timeout --kill-after=3 $((left < 1 ? 1 : left < LIMIT ? left : LIMIT)) "$@" </dev/null || status=$?
  if ((status == TIMED_OUT || status == 137)); then
    echo "stopped: it did not end in time, or ran out of memory" >&2
  fi
  return $status
}

bundled() { in_time env PATH="$BUNDLE/bin:$PATH" LD_LIBRARY_PATH="$LIBRARY_PATH_OF_XRT" "$@"; }

with_python() {
  LIMIT=$((8 * LIMIT)) in_time env PYTHONPATH="$PYTHON_PATH" PYTHONDONTWRITEBYTECODE=1 \
    PYTHONSAFEPATH=1 XLA_PYTHON_CLIENT_PREALLOCATE=false "$PYTHON" "$@"
}

# json_value KEY: of the JSON on standard input, a number or a plain string.
json_value() { sed -n "s/.*\"$1\": *\"\{0,1\}\([^\",}]*\).*/\1/p" | head -1; }

# record OUTCOME NAME [REASON]
record() {
  local reason=${3:-}
  printf '%s\t%s\t%s\t%s\n' "$GROUP" "$1" "$2" "${reason//$'\t'/ }" >>"$RESULTS/results.tsv"
  [[ $1 != fail ]] || echo "FAIL $GROUP: $2: $reason"
}

log_of() { echo "$LOGS/$GROUP-${1//[\/ ]/-}"; }

# check NAME COMMAND...: passes if the command does. It is skipped if that gives $SKIP or needs a LAPACK that the
# machine lacks, or if the group's time is up.
check() {
  local log status=0
  log=$(log_of "$1")
  if ((EPOCHSECONDS >= GROUP_DEADLINE)); then
    record skip "$1" "out of time"
    return 1
  fi
  "${@:2}" >"$log" 2>&1 || status=$?
  if ((status == 0)); then
    record pass "$1"
  elif ((status == SKIP)) || grep -q 'cannot load LAPACK' "$log"; then
    record skip "$1" "$(tail -1 "$log" | cut -c1-200)"
  elif ((status == TIMED_OUT && EPOCHSECONDS >= DEADLINE)); then
    record skip "$1" "out of time"
  else
    record fail "$1" "exit $status: $(tail -1 "$log" | cut -c1-300)"
  fi
  return $status
}

# Runs a command in the background, once fewer than $JOBS are running.
spawn() {
  while (($(jobs -pr | wc -l) >= JOBS)); do wait -n; done
  "$@" &
}
