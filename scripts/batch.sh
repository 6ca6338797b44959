#!/usr/bin/env bash
# Take a folder of runs to tables, figures and a report.
#
#     scripts/batch.sh RUNS OUT [options of `lesionlab analyse`]
#
# RUNS holds lesionlab archives (*.zarr), Polyworld run directories, or both. Run it again after an
# interruption: finished imports are kept and the analysis resumes.
set -euo pipefail
if [ $# -lt 2 ] || [ ! -d "$1" ]; then
    echo "Usage: $0 RUNS OUT [options of lesionlab analyse], where RUNS is a folder of runs" >&2
    exit 2
fi
runs=$1 out=$2
shift 2
if ! command -v lesionlab > /dev/null; then
    source "$(dirname "$0")/environment.sh"
    prepare
fi

archives=()
for run in "$runs"/*/; do
    run=${run%/}
    if [ -f "$run/zarr.json" ]; then
        archives+=("$run")
    elif [ -d "$run/brain" ]; then
        archive=$out/archives/$(basename "$run").zarr
        lesionlab verify "$archive" &> /dev/null || lesionlab import polyworld "$run" "$archive"
        archives+=("$archive")
    else
        echo "Skipping $run: it is neither an archive nor a Polyworld run." >&2
    fi
done
if [ ${#archives[@]} -eq 0 ]; then
    echo "There is no archive or Polyworld run in $runs." >&2
    exit 1
fi

lesionlab analyse "${archives[@]}" --out "$out/results.zarr" "$@"
lesionlab export "$out/results.zarr" --format csv --out "$out/tables" --overwrite
lesionlab plot "$out/results.zarr" --out "$out/figures/" --overwrite
lesionlab report "$out/results.zarr" --out "$out/report.html" --overwrite
