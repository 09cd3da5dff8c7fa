#!/usr/bin/env bash
# Checks and times xrt on this machine's GPUs, the riskiest first, within 8 minutes. Fails if there is no GPU.
#
# usage: run.sh [--results FOLDER] [--only GROUP,...] [--minutes N] [--limit SECONDS] [--rehearse EMULATOR_FOLDER]
#
#   --results   where to write, as it goes (default: ./gpu-results)
#   --only      of doctor, rules, kinds, updates, latency, features, decoder, frameworks, language, compiled,
#               collectives, sanitizer and fixtures; and decoder_8b, which runs only if it is named
#   --minutes   take this long instead, for a second pass over what ran out of time
#   --limit     stop a case after this long (default: 15; eight times as long for Python)
#   --rehearse  try this script with no GPU, on a build's lib/xrt-emulator. That says nothing about a GPU.
#
# PYTHON names the interpreter that has NVIDIA's wheels and JAX, if any does (default: python3).
set -uo pipefail
export LC_ALL=C
# All ranks are on this machine, and NCCL can spend minutes on a network that leads nowhere.
export NCCL_SOCKET_IFNAME=${NCCL_SOCKET_IFNAME:-lo}

BUNDLE=$(dirname "$(realpath "$0")")
# shellcheck source=tests/gpu/harness.sh
source "$BUNDLE/harness.sh"
# shellcheck source=tests/gpu/machine.sh
source "$BUNDLE/machine.sh"
# shellcheck source=tests/gpu/checks.sh
source "$BUNDLE/checks.sh"
# shellcheck source=tests/gpu/python_checks.sh
source "$BUNDLE/python_checks.sh"

# In order, each with its weight. A group may use its share of the time that is left, so that one which hangs
# leaves time for the rest, and one which is quick gives them more.
readonly WEIGHTS=(doctor 8 rules 10 kinds 16 updates 8 latency 30 features 5 decoder 14 frameworks 5 language 6
  compiled 6 collectives 3 sanitizer 2 fixtures 2 decoder_8b 100)
readonly PYTHON=${PYTHON:-python3} JOBS=$(($(nproc) < 8 ? $(nproc) : 8))
RESULTS=gpu-results EMULATOR='' ONLY='' MINUTES=8 LIMIT=15 LAUNCHER=() CHOSEN=()
declare -A WEIGHT_OF

usage() {
  sed -n '2,/^set/s/^# \{0,1\}//p' "$0" >&2
  exit 2
}

read_options() {
  local group i
  while (($#)); do
    case "$1 ${2:+given}" in
    "--results given") RESULTS=$2 ;;
    "--only given") ONLY=${2//,/ } ;;
    "--minutes given") MINUTES=$2 ;;
    "--limit given") LIMIT=$2 ;;
    "--rehearse given") EMULATOR=$(realpath "$2") || usage ;;
    *) usage ;;
    esac
    shift 2
  done
  [[ "$MINUTES $LIMIT" =~ ^[1-9][0-9]{0,3}\ [1-9][0-9]{0,3}$ ]] || usage
  for ((i = 0; i < ${#WEIGHTS[@]}; i += 2)); do
    group=${WEIGHTS[i]}
    WEIGHT_OF[$group]=${WEIGHTS[i + 1]}
    if [[ " $ONLY " == *" $group "* || (-z $ONLY && $group != decoder_8b) ]]; then CHOSEN+=("$group"); fi
  done
  for group in $ONLY; do [[ " ${CHOSEN[*]} " == *" $group "* ]] || usage; done
}

run_groups() {
  local weight_left=0
  for GROUP in "${CHOSEN[@]}"; do ((weight_left += WEIGHT_OF[$GROUP])); done
  for GROUP in "${CHOSEN[@]}"; do
    GROUP_DEADLINE=$((EPOCHSECONDS + (DEADLINE - EPOCHSECONDS) * WEIGHT_OF[$GROUP] / weight_left))
    ((weight_left -= WEIGHT_OF[$GROUP]))
    echo "[${SECONDS}s] $GROUP"
    "check_$GROUP"
    wait
    print_summary "UNFINISHED: $GROUP was the last group to end" >"$RESULTS/summary.txt"
  done
}

print_latency() {
  [[ -e $RESULTS/latency.txt ]] || return
  awk 'function shown(value, format) { return value > 0 ? sprintf(format, value) : "-" }
       function ratio(part, whole) { return shown(whole > 0 ? part / whole : 0, "%.2f") }
       BEGIN { row = "%-36s%10s%11s%10s%12s%14s%10s\n"
               printf "\n" row, "median us", "JAX", "JAX tuned", "xrt", "bare graph", "xrt/best JAX", "xrt/bare" }
       { printf row, $1, shown($2, "%.1f"), shown($3, "%.1f"), shown($4, "%.1f"), shown($5, "%.1f"),
                ratio($4, $3 > 0 && $3 < $2 ? $3 : $2), ratio($4, $5) }' "$RESULTS/latency.txt"
}

# print_summary VERDICT
print_summary() {
  local group
  echo
  awk -F'\t' '$2 == "fail" && ++count <= 20 { print "FAIL " $1 ": " $3 ": " $4 }' "$RESULTS/results.tsv"
  echo "$(<"$LOGS/version") on $GPU_COUNT x $GPU${EMULATOR:+ (EMULATED)}${JAX:+, JAX $JAX}, in $SECONDS s"
  printf '\n%-14s%8s%8s%9s%13s\n' '' passed failed skipped 'out of time'
  for group in "${CHOSEN[@]}"; do
    awk -F'\t' -v group="$group" '$1 != group { next }
      { count[$4 == "out of time" ? "late" : $2]++ } $2 == "skip" && $3 == "all" { why = "  " $4 }
      END { printf "%-14s%8d%8d%9d%13d%s\n", group, count["pass"], count["fail"], count["skip"], count["late"], why }' \
      "$RESULTS/results.tsv"
  done
  print_latency
  [[ ! -e $RESULTS/figures.txt ]] || printf '\n%s\n' "$(<"$RESULTS/figures.txt")"
  echo
  if [[ $EMULATOR ]]; then
    echo "REHEARSAL $1: xrt ran on the emulator and JAX on the CPU, with no compute-sanitizer."
    echo "Nothing above is a GPU result."
  else
    echo "$1"
  fi
}

has_result() { cut -f2 "$RESULTS/results.tsv" | grep -x "$1" >/dev/null; }

read_options "$@"
# A case that is stopped at the deadline, and the summary, take a few seconds more.
readonly DEADLINE=$((EPOCHSECONDS + 60 * MINUTES - 10))
WORK=$(mktemp -d) || stop "cannot make a temporary folder"
trap 'rm -rf "$WORK"' EXIT
mkdir -p "$RESULTS" || stop "cannot make $RESULTS"
RESULTS=$(realpath "$RESULTS") LOGS=$RESULTS/logs
if [[ -e $RESULTS/results.tsv || -e $LOGS ]]; then
  # Minutes on a GPU are dear, so an earlier pass is never overwritten.
  earlier=$(mktemp -d "$RESULTS/earlier-XXXX") || stop "cannot write in $RESULTS"
  mv "$RESULTS"/{results.tsv,summary.txt,{latency,figures}.txt,logs,logs.tar.gz,compiled.tar.gz} "$earlier" 2>/dev/null
fi
mkdir "$LOGS" || stop "cannot write in $RESULTS"
touch "$RESULTS/results.tsv"
[[ -z $EMULATOR ]] || echo "REHEARSAL on the emulator: nothing below is a GPU result."
find_gpu
find_packages
run_groups
tar -czf "$RESULTS/logs.tar.gz" -C "$RESULTS" logs
has_result pass && ! has_result fail && verdict=PASSED || verdict=FAILED
print_summary "$verdict" | tee "$RESULTS/summary.txt"
[[ $verdict == PASSED ]]
