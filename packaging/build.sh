#!/usr/bin/env bash
# Builds the packages that need no compiler into dist/: a relocatable archive, and two wheels.
#
# usage: packaging/build.sh x86_64 | aarch64
set -euo pipefail
cd "$(dirname "$0")/.."

readonly ARCH=$1
packaging/sysroot.sh "$ARCH"
VERSION=$(sed -n 's/^project(xrt VERSION \([0-9.]*\).*/\1/p' CMakeLists.txt)
ROOT=$(realpath ".deps/portable-$ARCH")
readonly ROOT BUILD=build-portable-$ARCH NAME=xrt-runtime-$VERSION-linux-$ARCH
readonly TREE=$PWD/$BUILD/$NAME TOOLS=$PWD/.deps/package/bin

compile() {
  local linking="-static-libstdc++ -static-libgcc -Wl,--exclude-libs,ALL,--as-needed,--gc-sections -Wl,-rpath-link,$ROOT/openblas/lib"
  # shellcheck disable=SC2086 # CMAKE_FLAGS is several words.
  cmake -S . -B "$BUILD" --toolchain "$ROOT/toolchain.cmake" -DXRT_BUILD_{TESTS=OFF,EXAMPLES=OFF,SERVER=ON} \
    -DCMAKE_INSTALL_LIBDIR=lib -DCMAKE_{EXE,SHARED,MODULE}_LINKER_FLAGS="$linking" ${CMAKE_FLAGS:-}
  cmake --build "$BUILD" --parallel "${JOBS:-$(nproc)}"
  rm -rf "$TREE"
  cmake --install "$BUILD" --prefix "$TREE" --strip >/dev/null
}

# bundle FILE FOLDER PREFIX: copies the libraries that a file needs from a folder, under names of their own.
bundle() {
  local user=$1 folder=$2 prefix=$3 needed copy
  for needed in $("$TOOLS/patchelf" --print-needed "$user"); do
    [[ -e $folder/$needed ]] || continue
    copy=$TREE/lib/$prefix${needed#lib}
    if [[ ! -e $copy ]]; then
      install -m 755 "$folder/$needed" "$copy"
      "$ROOT/toolchain/bin/$ARCH-conda-linux-gnu-strip" "$copy"
      "$TOOLS/patchelf" --remove-rpath "$copy"
      # shellcheck disable=SC2016 # The loader expands it.
      "$TOOLS/patchelf" --set-soname "${copy##*/}" --set-rpath '$ORIGIN' "$copy"
      bundle "$copy" "$folder" "$prefix"
    fi
    "$TOOLS/patchelf" --replace-needed "$needed" "${copy##*/}" "$user"
  done
}

# The compiler adds its own folder to each search path, and another machine must not look there.
relocate() {
  local file path
  while read -r file; do
    path=$("$TOOLS/patchelf" --print-rpath "$file" | tr : '\n' | { grep '^[$]ORIGIN' || true; } | paste -sd:)
    "$TOOLS/patchelf" --remove-rpath "$file"
    [[ -z $path ]] || "$TOOLS/patchelf" --set-rpath "$path" "$file"
    bundle "$file" "$ROOT/prefix/lib" libxrt_
    bundle "$file" "$ROOT/openblas/lib" libxrt_emulator_math_
  done < <(find "$TREE" -type f \( -path '*/bin/*' -o -name '*.so' -o -name '*.so.*' \) | sort)
}

add_licences() {
  cp NOTICE.md "$TREE"
  cp -r "$ROOT/prefix/licences" "$TREE"
  # OpenBLAS and GCC's libraries come from conda-forge, and Debian's packages of them carry the same licences.
  cp /usr/share/doc/libopenblas-dev/copyright "$TREE/licences/openblas"
  cp /usr/share/doc/libstdc++6/copyright "$TREE/licences/gcc"
  cp /usr/share/common-licenses/{Apache-2.0,GPL-3,LGPL-2.1} "$TREE/licences"
}

compile
relocate
add_licences
mkdir -p dist
tar --create --gzip --owner=0 --group=0 --file "dist/$NAME.tar.gz" -C "$BUILD" "$NAME"
"$TOOLS/python" packaging/wheels.py "$TREE" "manylinux_2_28_$ARCH" dist
ls -l dist/*"$ARCH".{tar.gz,whl}
