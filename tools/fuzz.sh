# shellcheck shell=bash

folder=$BUILD_ROOT/fuzz

build_fuzzers() {
    local flags='-O1 -g1 -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all'
    cmake -S . -B "$folder" -G Ninja --log-level=WARNING -DCMAKE_C_COMPILER=clang-14 \
        -DCMAKE_BUILD_TYPE=None -DCMAKE_C_FLAGS="$flags" -DMILLIMON_TESTS=ON -DMILLIMON_FUZZ=ON
    ninja -C "$folder" "${@/#/fuzz_}"
}

# Frames make jobs, whose saves and kept reports are the seeds of other targets.
make_seeds() {
    local seeds=$folder/seeds
    mkdir -p "$seeds"/{kept,saves,replies}
    "$PYTHON" -m tests.fuzz.seeds "$seeds"
    {
        FUZZ_KEEP_IN=$seeds/kept FUZZ_SAVE_IN=$seeds/saves \
            fixed_addresses "$folder/bin/fuzz_frames" "$seeds"/frames/* &&
            FUZZ_REPLY_IN=$seeds/replies fixed_addresses "$folder/bin/fuzz_kept" "$seeds"/kept/*
    } 2>"$seeds.log" || die "see $seeds.log"
    "$PYTHON" -m tests.fuzz.seeds "$seeds"
}

# run_fuzzer TARGET CORPUS FLAG...
run_fuzzer() {
    local target=$1 corpus=$2 log=$folder/$1.log inputs=("$folder/seeds/$1") cpu_s runs
    local TIMEFORMAT='%0U + %0S'
    [[ ! -d tests/fuzz/regressions/$target ]] || inputs+=("tests/fuzz/regressions/$target")
    mkdir -p "$corpus"
    # The timeout is by the wall clock, and the targets share the cores.
    if ! cpu_s=$({ time fixed_addresses "$folder/bin/fuzz_$target" -timeout=120 -close_fd_mask=2 \
        -print_final_stats=1 -artifact_prefix="$folder/$target-" "${@:3}" "$corpus" \
        "${inputs[@]}" 2>"$log"; } 2>&1); then
        tail -n 60 "$log" >&2
        die "$folder/bin/fuzz_$target FILE repeats this, after $((cpu_s)) s of CPU." \
            "Once it is fixed, keep the file in tests/fuzz/regressions/$target/."
    fi
    runs=$(sed -n 's/^stat::number_of_executed_units: *//p' "$log")
    printf '%-10s %10d inputs in %4d s of CPU\n' "$target" "$runs" "$((cpu_s))"
}

main() {
    local target length=600 pid pids=() status=0
    if [[ ${1:-} =~ ^(short|[1-9][0-9]*)$ ]]; then
        length=$1
        shift
    fi
    (($#)) || set -- boards documents frames history host kept mailbox messages profile query
    for target; do
        [[ -f tests/fuzz/fuzz_$target.c ]] || die "no fuzz target $target; see ./dev --help"
    done
    need_tests clang-14 libclang-rt-14-dev zstd
    build_fuzzers frames kept "$@"
    export UBSAN_OPTIONS=print_stacktrace=1
    make_seeds
    heading "fuzz: $*"
    for target; do
        if [[ $length == short ]]; then
            # A fixed seed and no earlier finds, so that each run tries much the same inputs.
            rm -rf "$folder/short/$target"
            run_fuzzer "$target" "$folder/short/$target" -seed=1 -max_total_time=15 &
        else
            run_fuzzer "$target" "$folder/corpus/$target" -max_total_time="$length" &
        fi
        pids+=($!)
    done
    for pid in "${pids[@]}"; do
        wait "$pid" || status=1
    done
    return $status
}
