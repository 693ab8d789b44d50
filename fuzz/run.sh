#!/bin/sh
# Runs fuzz targets, one at a time: run.sh PYTHON SECONDS TARGET...
set -eu
python=$1 seconds=$2
shift 2
cd "$(dirname "$0")"
export RAYON_NUM_THREADS=1 POLARS_MAX_THREADS=1 OPENBLAS_NUM_THREADS=1
host=$(rustc --print host-tuple)
coverage="-Cpasses=sancov-module -Cllvm-args=-sanitizer-coverage-level=3"
coverage="$coverage -Cllvm-args=-sanitizer-coverage-inline-8bit-counters"
coverage="$coverage -Cllvm-args=-sanitizer-coverage-pc-table"

for target; do
    mkdir -p "corpus/$target" crashes
    flags="corpus/$target -artifact_prefix=crashes/$target- -max_total_time=$seconds"
    flags="$flags -rss_limit_mb=1024 -timeout=120 -print_final_stats=1"
    if [ -f "$target.py" ]; then
        "$python" "$target.py" $flags -max_len=16384
    else
        # Naming the host keeps the flags away from build scripts, which have no libFuzzer.
        RUSTFLAGS=$coverage cargo run --target "$host" --bin "$target" -- \
            $flags -max_len=256 -len_control=0
    fi
done
