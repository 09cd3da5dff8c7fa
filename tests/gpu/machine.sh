# shellcheck shell=bash disable=SC2034
# Finds the GPU, the CUDA libraries and the optional tools. Sourced by run.sh.

stop() {
  echo "FAILED: $*" >&2
  exit 1
}

wheel_folders() { timeout 20 "$PYTHON" -c 'import nvidia; print(*nvidia.__path__, sep=":")' 2>/dev/null; }

# Sets LIBRARY_PATH_OF_XRT, GPU, GPU_COUNT and CAPABILITY, or stops.
find_gpu() {
  local found nature LIMIT=60
  LIBRARY_PATH_OF_XRT=${EMULATOR:+$EMULATOR:}$BUNDLE/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
  [[ ! -d /usr/local/nvidia/lib64 ]] || LIBRARY_PATH_OF_XRT+=:/usr/local/nvidia/lib64
  # As the wheel's commands do. In a rehearsal, the emulator's libraries must go with its driver.
  export XRT_LIBRARY_PATH=${EMULATOR:-${XRT_LIBRARY_PATH:+$XRT_LIBRARY_PATH:}$(wheel_folders)}
  bundled xrt --version >"$LOGS/version" 2>&1 ||
    stop "xrt does not start here; it needs a glibc as new as the one it was built on: $(<"$LOGS/version")"

  if ! found=$(bundled find_gpu 2>"$LOGS/find_gpu"); then
    bundled xrt doctor --device gpu 2>&1 | tee "$LOGS/doctor-report"
    stop "no usable GPU: $(<"$LOGS/find_gpu")"
  fi
  read -r nature GPU_COUNT CAPABILITY GPU <<<"$found"
  [[ $nature == real || $EMULATOR ]] || stop "libcuda.so.1 is the emulator, not a GPU; see --rehearse"
  [[ $nature == emulated || -z $EMULATOR ]] || stop "$EMULATOR does not hold the emulator's libcuda.so.1"
}

# Sets PYTHON_PATH, with the bundle's copies of the packages that the machine lacks.
find_packages() {
  local package lacking='import importlib.util as i, sys; print(*(n for n in sys.argv[1:] if not i.find_spec(n)))'
  PYTHON_PATH=$BUNDLE/python${PYTHONPATH:+:$PYTHONPATH}
  for package in $(timeout 20 "$PYTHON" -c "$lacking" safetensors tokenizers xxhash 2>/dev/null); do
    PYTHON_PATH+=:$BUNDLE/spare/$package
  done
}

find_sanitizer() {
  [[ $EMULATOR ]] || PATH=$PATH:${CUDA_HOME:-/usr/local/cuda}/bin command -v compute-sanitizer
}

# Prints JAX's version if it can compile for CUDA; with a GPU, if it also sees that GPU.
find_jax() {
  local check='jax.devices("cuda")'
  [[ -z $EMULATOR ]] || check='import jax_plugins'
  with_python -c "import jax; $check; print(jax.__version__)" 2>"$LOGS/jax"
}
