# shellcheck shell=bash
# RHEL 8's compiler, glibc and library versions, for ./dev test rhel8 and the portable packages.

# Inside the test's build, which is all that the programs see in some tests.
rhel8=$BUILD_ROOT/rhel8
sysroot=$rhel8/tools/x86_64-conda-linux-gnu/sysroot

need_rhel8() {
    [[ $(uname -m) == x86_64 ]] || die "building for RHEL 8 needs an x86-64 machine"
    # Apart, because CMake wants a newer libcurl. conda-forge has no older libmicrohttpd. Its later
    # ncurses has symbol versions, which no RHEL provides.
    need_conda "$rhel8/tools" sysroot_linux-64=2.28 gcc_impl_linux-64=8.5 cmake=3.20
    need_conda "$rhel8/libraries" sqlite=3.26 libuv=1.41 libcurl=7.61 elfutils=0.176 xxhash=0.8.0 \
        libmicrohttpd=0.9.75 ncurses=6.1 zstd=1.4.4 zlib gmp
    BUILD_ROOT=$rhel8 need_unpacked libcjson-dev libcjson1 uthash-dev libcmocka-dev libcmocka0
    relocate "$rhel8/libcjson-dev"
}

# configure_rhel8 SOURCE BUILD [CMAKE-ARGUMENT...]
configure_rhel8() {
    local debian=$rhel8/libcjson-dev/usr/lib/x86_64-linux-gnu
    PKG_CONFIG_LIBDIR=$rhel8/libraries/lib/pkgconfig:$debian/pkgconfig \
        "$rhel8/tools/bin/cmake" -S "$1" -B "$2" -G Ninja --log-level=WARNING \
        -DCMAKE_C_COMPILER="$rhel8/tools/bin/x86_64-conda-linux-gnu-gcc" \
        -DCMAKE_SYSROOT="$sysroot" "${@:3}"
}

# Fails if a file needs a symbol of a glibc after 2.28.
check_symbols() {
    local newest
    newest=$(objdump --dynamic-syms "$@" | grep -o 'GLIBC_[0-9.]*' | sort -V | tail -n 1)
    [[ $(printf '%s\n' "$newest" GLIBC_2.28 | sort -V | tail -n 1) == GLIBC_2.28 ]] ||
        die "the build needs $newest"
    echo "$# programs and libraries need at most $newest"
}
