#!/usr/bin/env bash
# Installs what is missing, and nothing when nothing is. System packages come from apt; everything
# else goes into .deps/.
#
# usage: scripts/setup.sh build | test | lint | fuzz | bench | pretrained | triton | package | install | jax VERSION
set -euo pipefail
cd "$(dirname "$0")/.."

readonly DEPS=$PWD/.deps
readonly NEWEST_JAX=0.12.1
readonly PYTHON=${PYTHON:-/usr/bin/python3}

fail() {
  echo "setup: $*" >&2
  exit 1
}

entries() { grep -Ev '^(#|$)' "$1"; }

install_system_packages() {
  local list=third_party/apt/$1.txt package missing=() as_root=()
  if ! command -v apt-get >/dev/null; then
    echo "setup: there is no apt here; install your system's equivalents of $list" >&2
    return
  fi
  for package in $(entries "$list"); do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  if ((EUID != 0)); then
    command -v sudo >/dev/null || fail "as root, run: apt-get install ${missing[*]}"
    as_root=(sudo)
  fi
  echo "setup: installing ${missing[*]}"
  # One unreachable source fails the update, though the others may have all that is needed.
  "${as_root[@]}" apt-get update -qq || true
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
}

# install_environment FOLDER REQUIREMENTS [PYTHON]: a virtual environment, made again when its requirements change.
install_environment() {
  local folder=$1 requirements=$2
  [[ -x $folder/bin/python && $(cat "$folder/installed.txt" 2>/dev/null) == "$requirements" ]] && return
  echo "setup: making $folder"
  "${3:-$PYTHON}" -m venv --clear "$folder"
  "$folder/bin/python" -m pip install -q -r <(echo "$requirements")
  echo "$requirements" >"$folder/installed.txt"
}

# Prints the folder of a CUDA 13 toolkit, looking where third_party/Cuda.cmake looks.
find_toolkit() {
  local nvcc
  for nvcc in "${CUDA_HOME:-}/bin/nvcc" "$(command -v nvcc)" /usr/local/cuda/bin/nvcc; do
    if [[ -x $nvcc && $("$nvcc" --version) == *"release 13."* ]]; then
      dirname "$(dirname "$(realpath "$nvcc")")"
      return
    fi
  done
}

# NVIDIA's system packages put cuDNN and NCCL in /usr instead of the toolkit.
toolkit_has() {
  local toolkit=$1 file=$2
  [[ $toolkit ]] || return 1
  [[ -e $toolkit/$file || -e /usr/$file || -e /usr/include/$(uname -m)-linux-gnu/${file#include/} ]]
}

install_cuda() {
  local toolkit wheel file wheels=()
  toolkit=$(find_toolkit)
  while read -r wheel _ file; do
    toolkit_has "$toolkit" "$file" || wheels+=("$wheel")
  done < <(entries third_party/pip/cuda.txt)
  [[ $(cat "$DEPS/cuda/installed.txt" 2>/dev/null) == "${wheels[*]}" ]] && return
  rm -rf "$DEPS/cuda"
  ((${#wheels[@]})) || return 0
  echo "setup: installing ${wheels[*]} into $DEPS/cuda"
  "$PYTHON" -m venv "$DEPS/pip"
  "$DEPS/pip/bin/python" -m pip install -q --no-deps --no-cache-dir --target "$DEPS/cuda" "${wheels[@]}"
  echo "${wheels[*]}" >"$DEPS/cuda/installed.txt"
}

# The wheel is never imported, so it need not suit this Python.
install_ffi_headers() {
  local wheel
  wheel=$(entries third_party/pip/ffi.txt)
  [[ $(cat "$DEPS/ffi/installed.txt" 2>/dev/null) == "$wheel" ]] && return
  echo "setup: taking the FFI headers of $wheel into $DEPS/ffi"
  rm -rf "$DEPS/ffi"
  "$DEPS/venv/bin/python" -m pip install -q --no-deps --no-compile --only-binary :all: --python-version 3.13 \
    --ignore-requires-python --target "$DEPS/ffi/wheel" "$wheel"
  mv "$DEPS/ffi/wheel/jaxlib/include" "$DEPS/ffi"
  rm -rf "$DEPS/ffi/wheel"
  echo "$wheel" >"$DEPS/ffi/installed.txt"
}

set_up_build() {
  install_system_packages build
  install_cuda
}

set_up_test() {
  set_up_build
  install_system_packages test
  install_environment "$DEPS/venv" "$(entries third_party/pip/test.txt)"
  install_ffi_headers
}

set_up_lint() {
  set_up_test
  install_system_packages lint
}

set_up_fuzz() {
  set_up_build
  install_system_packages fuzz
}

set_up_bench() {
  set_up_build
  install_system_packages bench
  install_environment "$DEPS/bench" "$(entries third_party/pip/bench.txt
    grep -E '^(ml-dtypes|numpy|protobuf|safetensors|xxhash)=' third_party/pip/test.txt)"
}

set_up_pretrained() {
  set_up_build
  install_environment "$DEPS/pretrained" "$(entries third_party/pip/pretrained.txt
    entries third_party/pip/hub.txt
    grep -E '^(ml-dtypes|openai|pytest|safetensors|tritonclient.*|xxhash)==' third_party/pip/test.txt)"
}

set_up_triton() {
  set_up_test
  install_system_packages triton
  local wheels
  wheels=$(entries third_party/pip/triton.txt)
  [[ $(cat "$DEPS/triton/installed.txt" 2>/dev/null) == "$wheels" ]] && return
  echo "setup: unpacking tritonserver into $DEPS/triton"
  rm -rf "$DEPS/triton"
  "$DEPS/venv/bin/python" -m pip install -q --no-deps --no-compile --target "$DEPS/triton" -r third_party/pip/triton.txt
  echo "$wheels" >"$DEPS/triton/installed.txt"
}

set_up_package() {
  set_up_build
  install_system_packages package
  install_environment "$DEPS/package" "$(entries third_party/pip/package.txt)"
}

set_up_install() {
  set_up_test
  set_up_package
  install_system_packages install
}

# Prints a Python for a release of JAX. From 0.11 that is 3.12 or later, which Debian 12 does not package.
find_python_for_jax() {
  local python
  if [[ $(printf '%s\n' 0.11 "$1" | sort -V | head -1) != 0.11 ]]; then
    echo "$PYTHON"
    return
  fi
  for python in "$PYTHON" python3.{12,13,14} "${PYENV_ROOT:-$HOME/.pyenv}"/versions/3.1[2-4].*/bin/python; do
    if "$python" -c 'import sys; sys.exit(sys.version_info < (3, 12))' 2>/dev/null; then
      echo "$python"
      return
    fi
  done
  fail "JAX $1 needs Python 3.12 or later; name one, as in: PYTHON=/path/to/python3.12 make ..."
}

# JAX compiles with the toolkit's ptxas, so it needs none of the NVIDIA wheels that jax[cuda13] brings.
set_up_jax() {
  set_up_build
  local python=$DEPS/jax-$1/bin/python
  python=$(realpath -e "$python" 2>/dev/null || find_python_for_jax "$1")
  install_environment "$DEPS/jax-$1" "$(printf "%s==$1\n" jax jaxlib jax-cuda13-plugin jax-cuda13-pjrt
    entries third_party/pip/hub.txt
    [[ $1 != "$NEWEST_JAX" ]] || entries third_party/pip/libraries.txt
    grep -E '^(protobuf|pytest|pytest-xdist|safetensors|tokenizers|xxhash)=' third_party/pip/test.txt)" "$python"
}

case "${1:-} $#" in
"build 1" | "test 1" | "lint 1" | "fuzz 1" | "bench 1" | "pretrained 1" | "triton 1" | "package 1" | "install 1" |\
  "jax 2") "set_up_$1" "${@:2}" ;;
*) fail "usage: $0 build | test | lint | fuzz | bench | pretrained | triton | package | install | jax VERSION" ;;
esac
