# shellcheck shell=bash

main() {
    need_tests llvm-14
    build release
    MILLIMON_BUILD=$BUILD_ROOT/release "$PYTHON" -m tests.bench "$@"
}
