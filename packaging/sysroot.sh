#!/usr/bin/env bash
# Makes .deps/portable-ARCH: a compiler for glibc 2.28, and xrt's dependencies as static libraries. It needs
# micromamba, and apt with Debian 12's packages. It installs nothing on the system.
#
# usage: packaging/sysroot.sh x86_64 | aarch64
set -euo pipefail
cd "$(dirname "$0")/.."

readonly ARCH=$1 PROJECT=$PWD
case $ARCH in
x86_64) readonly DEBIAN_ARCH=amd64 CONDA_ARCH=64 ;;
aarch64) readonly DEBIAN_ARCH=arm64 CONDA_ARCH=aarch64 ;;
*) echo "usage: $0 x86_64 | aarch64" >&2 && exit 2 ;;
esac
ROOT=$(realpath -m ".deps/portable-$ARCH")
readonly ROOT TRIPLE=$ARCH-conda-linux-gnu
readonly PREFIX=$ROOT/prefix WORK=$ROOT/work
readonly CC=$ROOT/toolchain/bin/$TRIPLE-gcc CXX=$ROOT/toolchain/bin/$TRIPLE-g++ AR=$ROOT/toolchain/bin/$TRIPLE-ar

stamp=$(cat packaging/sysroot.sh third_party/apt/portable.txt | sha256sum)
[[ $(cat "$ROOT/installed.txt" 2>/dev/null) != "$stamp" ]] || exit 0
command -v micromamba >/dev/null || { echo "sysroot: install micromamba, which fetches the compiler" >&2 && exit 1; }

# conda_environment NAME PLATFORM PACKAGES...
conda_environment() {
  [[ -d $ROOT/$1/conda-meta ]] || micromamba create --quiet --yes -c conda-forge --prefix "$ROOT/$1" --platform "${@:2}"
}

# The system's own apt sources, with source packages and another architecture, and with state of its own.
private_apt() {
  apt-get -qq -o Dir::State="$WORK/apt" -o Dir::State::status=/dev/null -o Dir::Cache="$WORK/apt" \
    -o Dir::Etc::SourceList="$WORK/apt/sources.list" -o Dir::Etc::SourceParts=/dev/null \
    -o APT::Architecture="$DEBIAN_ARCH" -o APT::Architectures::="$DEBIAN_ARCH" -o APT::Sandbox::User="$(id -un)" "$@"
}

start_apt() {
  mkdir -p "$WORK/apt/lists/partial"
  # shellcheck disable=SC2016 # These variables are apt's.
  apt-get indextargets --format '$(REPO_URI) $(RELEASE) $(COMPONENT)' 'Identifier: Packages' 'Origin: Debian' |
    sort -u | sed 's/.*/deb &\ndeb-src &/' >"$WORK/apt/sources.list"
  [[ -s $WORK/apt/sources.list ]] || { echo "sysroot: apt has no lists of Debian's packages" >&2 && exit 1; }
  private_apt update
}

# Each library's licence is kept, since the packages hold its code.
unpack_libraries() {
  local package packages
  mapfile -t packages < <(grep -v '^#' "$PROJECT/third_party/apt/portable.txt")
  private_apt download "${packages[@]}"
  for package in "${packages[@]}"; do dpkg-deb --extract "$package"_*.deb unpacked; done
  cp -r unpacked/usr/include "$PREFIX"
  find unpacked/usr/lib -name '*.a' -exec cp -t "$PREFIX/lib" {} +
  find unpacked/usr/lib -name '*.pc' -exec cp -t "$PREFIX/lib/pkgconfig" {} +
  sed -i -E "s|^(prefix\|exec_prefix)=.*|\1=$PREFIX|; s|^(libdir\|sharedlibdir)=.*|\1=$PREFIX/lib|
             s|^includedir=/usr|includedir=$PREFIX|" "$PREFIX"/lib/pkgconfig/*.pc
  for package in "${packages[@]}"; do
    cp "unpacked/usr/share/doc/$package/copyright" "$PREFIX/licences/${package%-dev}"
  done
}

# Unpacks a source package into a folder of its name.
fetch_source() {
  private_apt source --download-only "$1"
  dpkg-source --no-check --extract "$1"_*.dsc "$1" >/dev/null
  cp "$1/debian/copyright" "$PREFIX/licences/$1"
}

# build_with_cmake SOURCE_PACKAGE OPTIONS...
build_with_cmake() {
  fetch_source "$1"
  cmake -S "$1" -B "$1/built" --toolchain "$ROOT/toolchain.cmake" -DCMAKE_INSTALL_PREFIX="$PREFIX" \
    -DCMAKE_INSTALL_LIBDIR=lib -DCMAKE_BUILD_TYPE=Release -DCMAKE_POSITION_INDEPENDENT_CODE=ON \
    -DBUILD_SHARED_LIBS=OFF "${@:2}"
  cmake --build "$1/built" --parallel "$(nproc)" --target install
}

# Debian's build needs GnuTLS, which alone is larger than xrt.
build_microhttpd() {
  fetch_source libmicrohttpd
  (cd libmicrohttpd && ./configure --quiet --host="$TRIPLE" --prefix="$PREFIX" CC="$CC" AR="$AR" --with-pic \
    --disable-{https,doc,examples,curl,bauth,dauth,postprocessor,httpupgrade,maintainer-mode} &&
    make --quiet --jobs "$(nproc)" -C src/include install && make --quiet --jobs "$(nproc)" -C src/microhttpd install &&
    cp libmicrohttpd.pc "$PREFIX/lib/pkgconfig")
  rm "$PREFIX"/lib/libmicrohttpd.{a,la}
}

# OpenBLAS has LAPACKE inside it, and stays a shared library, for the emulator alone.
describe_openblas() {
  local name
  for name in openblas lapacke; do
    printf '%s\n' "Name: $name" "Description: OpenBLAS" "Version: 0.3" "Cflags: -I$ROOT/openblas/include" \
      "Libs: -L$ROOT/openblas/lib -lopenblas" >"$PREFIX/lib/pkgconfig/$name.pc"
  done
}

rm -rf "$PREFIX" "$WORK"
mkdir -p "$PREFIX"/{lib/pkgconfig,licences} "$WORK"
conda_environment toolchain linux-64 {gcc,gxx}_impl_linux-"$CONDA_ARCH"=14 sysroot_linux-"$CONDA_ARCH"=2.28
CONDA_OVERRIDE_GLIBC=2.28 conda_environment openblas linux-"$CONDA_ARCH" 'openblas=0.3.*=*pthreads*'
cat >"$ROOT/toolchain.cmake" <<END
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR $ARCH)
set(CMAKE_C_COMPILER $CC)
set(CMAKE_CXX_COMPILER $CXX)
set(CMAKE_PREFIX_PATH $PREFIX)
set(CMAKE_FIND_ROOT_PATH $ROOT)
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)
set(ENV{PKG_CONFIG_LIBDIR} $PREFIX/lib/pkgconfig)
set(PKG_CONFIG_ARGN --static)
set(CMAKE_C_STANDARD_INCLUDE_DIRECTORIES $PREFIX/include)
set(CMAKE_CXX_STANDARD_INCLUDE_DIRECTORIES $PREFIX/include)
END
cd "$WORK"
start_apt
unpack_libraries
describe_openblas
build_microhttpd
# Debian's static Jansson cannot go into a shared library, and it has no static simdjson or KISS FFT.
build_with_cmake jansson -DJANSSON_{BUILD_DOCS=OFF,EXAMPLES=OFF,WITHOUT_TESTS=ON}
build_with_cmake simdjson -DSIMDJSON_DEVELOPER_MODE=OFF
build_with_cmake kissfft -DKISSFFT_{STATIC=ON,TEST=OFF,TOOLS=OFF}
cd "$PROJECT"
rm -rf "$WORK"
echo "$stamp" >"$ROOT/installed.txt"
