# shellcheck shell=bash
# The .deb is built from the tarball with the network cut off, which checks the tarball too.

folder=$BUILD_ROOT/package

# Runs a command with no network, where the kernel lets an ordinary user ask for that.
offline() {
    if unshare --map-root-user --net true 2>/dev/null; then
        unshare --map-root-user --net "$@"
    else
        echo "dev: no network namespaces here, so this runs with the network on: $*" >&2
        "$@"
    fi
}

# Fills a folder with the last commit. Whatever needs the network to build is built into it here.
stage_sources() {
    mkdir -p "$1"
    git archive HEAD | tar -x -C "$1"
    cmake -DDESTINATION="$1/daemon/web/packages" -P "$1/daemon/web/packages.cmake"
}

# make_tarball NAME
make_tarball() {
    stage_sources "$folder/stage/$1"
    tar -C "$folder/stage" --sort=name --owner=0 --group=0 --numeric-owner --mode=go-w \
        --mtime="@$SOURCE_DATE_EPOCH" --exclude=node_modules -c "$1" | gzip -9n >"$folder/$1.tar.gz"
    rm -rf "$folder/stage"
}

# make_deb NAME
make_deb() {
    tar -C "$folder" -xf "$folder/$1.tar.gz"
    local flags="-ffile-prefix-map=$folder/= -fstack-protector-strong -D_FORTIFY_SOURCE=2"
    offline cmake -S "$folder/$1" -B "$folder/build" -G Ninja --log-level=WARNING \
        -DCMAKE_INSTALL_PREFIX=/usr -DCMAKE_C_FLAGS="$flags" \
        -DCMAKE_EXE_LINKER_FLAGS=-Wl,-z,relro,-z,now
    offline ninja -C "$folder/build" package
    mv "$folder"/build/*.deb "$folder"
}

check_deb() {
    local deb=$1 root=$folder/unpacked pattern
    dpkg-deb --raw-extract "$deb" "$root"
    while read -r pattern; do
        [[ $pattern == '#'* ]] || compgen -G "$root/$pattern" >/dev/null ||
            die "$deb lacks $pattern"
    done <packaging/debian/expected-files
    [[ $(dpkg-deb --field "$deb" Depends) == *libmicrohttpd* ]] || die "$deb lacks dependencies"
    grep -qx 'ExecStart="/usr/bin/millimond"' "$root/usr/lib/systemd/system/millimon.service" ||
        die "the unit in $deb does not start /usr/bin/millimond"
    ! dpkg-deb --contents "$deb" | grep -v '^l\|^.....-..-. root/root ' ||
        die "$deb has files that others than root could change"
    grep -qF /assets/packages/uplot.js "$root/usr/bin/millimond" || die "$deb lacks the dashboard"
    "$root/usr/bin/millimond" --version
}

main() {
    local version
    (($# == 0)) || die "package takes no arguments"
    need_build git dpkg-dev file
    git diff --quiet HEAD || echo "dev: packaging the last commit, without your changes" >&2
    version=$(git show HEAD:CMakeLists.txt | sed -n 's/^project(millimon VERSION \([0-9.]*\).*/\1/p')
    SOURCE_DATE_EPOCH=$(git log -1 --format=%ct)
    export SOURCE_DATE_EPOCH
    umask 022
    rm -rf "$folder"
    make_tarball "millimon-$version"
    make_deb "millimon-$version"
    check_deb "$folder"/*.deb
    heading packages
    ls "$folder"/*.deb "$folder"/*.tar.gz
}
