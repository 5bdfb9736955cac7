# shellcheck shell=bash

folder=$BUILD_ROOT/fuzz

build_fuzzers() {
    local flags='-O1 -g1 -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all'
    cmake -S . -B "$folder" -G Ninja --log-level=WARNING -DCMAKE_C_COMPILER=clang-14 \
        -DCMAKE_BUILD_TYPE=None -DCMAKE_C_FLAGS="$flags" -DMILLIMON_TESTS=ON -DMILLIMON_FUZZ=ON
    ninja -C "$folder" "${@/#/fuzz_}"
}

# run_fuzzer TARGET CORPUS FLAG...
run_fuzzer() {
    local target=$1 corpus=$2 log=$folder/$1.log inputs=("$folder/seeds/$1")
    [[ ! -d tests/fuzz/regressions/$target ]] || inputs+=("tests/fuzz/regressions/$target")
    mkdir -p "$corpus"
    heading "fuzz: $target"
    if ! fixed_addresses "$folder/bin/fuzz_$target" -timeout=20 -artifact_prefix="$folder/$target-" \
        "${@:3}" "$corpus" "${inputs[@]}" 2>"$log"; then
        tail -n 60 "$log" >&2
        die "$folder/bin/fuzz_$target FILE repeats this." \
            "Once it is fixed, keep the file in tests/fuzz/regressions/$target/."
    fi
    tail -n 1 "$log"
}

main() {
    local target length=600
    if [[ ${1:-} =~ ^(short|[1-9][0-9]*)$ ]]; then
        length=$1
        shift
    fi
    (($#)) || set -- frames boards kept query profile
    for target; do
        [[ -f tests/fuzz/fuzz_$target.c ]] || die "no fuzz target $target; see ./dev --help"
    done
    need_tests clang-14 libclang-rt-14-dev
    build_fuzzers frames "$@"
    "$PYTHON" -m tests.fuzz.seeds "$folder/seeds"
    mkdir -p "$folder/seeds/kept"
    FUZZ_KEEP_IN=$folder/seeds/kept fixed_addresses "$folder/bin/fuzz_frames" \
        "$folder"/seeds/frames/* 2>"$folder/seeds.log" || die "see $folder/seeds.log"
    export UBSAN_OPTIONS=print_stacktrace=1
    for target; do
        if [[ $length == short ]]; then
            # A fixed seed and no earlier finds, so that each run tries much the same inputs.
            rm -rf "$folder/short"
            run_fuzzer "$target" "$folder/short" -seed=1 -max_total_time=4
        else
            run_fuzzer "$target" "$folder/corpus/$target" -max_total_time="$length"
        fi
    done
}
