#!/usr/bin/env bash
# Install lesionlab and run its tests, the manual's examples included. Arguments go to pytest.
set -euo pipefail
source "$(dirname "$0")/environment.sh"
prepare test
cd "$project"
pytest --quiet --numprocesses auto --maxprocesses 4 --dist loadfile "$@"
