#!/usr/bin/env bash
# Sets up .venv-test and .venv-ros, then runs ruff, mypy and all tests. Needs no GPU and no ROS.
set -euo pipefail
cd "$(dirname "$0")/.."
unset PYTHONPATH
# Without cached bytecode, each process that a test starts spends 15 seconds compiling torch.
unset PYTHONDONTWRITEBYTECODE
# torch's threads spin while they wait for each other, which makes small steps ten times slower on a busy machine.
export OMP_NUM_THREADS=1

# The ROS tests have an environment of their own, so they run beside the rest.
log=$(mktemp)
scripts/test-ros.sh >"$log" 2>&1 &
ros=$!
trap 'kill $(jobs -p) 2>/dev/null || true; rm -f "$log"' EXIT

[[ -x .venv-test/bin/pip ]] || python3 -m venv .venv-test
source .venv-test/bin/activate
pip install --quiet --disable-pip-version-check --no-compile --editable '.[train,bags]' -r tests/requirements.txt
scripts/fetch-tensorrt-bindings.sh

status=0
ruff check . || status=1
ruff format --check . || status=1
mypy || status=1
# These share their exports, and take as long as all the others, which follow the ROS tests.
exports=(tests/backends/test_architectures.py tests/papers/test_exported.py tests/sam2)
pytest "${exports[@]}" &
exported=$!
wait $ros || status=1
pytest --ignore tests/ros "${exports[@]/#/--ignore=}" >>"$log" 2>&1 || status=1
wait $exported || status=1
cat "$log"
exit $status
