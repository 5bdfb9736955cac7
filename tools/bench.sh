# shellcheck shell=bash

main() {
    need_tests
    build release
    MILLIMON_BUILD=$BUILD_ROOT/release "$PYTHON" -m tests.bench "$@"
}
