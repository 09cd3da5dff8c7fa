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
mkdir -p "$BUNDLE"/{bin,lib,server,python}

libraries_of() { ldd "$@" | awk '$2 == "=>" { print $3 }' | grep -Ev "$SYSTEM_LIBRARIES"; }

cp tests/gpu/*.sh "$BUNDLE"
cp "${PROGRAMS[@]}" "$BUNDLE/bin"
cp "$BUILD/bin/xrt-serve" "$BUNDLE/server"
cp "${MODULES[@]}" "$BUNDLE/lib"
libraries_of "${PROGRAMS[@]}" "${MODULES[@]}" | while read -r library; do cp -fL "$library" "$BUNDLE/lib"; done
# The server's many libraries are kept apart, so that they shadow none of Python's.
libraries_of "$BUILD/bin/xrt-serve" | while read -r library; do
  [[ -e $BUNDLE/lib/${library##*/} ]] || cp -L "$library" "$BUNDLE/server"
done
strip --strip-unneeded "$BUNDLE"/bin/* "$BUNDLE"/lib/lib{xrt,rules_}* "$BUNDLE/server/xrt-serve"
cat >"$BUNDLE/bin/xrt-serve" <<'END'
#!/bin/sh
server=$(dirname "$0")/../server
LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$server/../lib:$server exec "$server/xrt-serve" "$@"
END
chmod +x "$BUNDLE/bin/xrt-serve"

# Links are followed, as not every way of copying the bundle keeps them.
cp -rL tests/fixtures "$BUNDLE/fixtures"
rm -r "$BUNDLE"/fixtures/{common,language,refuse,traces}
XRT_BUILD_DIR=$BUILD .deps/venv/bin/python -m tests.gpu.pack "$BUNDLE"
(cd python && find xrt -name '*.py' -print0) | tar -C python --null -T - -cf - | tar -C "$BUNDLE/python" -xf -
find tests/{__init__.py,bench,corpus,gpu,language,support} examples/llama \( -name '*.py' -o -name '*.txtpb' \) ! -name 'test_*' \
  -exec cp --parents {} "$BUNDLE/python" \;
# What export needs beside JAX, for a machine that lacks it. xxhash has a module for each Python that is set up here.
for package in safetensors tokenizers xxhash; do
  mkdir -p "$BUNDLE/spare/$package"
  cp -r .deps/venv/lib/python3*/site-packages/"$package"{,-*.dist-info} "$BUNDLE/spare/$package"
done
find .deps/*/lib/python3*/site-packages/xxhash -name '*.so' -exec cp {} "$BUNDLE/spare/xxhash/xxhash" \; 2>/dev/null || true
find "$BUNDLE/spare" -name __pycache__ -prune -exec rm -r {} + -o -name '*.so' -exec strip --strip-unneeded {} +

bytes=$(du -sb "$BUNDLE" | cut -f1)
if ((bytes >= MAX_BYTES)); then
  echo "gpu_bundle: $BUNDLE has $bytes bytes, over the limit of $MAX_BYTES" >&2
  exit 1
fi
echo "$BUNDLE: $((bytes / 1000000)) MB. Copy it to a GPU machine and run its run.sh."
