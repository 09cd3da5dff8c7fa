# shellcheck shell=bash
# The groups that need only xrt and the GPU: check_GROUP runs each. Sourced by run.sh.

fits_fixtures() {
  [[ $CAPABILITY == 9.0 ]] || ! record skip all "the fixtures are compiled for H100 and H200"
}

# cases_of GROUP: the name of each, and how many devices it needs.
cases_of() { awk -v group="$1" '$3 == group { print $1, $2 }' "$BUNDLE/cases.txt"; }

tolerance_of() { json_value tolerance <"$1/case.json"; }

# gives_expected CASE [OPTION...], under the command in the array LAUNCHER if there is one.
gives_expected() {
  local outputs=$WORK/outputs-$BASHPID.safetensors notes=$WORK/notes-$BASHPID status=0
  bundled "${LAUNCHER[@]}" "$BUNDLE/bin/xrt" run "$1/model.xla" --inputs "$1/inputs.safetensors" --output "$outputs" \
    --device gpu "${@:2}" 2>"$notes" || status=$?
  cat "$notes" >&2
  ((status == 0)) || return $status
  # Right answers from a fallback say nothing of the graph that was asked for.
  bundled compare_outputs "$outputs" "$1/expected.safetensors" "$(tolerance_of "$1")" && rm "$outputs" &&
    ! grep 'note: .*refused' "$notes"
}

# in_both_modes NAME CHECKER CASE
in_both_modes() {
  local mode
  for mode in stream graph; do check "$1 $mode" "$2" "$3" --mode $mode; done
}

# shows COMMAND...: checks it, and also prints what it said.
shows() {
  check "$@"
  cat "$(log_of "$1")"
}

# Only NVIDIA's own cuDNN uses NVRTC, so a rehearsal needs none.
has_every_feature() {
  ! sed "${EMULATOR:+/^ *NVRTC /d}" "$(log_of report)" | grep -E 'UNAVAILABLE|MISSING|TOO OLD' | sort | head -3 | grep .
}

check_doctor() {
  # It loads each of NVIDIA's libraries, perhaps for the first time since the machine started.
  LIMIT=$((3 * LIMIT)) shows report bundled xrt doctor --device gpu
  check "every feature and library" has_every_feature
}

check_rules() {
  local subject name
  while read -r subject name; do
    spawn check "$name" bundled driver_rule "$BUNDLE/lib/librules_$subject.so" "$name"
  done <"$BUNDLE/rules.txt"
}

check_listed_cases() {
  local name
  fits_fixtures || return
  while read -r name _; do
    spawn in_both_modes "$name" gives_expected "$BUNDLE/fixtures/$name"
  done < <(cases_of "$GROUP")
}

check_kinds() { check_listed_cases; }
check_fixtures() { check_listed_cases; }

# moves CASE CONTEXTS
moves() {
  bundled move_buffers "$1/expected.safetensors" "$(tolerance_of "$1")" "$2" "$1/model.xla" \
    --inputs "$1/inputs.safetensors" --device gpu --mode graph
}

check_updates() {
  local name
  fits_fixtures || return
  while read -r name _; do spawn check "$name" moves "$BUNDLE/fixtures/$name" 1; done < <(cases_of kinds)
}

# The second run must use what the first one stored.
tunes() {
  local cache=$WORK/tuning-$BASHPID.json
  gives_expected "$1" --tuning-cache "$cache" && cat "$cache" && gives_expected "$1" --tuning-cache "$cache"
}

traces() { gives_expected "$1" --trace "$LOGS/trace.json" && grep -q '"ph":"X"' "$LOGS/trace.json"; }

# request PORT BODY: posts it to the server that `serves` started, and prints the answer.
request() {
  local socket
  exec {socket}<>"/dev/tcp/127.0.0.1/$1" || return
  printf 'POST /v2/models/classifier/infer HTTP/1.1\r\nHost: 127.0.0.1\r\nConnection: close\r\n' >&"$socket"
  printf 'Content-Length: %d\r\n\r\n%s' "${#2}" "$2" >&"$socket"
  timeout "$LIMIT" cat <&"$socket"
}

serves() {
  local address=$WORK/address-$BASHPID server answer
  # Otherwise timeout also signals its group, and a second signal stops the server at once.
  LD_LIBRARY_PATH=$LIBRARY_PATH_OF_XRT timeout --foreground --kill-after=3 "$LIMIT" \
    "$BUNDLE/bin/xrt-serve" --port 0 --device gpu "$BUNDLE/fixtures/models/classifier" </dev/null >"$address" &
  server=$!
  while ! grep -qs 'http://' "$address"; do
    kill -0 $server 2>/dev/null || return
    sleep 0.1
  done
  answer=$(request "$(sed -n '/http:/s/.*://p' "$address")" \
    '{"inputs": [{"name": "x", "datatype": "FP32", "shape": [1, 4], "data": [1, 2, 3, 4]}]}')
  echo "$answer"
  # However the server spells them, these are the logits.
  kill $server && wait $server && [[ $(sed -E 's/ |\.0+\b//g' <<<"$answer") == *'[3.75,-4,4.75,2.5,-8,0.75]'* ]]
}

# The loop of this model never ends for a zero, which is what `xrt bench` gives it.
stops() {
  bundled xrt bench "$BUNDLE/fixtures/models/doublings" --device gpu --mode graph --timeout 1 \
    --max-iterations 1000000000000 2>"$WORK/stop"
  cat "$WORK/stop"
  grep -q 'stopped at its deadline' "$WORK/stop"
}

check_features() {
  local model fixtures=$BUNDLE/fixtures/0.10.2
  fits_fixtures || return
  spawn check "the server" serves
  spawn check "two contexts at once" moves "$fixtures/transformer_generate" 2
  spawn check "a timeout in a loop" stops
  spawn check "a trace" traces "$fixtures/two_streams"
  spawn check "tuning cuBLASLt" tunes "$fixtures/mlp_cublaslt"
  spawn check "tuning cuDNN" tunes "$fixtures/conv_forward"
  for model in jit/mosaic models/{independent,sequences,memory}; do
    spawn check "xrt check $model" bundled xrt check "$BUNDLE/fixtures/$model" --device gpu
  done
}

# NCCL prints its version when it makes a communicator, which shows that nothing stood in for it.
gives_expected_with_nccl() {
  NCCL_DEBUG=VERSION gives_expected "$@" >"$WORK/nccl" || return
  [[ $EMULATOR ]] || grep 'NCCL version' "$WORK/nccl" || ! echo "NCCL was not used"
}

# One at a time: NCCL's kernels wait for their peers, which crawls on shared GPUs.
check_collectives() {
  local name devices checker
  fits_fixtures || return
  while read -r name devices; do
    [[ $name == nccl/* ]] && checker=gives_expected_with_nccl || checker=gives_expected
    if ((devices > GPU_COUNT)); then
      record skip "$name" "needs more GPUs"
    else
      in_both_modes "$name" $checker "$BUNDLE/fixtures/$name"
    fi
  done < <(cases_of collectives)
}

check_sanitizer() {
  local name sanitizer
  fits_fixtures || return
  if ! sanitizer=$(find_sanitizer); then
    record skip all "compute-sanitizer is not installed"
    return
  fi
  # xrt probes the driver with calls that may fail, and handles that.
  local LAUNCHER=("$sanitizer" --tool memcheck --report-api-errors no --error-exitcode 9) LIMIT=$((2 * LIMIT))
  [[ -z $EMULATOR ]] || LAUNCHER=(env)
  # A program that only opens the GPU shows whether the machine allows the tool at all.
  if ! bundled "${LAUNCHER[@]}" "$BUNDLE/bin/find_gpu" >"$(log_of trial)" 2>&1; then
    record skip all "compute-sanitizer does not work here: $(grep -im1 error "$(log_of trial)" | cut -c1-200)"
    return
  fi
  for name in 0.10.2/{mlp_cublaslt,nested_control,scan_layers,two_streams} libraries/kernels_{sort,top_k} own/scan; do
    spawn in_both_modes "$name" gives_expected "$BUNDLE/fixtures/$name"
  done
}
