# Packs the files that tools/packages/conda.sh has built.
package:
  name: millimon
  version: ${{ env.get("MILLIMON_VERSION") }}

build:
  script:
    env:
      FILES: ${{ env.get("MILLIMON_FILES") }}
    content:
      - cp -a "$FILES/." "$PREFIX"
      - rm -r "$PREFIX/lib/systemd" # the system's service needs root
      - ln -sr "$PREFIX"/millimon/lib/libmillimon* "$PREFIX/lib" # for conda's own compilers
      - sed -i "s#/usr/bin/#$PREFIX/bin/#" "$PREFIX/share/systemd/user/millimon.service"
  dynamic_linking:
    # It would give the environment's folder to the libraries that enter a user's program.
    binary_relocation: false

requirements:
  run:
    - __glibc >=2.28
    - elfutils >=0.176,<1
    - gnutls >=3.7,<4
    - libcurl >=7.61,<9
    - libmicrohttpd >=0.9.75,<2
    - libsqlite >=3.26,<4
    - libstdcxx # loaded to demangle names
    - libsystemd0
    - libuv >=1.41,<2
    - libzlib >=1.2.11,<2
    - ncurses >=6.1,<7
    - xxhash >=0.8,<0.9
    - zstd >=1.4.4,<2

about:
  summary: Monitoring for long native jobs, cheap enough to leave on
  license: MIT AND LGPL-2.1-or-later
