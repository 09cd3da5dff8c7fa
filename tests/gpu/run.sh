#!/usr/bin/env bash
# Checks and times xrt on this machine's GPUs, within 8 minutes. Fails if there is none.
#
# usage: run.sh [--results FOLDER] [--only GROUP,...] [--rehearse EMULATOR_FOLDER]
#
#   --results   where to leave summary.txt, logs.tar.gz and compiled.tar.gz (default: ./gpu-results)
#   --only      of fixtures, collectives, sanitizer, compiled and latency
#   --rehearse  try this script with no GPU, on a build's lib/xrt-emulator. That says nothing about a GPU.
#
# PYTHON names the interpreter that has NVIDIA's wheels and JAX, if any does (default: python3).
set -uo pipefail
export LC_ALL=C

BUNDLE=$(dirname "$(realpath "$0")")
# shellcheck source=tests/gpu/machine.sh
source "$BUNDLE/machine.sh"
# shellcheck source=tests/gpu/checks.sh
source "$BUNDLE/checks.sh"

readonly SANITIZED=(0.10.2/{mlp_cublaslt,nested_control,scan_layers,top_k_vocabulary,two_streams} 0.12.1/select_k)
readonly COMPILED=(cudnn_attention mlp gemm_triton_bf16 gemm_fp8 conv_backward sort_large cumsum select_k)
readonly TIMED=(mlp transformer_decode transformer_generate gpt2_decode bf16_product)
readonly CHECK_GROUPS=(fixtures collectives sanitizer compiled latency)
readonly PYTHON=${PYTHON:-python3} DEADLINE=$((EPOCHSECONDS + 470)) JOBS=$(($(nproc) < 8 ? $(nproc) : 8))
RESULTS=gpu-results EMULATOR='' ONLY=${CHECK_GROUPS[*]}

usage() {
  sed -n '2,/^set/s/^# \{0,1\}//p' "$0" >&2
  exit 2
}

read_options() {
  local group
  while (($#)); do
    case "$1 ${2:+given}" in
    "--results given") RESULTS=$2 ;;
    "--only given") ONLY=${2//,/ } ;;
    "--rehearse given") EMULATOR=$(realpath "$2") || usage ;;
    *) usage ;;
    esac
    shift 2
  done
  for group in $ONLY; do [[ " ${CHECK_GROUPS[*]} " == *" $group "* ]] || usage; done
}

# begins GROUP: whether it was asked for.
begins() { [[ " $ONLY " == *" $1 "* ]] && echo "[${SECONDS}s] $1"; }

has_jax() {
  [[ -v JAX ]] || JAX=$(find_jax)
  [[ $JAX ]] || ! record "$1" skip all "$PYTHON has no JAX for CUDA"
}

fits_fixtures() {
  [[ $CAPABILITY == 9.0 ]] || ! record "$1" skip all "the fixtures are compiled for H100 and H200"
}

# What matters most comes first, in case time runs out.
run_checks() {
  local name
  begins fixtures && fits_fixtures fixtures && check_fixtures
  begins collectives && fits_fixtures collectives && check_collectives '^nccl/'
  begins compiled && has_jax compiled && check_compiled "${COMPILED[@]}"
  begins latency && has_jax latency && for name in "${TIMED[@]}"; do compare_latency "$name"; done
  begins sanitizer && fits_fixtures sanitizer && check_under_sanitizer "${SANITIZED[@]}"
  begins collectives && fits_fixtures collectives && check_collectives '^[0-9]'
}

print_latency() {
  [[ -e $WORK/latency ]] || return
  awk 'function shown(value, format) { return value > 0 ? sprintf(format, value) : "-" }
       function ratio(part, whole) { return shown(whole > 0 ? part / whole : 0, "%.2f") }
       BEGIN { row = "%-22s%10s%11s%10s%12s%14s%10s\n"
               printf "\n" row, "median us", "JAX", "JAX tuned", "xrt", "bare graph", "xrt/best JAX", "xrt/bare" }
       { printf row, $1, shown($2, "%.1f"), shown($3, "%.1f"), shown($4, "%.1f"), shown($5, "%.1f"),
                ratio($4, $3 > 0 && $3 < $2 ? $3 : $2), ratio($4, $5) }' "$WORK/latency"
}

print_summary() {
  local group verdict=PASSED
  grep -qs ^pass "$WORK"/*.results && ! grep -qs ^fail "$WORK"/*.results || verdict=FAILED
  echo
  awk -F'\t' '$1 == "fail" && ++count <= 20 { print "FAIL " $2 ": " $3 }' "$WORK"/*.results
  echo "$(<"$LOGS/version") on $GPU_COUNT x $GPU${EMULATOR:+ (EMULATED)}${JAX:+, JAX $JAX}, in $SECONDS s"
  printf '\n%-14s%8s%8s%9s\n' '' passed failed skipped
  for group in $ONLY; do
    awk -F'\t' -v group="$group" '{ count[$1]++ } $1 == "skip" { why = $3 }
      END { printf "%-14s%8d%8d%9d  %s\n", group, count["pass"], count["fail"], count["skip"], why }' \
      "$WORK/$group.results"
  done
  print_latency
  echo
  if [[ $EMULATOR ]]; then
    echo "REHEARSAL $verdict: xrt ran on the emulator and JAX on the CPU, with no compute-sanitizer."
    echo "Nothing above is a GPU result."
  else
    echo "$verdict"
  fi
  [[ $verdict == PASSED ]]
}

read_options "$@"
WORK=$(mktemp -d) || stop "cannot make a temporary folder"
trap 'rm -rf "$WORK"' EXIT
LOGS=$WORK/logs
mkdir -p "$RESULTS" "$LOGS" || stop "cannot make $RESULTS"
rm -f "$RESULTS"/{summary.txt,logs.tar.gz,compiled.tar.gz}
[[ -z $EMULATOR ]] || echo "REHEARSAL on the emulator: nothing below is a GPU result."
find_gpu
run_checks
cp "$WORK"/*.results "$LOGS"
tar -czf "$RESULTS/logs.tar.gz" -C "$WORK" logs
print_summary | tee "$RESULTS/summary.txt"
