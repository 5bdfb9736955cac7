# shellcheck shell=bash

# test_variant VARIANT [PYTEST-ARGUMENT...]
test_variant() {
    local variant=$1 folder=$BUILD_ROOT/$1 wrapper=() selection=()
    shift
    heading "test: $variant"
    build "$variant"
    [[ $variant == release ]] || wrapper=(fixed_addresses)
    [[ $variant != tsan ]] || selection=(--label-regex threads)
    if (($# == 0)); then
        "${wrapper[@]}" ctest --test-dir "$folder" --parallel "$(nproc)" --timeout 120 \
            --output-on-failure --no-tests=error "${selection[@]}"
    fi
    if [[ $variant != tsan ]]; then
        # The tests mostly wait, so there are more workers than cores.
        MILLIMON_BUILD=$folder "${wrapper[@]}" "$PYTHON" -m pytest -n 4 "$@"
    fi
}

main() {
    local variant variants=()
    while [[ ${1:-} =~ ^(release|asan|tsan)$ ]]; do
        variants+=("$1")
        shift
    done
    if ((${#variants[@]} == 0)); then
        variants=(release asan)
        (($#)) || variants+=(tsan)
    fi
    need_tests git strace systemd
    export UBSAN_OPTIONS=print_stacktrace=1 TSAN_OPTIONS=halt_on_error=1
    for variant in "${variants[@]}"; do
        test_variant "$variant" "$@"
    done
}
