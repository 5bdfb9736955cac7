# shellcheck shell=bash

# Prints the project's files that match the patterns, committed or not, each ended by a NUL.
sources() {
    local file
    git ls-files -z --cached --others --exclude-standard -- "$@" | while IFS= read -rd '' file; do
        [[ ! -f $file ]] || printf '%s\0' "$file"
    done
}

lint_c() {
    local status=0
    # Nearly all the time goes to functions whose paths the analyzer never exhausts anyway.
    local budget=(-Xclang -analyzer-config -Xclang max-nodes=30000)
    sources '*.c' '*.h' '*.cpp' | xargs -0 clang-format --dry-run --Werror || status=1
    sources '*.c' '*.h' ':!tests/' | xargs -0 "$PYTHON" tools/includes.py || status=1
    need_peer_libraries
    configure release || return
    sources '*.c' | xargs -0 -n 2 -P "$(nproc)" clang-tidy -p "$BUILD_ROOT/release" --quiet \
        --extra-arg=-Wno-unknown-warning-option --extra-arg=-fno-caret-diagnostics \
        --extra-arg=-isystem"$(pkg-config --variable=includedir ompi)" \
        "${budget[@]/#/--extra-arg=}" || status=1
    return $status
}

lint_shell() {
    sources dev .ci/run '*.sh' 'packaging/debian/p*' | xargs -0 shellcheck --external-sources
}

lint_python() {
    local status=0
    sources '*.py' | xargs -0 "$PYTHON" -m flake8 || status=1
    sources '*.py' ':!*/test_*.py' ':!*/conftest.py' | xargs -0 "$PYTHON" -m mypy || status=1
    return $status
}

lint_web() {
    local status=0 bin=daemon/web/node_modules/.bin
    need_web_tools || return
    "$bin/tsc" --project daemon/web || status=1
    "$bin/eslint" --config daemon/web/eslint.config.js daemon/web tests/browser || status=1
    return $status
}

main() {
    local language failed=()
    (($#)) || set -- c shell python web
    need_tests git clang-format clang-tidy shellcheck flake8 mypy
    for language; do
        [[ $language =~ ^(c|shell|python|web)$ ]] ||
            die "lint takes c, shell, python or web, not $language"
        heading "lint: $language"
        "lint_$language" || failed+=("$language")
    done
    ((${#failed[@]} == 0)) || die "lint failed: ${failed[*]}"
}
