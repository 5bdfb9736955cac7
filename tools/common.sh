# shellcheck shell=bash
# What every ./dev command needs: packages and builds.

BUILD_ROOT=$(realpath -m "${BUILD_ROOT:-build}")
# Debian's interpreter is the one that sees Debian's Python packages.
export PYTHON=${PYTHON:-/usr/bin/python3}

die() {
    echo "dev: $*" >&2
    exit 1
}

heading() {
    printf '\n== %s\n' "$*"
}

install_packages() {
    if ! command -v apt-get >/dev/null; then
        echo "dev: no apt-get here; assuming that you have the equivalents of: $*" >&2
        return
    fi
    local package missing=() sudo=()
    for package; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    ((EUID == 0)) || sudo=(sudo)
    heading "installing ${missing[*]}"
    "${sudo[@]}" apt-get update -qq
    "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends "${missing[@]}"
}

# Installs each package whose program is not on PATH: a Node.js from elsewhere conflicts with
# Debian's. Takes PROGRAM:PACKAGE.
need_programs() {
    local pair missing=()
    for pair; do
        command -v "${pair%:*}" >/dev/null || missing+=("${pair#*:}")
    done
    ((${#missing[@]} == 0)) || install_packages "${missing[@]}"
}

# Installs the dashboard's checkers and browser driver, unless they match the lock file.
need_web_tools() {
    local installed=daemon/web/node_modules/.installed-lock.json
    need_programs node:nodejs npm:npm
    cmp -s daemon/web/package-lock.json "$installed" && return
    npm ci --prefix daemon/web --ignore-scripts --no-audit --no-fund --loglevel=error &&
        cp daemon/web/package-lock.json "$installed"
}

# Installs what the product is built with, and the packages given.
need_build() {
    need_programs node:nodejs npm:npm
    install_packages gcc libc6-dev cmake ninja-build pkg-config libuv1-dev libmicrohttpd-dev \
        libcjson-dev libsqlite3-dev libsystemd-dev uthash-dev libxxhash-dev libzstd-dev \
        libcurl4-openssl-dev libgnutls28-dev libncurses-dev libdw-dev libiberty-dev zlib1g-dev "$@"
}

# Likewise for the tests.
need_tests() {
    # Debian's alternatives rank Open MPI above MPICH, so mpicc and mpirun stay Open MPI's.
    need_build libopenmpi-dev openmpi-bin libmpich-dev mpich gfortran \
        python3-pip python3-setuptools python3-wheel curl \
        git g++ libcmocka-dev python3 python3-pytest python3-pytest-xdist python3-jsonschema "$@"
}

# need_unpacked PACKAGE [COMPANION...]
# Unpacks a package in $BUILD_ROOT/PACKAGE, because installing it would start a server. Companions
# go with it, where this release of Debian has them.
need_unpacked() {
    local folder=$BUILD_ROOT/$1 package packages=("$1") sudo=()
    [[ ! -d $folder ]] && command -v apt-get >/dev/null || return 0
    heading "unpacking $1"
    ((EUID == 0)) || sudo=(sudo)
    apt-cache show "$1" &>/dev/null || "${sudo[@]}" apt-get update -qq
    for package in "${@:2}"; do
        [[ $(apt-cache show "$package" 2>/dev/null) != Package:* ]] || packages+=("$package")
    done
    rm -rf "$folder.part"
    mkdir -p "$folder.part"
    if ! env -C "$folder.part" apt-get download -qq "${packages[@]}"; then
        "${sudo[@]}" apt-get update -qq
        env -C "$folder.part" apt-get download -qq "${packages[@]}"
    fi
    for package in "$folder.part"/*.deb; do
        dpkg-deb --extract "$package" "$folder.part"
        rm "$package"
    done
    mv "$folder.part" "$folder"
}

# Makes the pkg-config files of unpacked packages name the folder that they are in.
relocate() {
    sed -i -E "s#(=|-I|-L)/usr#\\1$1/usr#g" "$1"/usr/lib/*/pkgconfig/*.pc
}

# need_conda FOLDER PACKAGE...
need_conda() {
    local folder=$1
    shift
    [[ $(cat "$folder/.packages" 2>/dev/null) != "$*" ]] || return 0
    command -v micromamba >/dev/null || die "this needs micromamba, to install: $*"
    heading "installing $*"
    rm -rf "$folder"
    CONDA_OVERRIDE_GLIBC=2.28 micromamba create -y -q -p "$folder" -c conda-forge "$@"
    echo "$*" >"$folder/.packages"
}

need_prometheus() {
    need_unpacked prometheus promtool
}

# What tests/bench/peers/ is compiled against. None of it is a service.
need_peer_libraries() {
    install_packages liblttng-ust-dev libpcp-mmv1-dev libpcp3-dev
}

# The sanitizers of GCC 12 and Clang 14 cannot place their shadow memory where the kernel
# randomizes addresses widely, so turn that off for these processes alone, where allowed.
fixed_addresses() {
    if setarch -R true 2>/dev/null; then
        setarch -R "$@"
    else
        "$@"
    fi
}

# Prepares $BUILD_ROOT/VARIANT.
configure() {
    local variant=$1 tests=ON flags=
    case $variant in
    demo) tests=OFF ;;
    asan) flags='-fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all'
        flags+=' -fno-omit-frame-pointer' ;;
    # TSan cannot see fences, but those here order only atomics, on which it reports no races.
    tsan) flags='-fsanitize=thread -Wno-tsan' ;;
    esac
    # A newer compiler's warnings should not stop someone who only wants to try the project.
    [[ -z ${CI:-} ]] || flags+=' -Werror'
    cmake -S . -B "$BUILD_ROOT/$variant" -G Ninja --log-level=WARNING \
        -DCMAKE_EXPORT_COMPILE_COMMANDS=ON -DMILLIMON_TESTS=$tests -DCMAKE_C_FLAGS="$flags"
}

# build VARIANT [TARGET...]
build() {
    configure "$1"
    ninja -C "$BUILD_ROOT/$1" "${@:2}"
}
