#!/usr/bin/env bash
# Installs xrt in each supported way, outside the checkout, and runs a model with the result.
#
# usage: scripts/check_install.sh BUILD_FOLDER [WAY...]
# docs/installing.md lists the ways. Most build anew, so ccache helps, and need a package index.
set -euo pipefail

project=$(realpath "$(dirname "$0")/..")
build=$(realpath "$1")
ways=("${@:2}")
((${#ways[@]})) || ways=(cmake pkg_config cpack fetch_content source_wheel pip_git portable export aarch64 bare)
commit=$(git -C "$project" rev-parse HEAD)
scratch=$(mktemp -d)
trap 'rm -rf --one-file-system "$scratch"' EXIT

readonly MODEL=$scratch/linear EXPECTED="3.75 -4 4.75 2.5 -8 0.75"
readonly PYTHON_EXAMPLE="import sys, xrt; print(*map('{:g}'.format, xrt.load(sys.argv[1])([1, 2, 3, 4])))"
cp -r "$project/tests/fixtures/models/linear" "$MODEL"
cp -r "$project/tests/install/consumer" "$scratch"
cp "$project/examples/minimal/minimal.c" "$scratch/consumer"

# Make hands its ARGS down to every make below it.
unset LD_LIBRARY_PATH PYTHONPATH XRT_LIBRARY MAKEFLAGS MAKELEVEL ARGS
export TMPDIR=$scratch CCACHE_BASEDIR=$scratch CCACHE_NOHASHDIR=1 SKBUILD_BUILD_DIR=build
export CMAKE_BUILD_PARALLEL_LEVEL=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}
# Kernels for one generation of GPUs compile faster, and install the same way.
export CMAKE_ARGS=-DXRT_ARCHITECTURES=90
if command -v ccache >/dev/null; then export CMAKE_C_COMPILER_LAUNCHER=ccache; fi
# A fresh clone lacks the compiler that set-up may have put in this one.
CUDA_HOME=$(sed -n 's|^XRT_NVCC:.*=\(.*\)/bin/nvcc$|\1|p' "$build/CMakeCache.txt")
export CUDA_HOME

expect() {
  local printed
  printed=$("$@")
  [[ $printed == "$EXPECTED" ]] || { echo "$1 printed \"$printed\", not \"$EXPECTED\"" && return 1; }
}

try_programs() {
  "$1/xrt" bench "$MODEL" --calls 1
  "$1/xrt-serve" --help
}

# Installs in one place and uses it from another, as nothing may depend on the prefix.
install_moved() {
  cmake --install "$build" --prefix "$PWD/first"
  mv first prefix
}

try_package() {
  cmake -S "$scratch/consumer" -B build -DCMAKE_PREFIX_PATH="$1"
  cmake --build build
  expect build/shared "$MODEL"
  LD_LIBRARY_PATH=$(dirname "$(find "$1" -name libxrt.a)") expect build/static "$MODEL"
  try_programs "$1/bin"
}

try_python() {
  try_programs venv/bin
  expect venv/bin/python -c "$PYTHON_EXAMPLE" "$MODEL"
}

check_cmake() {
  install_moved
  try_package "$PWD/prefix"
}

check_pkg_config() {
  install_moved
  local libdir shared static
  PKG_CONFIG_PATH=$(find "$PWD/prefix" -name pkgconfig)
  export PKG_CONFIG_PATH
  libdir=$(pkg-config --variable=libdir xrt)
  read -ra shared < <(pkg-config --cflags --libs xrt)
  read -ra static < <(pkg-config --cflags --libs --static xrt | sed 's/-lxrt /-l:libxrt.a /')
  cc -o shared "$scratch/consumer/minimal.c" "${shared[@]}"
  cc -o static "$scratch/consumer/minimal.c" "${static[@]}"
  LD_LIBRARY_PATH=$libdir expect ./shared "$MODEL"
  LD_LIBRARY_PATH=$libdir expect ./static "$MODEL"
}

check_cpack() {
  cpack --config "$build/CPackConfig.cmake" -B .
  tar xf xrt-runtime-*.tar.gz --one-top-level=archive --strip-components=1
  try_package "$PWD/archive"
  rm -r build
  dpkg-deb --field xrt-runtime_*.deb Depends | grep libzstd
  dpkg-deb --extract xrt-runtime_*.deb root
  try_package "$PWD/root/usr"
}

check_fetch_content() {
  cmake -S "$scratch/consumer" -B build -DXRT_URL="file://$project" -DXRT_COMMIT="$commit" "$CMAKE_ARGS"
  cmake --build build
  expect build/shared "$MODEL"
  LD_LIBRARY_PATH=build/_deps/xrt-build/lib expect build/static "$MODEL"
}

check_source_wheel() {
  python3 -m venv venv
  git clone --quiet "$project" source
  venv/bin/pip wheel --no-deps ./source
  rm -rf source
  venv/bin/pip install xrt_runtime-*-py3-none-*.whl
  try_python
}

check_pip_git() {
  python3 -m venv venv
  venv/bin/pip install "git+file://$project@$commit"
  try_python
}

# shellcheck source=scripts/check_packages.sh
source "$project/scripts/check_packages.sh"

failures=0
for way in "${ways[@]}"; do
  mkdir "$scratch/$way"
  SECONDS=0
  # As the condition of an `if`, the check would run without `set -e`.
  (cd "$scratch/$way" && "check_$way") 3>&1 >"$scratch/log" 2>&1 &
  if wait $!; then
    echo "install: $way works ($SECONDS s)"
  else
    tail -n 40 "$scratch/log"
    echo "install: $way failed"
    failures=$((failures + 1))
  fi
done
((failures == 0))
