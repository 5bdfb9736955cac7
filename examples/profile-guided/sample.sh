# shellcheck shell=sh
# Writes records.prof. It trains on another input than the one that is measured.
set -e
"${CLANG:-clang}" -O2 -g -fno-omit-frame-pointer -fdebug-info-for-profiling records.c -o training
millimon run --quiet --name training --sample=4000 -- ./training 1
millimon export training --format llvm --output records.prof
