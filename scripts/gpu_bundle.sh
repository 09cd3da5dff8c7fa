#!/usr/bin/env bash
# Packs a folder that checks and times xrt on a GPU machine with nothing else of the project.
#
# usage: scripts/gpu_bundle.sh BUILD_FOLDER BUNDLE_FOLDER
set -euo pipefail
cd "$(dirname "$0")/.."

readonly BUILD=$1 BUNDLE=$2 MAX_BYTES=40000000
readonly PROGRAMS=("$BUILD/bin/xrt" "$BUILD"/tests/bin/{find_gpu,compare_outputs,bare_graph,move_buffers,driver_rule})
readonly MODULES=("$BUILD/lib/libxrt_legacy.so" "$BUILD"/tests/lib/librules_*.so)
# These must be the machine's own, which its CUDA libraries are linked to as well.
readonly SYSTEM_LIBRARIES='/(ld-linux[^/]*|lib(c|m|dl|rt|pthread|stdc\+\+|gcc_s))\.so'

if [[ -e $BUNDLE && ! -e $BUNDLE/run.sh ]]; then
  echo "gpu_bundle: $BUNDLE exists and is not a bundle" >&2
  exit 1
fi
rm -rf "$BUNDLE"
mkdir -p "$BUNDLE"/{bin,lib/server,python}

libraries_of() { ldd "$@" | awk '$2 == "=>" { print $3 }' | grep -Ev "$SYSTEM_LIBRARIES"; }

cp tests/gpu/*.sh "$BUNDLE"
cp "${PROGRAMS[@]}" "$BUILD/bin/xrt-serve" "$BUNDLE/bin"
cp "${MODULES[@]}" "$BUNDLE/lib"
libraries_of "${PROGRAMS[@]}" "${MODULES[@]}" | while read -r library; do cp -fL "$library" "$BUNDLE/lib"; done
# The server's many libraries are kept apart, so that they shadow none of Python's.
libraries_of "$BUILD/bin/xrt-serve" | while read -r library; do
  [[ -e $BUNDLE/lib/${library##*/} ]] || cp -L "$library" "$BUNDLE/lib/server"
done
strip --strip-unneeded "$BUNDLE"/bin/* "$BUNDLE"/lib/lib{xrt,rules_}*

# Links are followed, as not every way of copying the bundle keeps them.
cp -rL tests/fixtures "$BUNDLE/fixtures"
rm -r "$BUNDLE"/fixtures/{common,refuse,traces}
XRT_BUILD_DIR=$BUILD .deps/venv/bin/python -m tests.gpu.pack "$BUNDLE"
(cd python && find xrt -name '*.py' -print0) | tar -C python --null -T - -cf - | tar -C "$BUNDLE/python" -xf -
find tests/{__init__.py,corpus,gpu,support} \( -name '*.py' -o -name '*.txtpb' \) ! -name 'test_*' \
  -exec cp --parents {} "$BUNDLE/python" \;
# JAX brings all else that those scripts import. This wheel fits every Python from 3.10.
cp -r .deps/venv/lib/python3*/site-packages/safetensors{,-*.dist-info} "$BUNDLE/python"

bytes=$(du -sb "$BUNDLE" | cut -f1)
if ((bytes >= MAX_BYTES)); then
  echo "gpu_bundle: $BUNDLE has $bytes bytes, over the limit of $MAX_BYTES" >&2
  exit 1
fi
echo "$BUNDLE: $((bytes / 1000000)) MB. Copy it to a GPU machine and run its run.sh."
