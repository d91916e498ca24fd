#!/usr/bin/env bash
# Puts the Python bindings of the other TensorRT and CUDA releases that we support into the active Python's prefix,
# where tests/backends/test_binding_names.py checks our calls against them. Needs Linux on x86-64, cc and nm.
set -euo pipefail

if [[ $(uname -sm) != "Linux x86_64" ]]; then
  echo "NVIDIA publishes these bindings for Linux on x86-64 only: their name checks will be skipped" >&2
  exit 0
fi
root=$(python -c 'import sys; print(sys.prefix)')/nvidia-bindings

# The bindings link to gigabytes of TensorRT. Libraries of empty functions let them import, which is enough for names.
create_stub_libraries() {
  local directory=$1 major=$2
  mkdir "$directory/lib"
  nm -Du "$directory"/tensorrt_bindings/tensorrt.so |
    awk '$2 ~ /_INTERNAL$|PluginRegistry$|^getNvOnnx|^initLibNvInfer/ { print "void " $2 "(void) {}" }' >"$directory/lib/empty.c"
  for library in nvinfer nvinfer_plugin nvonnxparser; do
    cc -shared -fPIC -o "$directory/lib/lib$library.so.$major" "$directory/lib/empty.c"
  done
}

fetch() {
  local directory=$root/$1 requirement=$2 major=${3:-}
  [[ -d $directory ]] && return
  rm -rf "$directory.partial"
  python -m pip install --quiet --disable-pip-version-check --no-deps --target "$directory.partial" "$requirement"
  [[ -z $major ]] || create_stub_libraries "$directory.partial" "$major"
  mv "$directory.partial" "$directory"
}

fetch tensorrt-11.4 tensorrt-cu13-bindings==11.4.0.106 11
# JetPack 6's releases, which have no wheels for later Pythons.
if python -c 'import sys; sys.exit(sys.version_info >= (3, 13))'; then
  fetch tensorrt-10.3 tensorrt-cu12-bindings==10.3.0 10
  fetch cuda-12.6 cuda-python==12.6.2.post1
fi
