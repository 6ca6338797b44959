#!/usr/bin/env bash
# Install lesionlab and run the demo. Arguments go to `lesionlab demo`.
set -euo pipefail
source "$(dirname "$0")/environment.sh"
prepare
lesionlab demo "$@"
