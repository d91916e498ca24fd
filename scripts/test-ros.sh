#!/usr/bin/env bash
# Runs the ROS 2 tests on a machine without ROS, or the command that is given, with real rclpy on loopback only.
#   scripts/test-ros.sh
#   scripts/test-ros.sh python -m benchmarks.node_latency --help
# Needs x86_64 Linux, cmake, make, g++, Python's headers and iproute2; without root, also user namespaces.
set -euo pipefail
cd "$(dirname "$0")/.."

venv=$PWD/.venv-ros
# The wheels restart every Python of their environment to set LD_LIBRARY_PATH, so they get one of their own.
export VIRTUAL_ENV=$venv AMENT_PREFIX_PATH=$venv PATH=$venv/bin:$PATH:/usr/sbin:/sbin
unset PYTHONPATH ROS_STATIC_PEERS ROS_DISCOVERY_SERVER RMW_IMPLEMENTATION FAST{RTPS,DDS}_DEFAULT_PROFILES_FILE

require_tools() {
  for tool; do
    command -v "$tool" >/dev/null && continue
    echo "$tool is missing: apt-get install cmake make g++ iproute2 util-linux" >&2
    exit 1
  done
}

# Runs the function named $1, unless it has succeeded before with the files that follow as they are now.
run_once() {
  local done_file=$venv/$1.done checksum
  checksum=$(cat "${@:2}" | sha256sum)
  [[ -f $done_file && $(<"$done_file") == "$checksum" ]] && return
  "$1"
  echo "$checksum" >"$done_file"
}

install_packages() {
  python -m pip install --quiet --disable-pip-version-check --no-compile -r tests/ros/requirements.txt -e '.[opencv,bags]'
}

build_interfaces() {
  require_tools cmake make g++
  local headers package source=$venv/interfaces
  headers=$(python -c 'import sysconfig; print(sysconfig.get_path("include"))')
  # The wheels name the Python of the machine that built them.
  sed -i -E "s#/opt/python/[^/]+/include/[^;]+#$headers#; s#/opt/python/[^/]+#$venv#" "$venv"/share/*/cmake/*_pyExport.cmake
  for package in tf2_msgs vision_msgs; do
    echo "Generating $package"
    rm -rf "$source" && mkdir "$source"
    cp tests/ros/interfaces/CMakeLists.txt "$source"
    cp "tests/ros/interfaces/$package.txt" "$source/fields.txt"
    sed "s/@PACKAGE@/$package/" tests/ros/interfaces/package.xml.in >"$source/package.xml"
    {
      cmake -S "$source" -B "$source/build" -DPACKAGE=$package -DCMAKE_INSTALL_PREFIX="$venv" &&
        cmake --build "$source/build" --parallel "$(nproc)" --target install
    } >"$source.log" 2>&1 || { tail -n 40 "$source.log" >&2; exit 1; }
  done
  rm -r "$source"
}

require_tools ip unshare
[[ -x $venv/bin/python ]] || python3 -m venv "$venv"
run_once install_packages tests/ros/requirements.txt setup.py
run_once build_interfaces tests/ros/interfaces/*

# With this variable, a wrong type in a message's field is an exception and not a silent zero.
(($#)) || set -- env ROS_PYTHON_CHECK_FIELDS=1 pytest tests/ros --basetemp "$venv/tmp"
# A network and a shared memory of their own keep DDS away from every other process and host.
namespaces=(--net --ipc --mount)
((EUID == 0)) || namespaces+=(--map-root-user)
export ROS_AUTOMATIC_DISCOVERY_RANGE=LOCALHOST
exec unshare "${namespaces[@]}" bash -ec 'ip link set lo up; mount -t tmpfs tmpfs /dev/shm; exec "$@"' isolated "$@"
