#!/usr/bin/env bash
# Install the peers and run the benchmarks. `--write` also renews docs/benchmarks.md.
set -euo pipefail
source "$(dirname "$0")/environment.sh"
prepare benchmark
cd "$project"
python -m scripts.benchmarks "$@"
