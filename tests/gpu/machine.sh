# shellcheck shell=bash disable=SC2034
# Finds the GPU, the CUDA libraries and the optional tools. Sourced by run.sh.

stop() {
  echo "FAILED: $*" >&2
  exit 1
}

# NVIDIA's wheels come first, since JAX uses those; then a toolkit; then wherever the loader looks.
cuda_library_folders() {
  local folder
  "$PYTHON" -c 'import nvidia; print(*nvidia.__path__, sep="\n")' 2>/dev/null |
    while read -r folder; do find "$folder/" -mindepth 2 -maxdepth 2 -name lib; done
  for folder in ${CUDA_HOME:+"$CUDA_HOME/lib64"} /usr/local/{cuda,nvidia}/lib64; do
    [[ ! -d $folder ]] || echo "$folder"
  done
}

# Sets LIBRARY_PATH_OF_XRT, GPU, GPU_COUNT and CAPABILITY, or stops.
find_gpu() {
  local folders found nature
  folders=$(cuda_library_folders | paste -sd:)
  LIBRARY_PATH_OF_XRT=${EMULATOR:+$EMULATOR:}$BUNDLE/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}${folders:+:$folders}
  bundled xrt --version >"$LOGS/version" 2>&1 ||
    stop "xrt does not start here; it needs a glibc as new as the one it was built on: $(<"$LOGS/version")"

  found=$(bundled find_gpu 2>"$LOGS/find_gpu") || stop "no usable GPU: $(<"$LOGS/find_gpu")"
  read -r nature GPU_COUNT CAPABILITY GPU <<<"$found"
  [[ $nature == real || $EMULATOR ]] || stop "libcuda.so.1 is the emulator, not a GPU; see --rehearse"
  [[ $nature == emulated || -z $EMULATOR ]] || stop "$EMULATOR does not hold the emulator's libcuda.so.1"
}

find_sanitizer() {
  [[ $EMULATOR ]] || PATH=$PATH:${CUDA_HOME:-/usr/local/cuda}/bin command -v compute-sanitizer
}

# Prints JAX's version if it can compile for CUDA; with a GPU, if it also sees that GPU.
find_jax() {
  local check='jax.devices("cuda")'
  [[ -z $EMULATOR ]] || check='import jax_plugins'
  with_jax -c "import jax; $check; print(jax.__version__)" 2>"$LOGS/jax"
}
