#!/usr/bin/env bash
# Runs a command with the workspace sourced.
set -e
source /ws/install/setup.bash
exec "$@"
