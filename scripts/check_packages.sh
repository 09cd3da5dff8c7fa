# shellcheck shell=bash disable=SC2154
# The ways that need a new root, and so root's rights. Sourced by check_install.sh.

# make_root PACKAGES: a minimal Debian in ./root, which reaches the package indexes as this machine does.
make_root() {
  local mirror release file
  "$project/scripts/setup.sh" install
  # shellcheck disable=SC2016 # These variables are apt's.
  read -r mirror release < <(apt-get indextargets --format '$(REPO_URI) $(RELEASE)' 'Label: Debian' | sort -u)
  debootstrap --variant=minbase --include="ca-certificates,$1" "$release" root "$mirror"
  for file in /etc/{hosts,pip.conf,ssl/certs/ca-certificates.crt} /usr/local/share/ca-certificates \
    /etc/apt/apt.conf.d/*prox* ~/.config/pip/pip.conf "${PIP_CERT:-}" "${SSL_CERT_FILE:-}" "${REQUESTS_CA_BUNDLE:-}"; do
    [[ ! -e $file ]] || cp -rL --parents --remove-destination "$file" root
  done
  cp -r "$MODEL" root
  [[ ! -e root/usr/bin/cc ]]
}

# Its mounts are in a namespace of their own, so they end with the command.
in_root() {
  # shellcheck disable=SC2016
  unshare --mount sh -ec 'mount -t proc proc root/proc; mount --rbind /dev root/dev
    exec chroot root env -u CUDA_HOME -u TMPDIR -u CMAKE_C_COMPILER_LAUNCHER -u CMAKE_ARGS -u SKBUILD_BUILD_DIR \
      PATH=/usr/sbin:/usr/bin:/sbin:/bin "$@"' sh "$@"
}

build_packages() {
  (unset CMAKE_ARGS SKBUILD_BUILD_DIR CCACHE_BASEDIR && make -C "$project" wheel ARCH="$1")
}

install_wheel() {
  cp "$project"/dist/xrt_runtime*x86_64.whl root
  in_root python3 -m venv /venv
  in_root /venv/bin/pip install "/$(basename root/xrt_runtime-*.whl)$1"
}

check_portable() {
  build_packages x86_64
  local wheel product=0.10.2/mlp_cublaslt
  for wheel in "$project"/dist/xrt_runtime*x86_64.whl; do
    "$project/.deps/package/bin/auditwheel" show "$wheel" | tr '\n' ' ' >>audit
  done
  grep -E 'tag: "manylinux_2_(1[0-9]|2[0-8])_' audit
  ! grep -E 'GLIBC_2\.(29|[3-9][0-9])' audit || return 1
  (($(stat -c %s "$project"/dist/xrt_runtime-*x86_64.whl) < 5000000))
  make_root python3-venv
  install_wheel ""
  cp -rL "$project/tests/fixtures/$product" root/product
  local run=(/venv/bin/xrt run /product/model.xla --inputs /product/inputs.safetensors)
  { in_root "${run[@]}" 2>&1 || true; } | grep 'pip install.*xrt_runtime_emulator'
  in_root /venv/bin/pip install "/$(basename root/xrt_runtime_emulator-*.whl)"
  in_root "${run[@]}"
  in_root /venv/bin/xrt-serve --help
  expect in_root /venv/bin/python -c "$PYTHON_EXAMPLE" /linear

  mkdir root/moved
  tar xf "$project"/dist/xrt-runtime-*-x86_64.tar.gz -C root/moved --strip-components=1
  in_root /moved/bin/xrt check /linear
  cc -o minimal "$scratch/consumer/minimal.c" -Iroot/moved/include -Lroot/moved/lib -lxrt
  LD_LIBRARY_PATH=root/moved/lib expect ./minimal "$MODEL"
  [[ -e root/moved/lib/triton/xrt/libtriton_xrt.so ]]

  # The image's own steps. With no GPU and no emulator, its server must refuse to start.
  cp "$project"/dist/xrt-runtime-*-x86_64.tar.gz root/tmp/xrt.tar.gz
  in_root sh -ec "$(sed -n '/^RUN /,/[^\\]$/{s/^RUN //;p}' "$project/packaging/Dockerfile")"
  { in_root /opt/xrt/bin/xrt-serve --device gpu /linear 2>&1 || true; } | grep 'no usable GPU'
}

check_export() {
  build_packages x86_64
  make_root python3-venv
  install_wheel "[export]"
  in_root /venv/bin/pip install "/$(basename root/xrt_runtime_emulator-*.whl)"
  # shellcheck disable=SC2016 # Those are Markdown's quotes.
  sed -n '/^```python/,/^```/{/^```/!p}' "$project/README.md" >root/export.py
  in_root /venv/bin/python /export.py
  in_root /venv/bin/xrt check /model
  du -sh root/venv >&3
}

check_aarch64() {
  "$project/scripts/setup.sh" install
  build_packages aarch64
  mkdir -p archive build/bin
  tar xf "$project"/dist/xrt-runtime-*-aarch64.tar.gz -C archive --strip-components=1
  printf '#!/bin/sh\nexec qemu-aarch64 -L "%s" "%s" "$@"\n' \
    "$project/.deps/portable-aarch64/toolchain/aarch64-conda-linux-gnu/sysroot" "$PWD/archive/bin/xrt" >build/bin/xrt
  chmod +x build/bin/xrt
  XRT_BUILD_DIR=$PWD/build "$project/.deps/venv/bin/pytest" -q --numprocesses auto "$project/tests/corpus/test_fixtures.py" |
    tail -n 15 >&3
}

check_bare() {
  make_root make
  [[ ! -e root/usr/bin/python3 ]]
  mkdir root/xrt
  git -C "$project" archive "$commit" | tar x -C root/xrt
  in_root make -C /xrt demo
  in_root make -C /xrt test
}
