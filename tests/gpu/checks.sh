# shellcheck shell=bash
# The checks. Each leaves a line "pass", "fail" or "skip", with a name and a reason, in $WORK/GROUP.results.
# Sourced by run.sh.

# Runs a command for at most $LIMIT seconds, and never past the deadline.
in_time() {
  local left=$((DEADLINE - EPOCHSECONDS)) limit=${LIMIT:-60} status=0
  if ((left <= 0)); then
    echo "not run: out of time" >&2
    return 124
  fi
  timeout --kill-after=3 $((left < limit ? left : limit)) "$@" </dev/null || status=$?
  ((status != 124)) || echo "ran out of time" >&2
  return $status
}

bundled() { in_time env PATH="$BUNDLE/bin:$PATH" LD_LIBRARY_PATH="$LIBRARY_PATH_OF_XRT" "$@"; }

with_jax() {
  LIMIT=150 in_time env PYTHONPATH="$BUNDLE/python${PYTHONPATH:+:$PYTHONPATH}" PYTHONDONTWRITEBYTECODE=1 \
    PYTHONSAFEPATH=1 XLA_PYTHON_CLIENT_PREALLOCATE=false "$PYTHON" "$@"
}

# json_value KEY: of the JSON on standard input, a number or a plain string.
json_value() { sed -n "s/.*\"$1\": *\"\{0,1\}\([^\",}]*\).*/\1/p" | head -1; }

record() { printf '%s\t%s\t%s\n' "${@:2:2}" "${4:-}" >>"$WORK/$1.results"; }

log_of() { echo "$LOGS/$1-${2//[\/ ]/-}"; }

# check GROUP NAME COMMAND...: passes if the command does.
check() {
  local log
  log=$(log_of "$1" "$2")
  if "${@:3}" >"$log" 2>&1; then
    record "$1" pass "$2"
  else
    record "$1" fail "$2" "exit $?: $(tail -1 "$log" | cut -c1-300)"
    return 1
  fi
}

# Runs a command in the background, once fewer than $JOBS are running.
spawn() {
  while (($(jobs -pr | wc -l) >= JOBS)); do wait -n; done
  "$@" &
}

# gives_expected CASE MODE [LAUNCHER...]
gives_expected() {
  local outputs=$WORK/outputs-$BASHPID.safetensors notes=$WORK/notes-$BASHPID status=0
  bundled "${@:3}" "$BUNDLE/bin/xrt" run "$1/model.xla" --inputs "$1/inputs.safetensors" --output "$outputs" \
    --device gpu --mode "$2" 2>"$notes" || status=$?
  cat "$notes" >&2
  ((status == 0)) || return $status
  # Right answers from a fallback say nothing of the graph that was asked for.
  ! grep 'refused a graph' "$notes" &&
    bundled compare_outputs "$outputs" "$1/expected.safetensors" "$(json_value tolerance <"$1/case.json")" &&
    rm "$outputs"
}

# in_both_modes GROUP NAME CHECKER CASE [LAUNCHER...]
in_both_modes() {
  local mode
  for mode in stream graph; do check "$1" "$2 $mode" "$3" "$4" $mode "${@:5}"; done
}

# Prints the name of each fixture, and how many devices it needs.
list_fixtures() {
  local name
  (cd "$BUNDLE/fixtures" && find . -name model.xla -printf '%h\n' | cut -c3- | sort) | while read -r name; do
    echo "$name $(json_value devices <"$BUNDLE/fixtures/$name/case.json")"
  done
}

check_fixtures() {
  local name devices
  while read -r name devices; do
    [[ $devices == 1 && $name != nccl/* ]] || continue
    spawn in_both_modes fixtures "$name" gives_expected "$BUNDLE/fixtures/$name"
  done < <(list_fixtures)
  wait
}

# NCCL prints its version when it makes a communicator, which shows that nothing stood in for it.
gives_expected_with_nccl() {
  NCCL_DEBUG=VERSION gives_expected "$@" >"$WORK/nccl" || return
  [[ $EMULATOR ]] || grep 'NCCL version' "$WORK/nccl" || ! echo "NCCL was not used"
}

# check_collectives PATTERN. One at a time: NCCL's kernels wait for their peers, which crawls on shared GPUs.
check_collectives() {
  local name devices checker
  while read -r name devices; do
    [[ $name == nccl/* ]] && checker=gives_expected_with_nccl || checker=gives_expected
    if ((devices > GPU_COUNT)); then
      record collectives skip "$name" "needs more GPUs"
    elif [[ $devices != 1 || $name == nccl/* ]]; then
      in_both_modes collectives "$name" $checker "$BUNDLE/fixtures/$name"
    fi
  done < <(list_fixtures | grep -E "$1")
}

check_under_sanitizer() {
  local name sanitizer launcher=(env)
  if ! sanitizer=$(find_sanitizer); then
    record sanitizer skip all "compute-sanitizer is not installed"
    return
  fi
  # xrt probes the driver with calls that may fail, and handles that.
  [[ $EMULATOR ]] || launcher=("$sanitizer" --tool memcheck --report-api-errors no --error-exitcode 9)
  for name in "$@"; do
    spawn in_both_modes sanitizer "$name" gives_expected "$BUNDLE/fixtures/$name" "${launcher[@]}"
  done
  wait
}

compile() { with_jax -m tests.gpu.compile "$@" ${EMULATOR:+--rehearse}; }

has_cudnn_thunk() { bundled xrt inspect "$1/model.xla" --json | grep -E '"kind": *"cudnn"' || ! echo "no cuDNN thunk"; }

compile_and_check() {
  local folder=$WORK/compiled/gpu/$1
  check compiled "$1 compiles" compile "$1" "$folder" || return
  in_both_modes compiled "$1" gives_expected "$folder"
  [[ $1 == cudnn_attention ]] || return
  if [[ $EMULATOR ]]; then
    record compiled skip "$1 is a cuDNN graph" "a cuDNN graph needs a GPU to compile"
  else
    check compiled "$1 is a cuDNN graph" has_cudnn_thunk "$folder"
  fi
}

check_compiled() {
  local name
  for name in "$@"; do spawn compile_and_check "$name"; done
  wait
  [[ ! -d $WORK/compiled || $EMULATOR ]] || tar -czf "$RESULTS/compiled.tar.gz" -C "$WORK/compiled" gpu
}

# Adds a row to $WORK/latency: the name, then microseconds for JAX, JAX tuned, xrt and the bare graph.
compare_latency() {
  local folder=$WORK/timed jax_times own floor outcome log
  log=$(log_of latency "$1 bare")
  local run=("$folder/model.xla" --inputs "$folder/inputs.safetensors" --device gpu)
  rm -rf "$folder"
  check latency "$1 under JAX" compile "$1" "$folder" --time
  [[ -e $folder/case.json ]] || return
  mapfile -t jax_times < <(grep -Ex '[0-9]+\.[0-9]+' "$(log_of latency "$1 under JAX")")
  check latency "$1 equals JAX" gives_expected "$folder" auto
  check latency "$1 bench" bundled xrt bench "${run[@]}" --json ${EMULATOR:+--calls 2}
  own=$(json_value median_us <"$(log_of latency "$1 bench")")
  # A program that needs the host cannot be captured, so it has no such floor.
  if ! floor=$(bundled bare_graph "${run[@]}" 2>"$log"); then
    grep -q 'needs the host' "$log" && outcome=skip || outcome=fail
    record latency $outcome "$1 bare" "no bare graph for $1: $(tail -1 "$log" | cut -c1-100)"
  fi
  echo "$1 ${jax_times[0]:-0} ${jax_times[1]:-0} ${own:-0} ${floor:-0}" >>"$WORK/latency"
}
