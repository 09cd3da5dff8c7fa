# shellcheck shell=bash
# The groups that need Python, and most of them JAX. Sourced by run.sh.

readonly COMPILED=(cudnn_attention large_sort large_cumsum mlp gemm_triton_bf16 gemm_fp8 conv_backward select_k)
readonly TIMED=(mlp transformer_generate gpt2_decode transformer_decode bf16_product)
readonly DECODERS=(scanned:float32 unrolled:bfloat16 generate:bfloat16 scanned:bfloat16)

has_jax() {
  [[ -v JAX ]] || JAX=$(find_jax)
  [[ $JAX ]] || ! record skip all "$PYTHON has no JAX for CUDA"
}

# A rehearsal tries the script, for which the first of a list will do.
few() { [[ $EMULATOR ]] && echo "$1" || echo "$@"; }

compile() { with_python -m tests.gpu.compile "$@" ${EMULATOR:+--rehearse}; }

has_cudnn_thunk() { bundled xrt inspect "$1/model.xla" --json | grep -E '"kind": *"cudnn"' || ! echo "no cuDNN thunk"; }

compile_and_check() {
  local folder=$WORK/compiled/gpu/$1
  check "$1 compiles" compile "$1" "$folder" || return
  in_both_modes "$1" gives_expected "$folder"
  [[ $1 != cudnn_attention || $EMULATOR ]] || check "$1 is a cuDNN graph" has_cudnn_thunk "$folder"
}

check_compiled() {
  local name
  has_jax || return
  for name in $(few "${COMPILED[@]}"); do spawn compile_and_check "$name"; done
  wait
  [[ ! -d $WORK/compiled || $EMULATOR ]] || tar -czf "$RESULTS/compiled.tar.gz" -C "$WORK/compiled" gpu
}

time_bare_graph() {
  bundled bare_graph "$@" 2>&1 | tee "$WORK/floor" && return
  # A program that needs the host cannot be captured, so it has no such floor.
  grep -q 'needs the host' "$WORK/floor" && return "$SKIP"
}

# add_row NAME LOG XRT [FLOOR]: microseconds for latency.txt, with JAX's two from the log of that name.
add_row() {
  local jax_times
  mapfile -t jax_times < <(grep -Ex '[0-9]+\.[0-9]+' "$(log_of "$2")")
  echo "$1 ${jax_times[0]:-0} ${jax_times[1]:-0} ${3:-0} ${4:-0}" >>"$RESULTS/latency.txt"
}

# benches NAME MODEL [OPTION...]
benches() { check "$1 bench" bundled xrt bench "${@:2}" --json ${EMULATOR:+--calls 2}; }
median_of() { json_value median_us <"$(log_of "$1 bench")"; }

compare_latency() {
  local folder=$WORK/timed floor=''
  local run=("$folder/model.xla" --inputs "$folder/inputs.safetensors" --device gpu)
  rm -rf "$folder"
  check "$1 under JAX" compile "$1" "$folder" --time
  [[ -e $folder/case.json ]] || return
  check "$1 equals JAX" gives_expected "$folder" || return
  benches "$1" "${run[@]}" || return
  check "$1 bare" time_bare_graph "${run[@]}" && floor=$(tail -1 "$WORK/floor")
  add_row "$1" "$1 under JAX" "$(median_of "$1")" "$floor"
}

# One at a time, so that nothing else uses the GPU.
check_latency() {
  local name
  has_jax || return
  for name in $(few "${TIMED[@]}"); do compare_latency "$name"; done
}

with_package() { XRT_LIBRARY=$BUNDLE/lib/libxrt.so.0 LD_LIBRARY_PATH=$LIBRARY_PATH_OF_XRT with_python "$@"; }

# compare_decoder SIZE FORM:TYPE. `xrt check` holds the rewritten program to the one that XLA compiled.
compare_decoder() {
  local folder=$WORK/decoder name=$2:$1 size=${EMULATOR:+rehearsal} bytes
  local run=("$folder/model" --inputs "$folder/inputs.safetensors" --device gpu)
  rm -rf "$folder" && mkdir "$folder"
  check "$name under JAX" with_package -m tests.gpu.decode "${size:-$1}" "${2%:*}" "${2#*:}" "$folder"
  [[ -e $folder/inputs.safetensors ]] || return
  benches "$name" "${run[@]}" && add_row "$name" "$name under JAX" "$(median_of "$name")" || return
  bytes=$(json_value least_bytes <"$(log_of "$name under JAX")")
  [[ -z $bytes ]] || awk -v name="$name" -v bytes="$bytes" -v time="$(median_of "$name")" \
    'BEGIN { printf "%s reads what a step must at %.0f GB/s\n", name, bytes / time / 1e3 }' >>"$RESULTS/figures.txt"
  check "$name in both modes" bundled xrt check "$folder/model" --device gpu
  benches "$name:no-passes" "${run[@]}" --rewrite none &&
    add_row "$name:no-passes" "$name under JAX" "$(median_of "$name:no-passes")"
}

check_decoder() {
  local form
  has_jax || return
  for form in $(few "${DECODERS[@]}"); do compare_decoder small "$form"; done
}

# At the sizes of Llama 3 8B, with 16 GB of weights in TMPDIR.
check_decoder_8b() {
  local form LIMIT=$((10 * LIMIT))
  has_jax || return
  for form in $(few {scanned,unrolled,generate}:bfloat16); do compare_decoder 8b "$form"; done
}

uses_package() { with_package -m tests.gpu.frameworks "$1" "$BUNDLE/fixtures/models" ${EMULATOR:+--rehearse}; }

check_frameworks() {
  local name names=(jax torch cupy)
  [[ -z $EMULATOR ]] || names=(numpy)
  if ! with_python -c 'import ml_dtypes, numpy' 2>"$(log_of trial)"; then
    record skip all "$PYTHON has no NumPy or no ml_dtypes"
    return
  fi
  spawn check "export and check" uses_package export
  fits_fixtures && for name in "${names[@]}"; do spawn check "arrays of $name" uses_package "$name"; done
}

time_language_model() {
  local build=$BUNDLE options=(--gpu --tokens 200 --rounds 1)
  [[ -z $EMULATOR ]] || build=$EMULATOR/../.. options=(--small --streams 4 --tokens 8 --rounds 1)
  with_python -c 'import jinja2, tokenizers, xxhash' || return "$SKIP"
  XRT_BUILD_DIR=$build LD_LIBRARY_PATH=$LIBRARY_PATH_OF_XRT PATH=$BUNDLE/bin:$PATH LIMIT=$((2 * LIMIT)) \
    with_python -m tests.language.benchmark "${options[@]}"
}

check_language() {
  has_jax && check "tokens a second" time_language_model && grep '^|' "$(log_of "tokens a second")" >>"$RESULTS/figures.txt"
}
